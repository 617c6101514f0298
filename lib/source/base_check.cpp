#include "source/base_check.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"

namespace ckpt {
namespace {

/// Empty for a folder that holds no weights, such as one with just a tokenizer, which is all that a resume may need.
std::string fingerprint_of(const Settings& settings) {
  ModelSource source(settings);
  if (source.base_name().starts_with('/') && !source.has_local_weights()) return "";
  const Model model = source.describe();
  return base_fingerprint(model, source);
}

}  // namespace

std::string base_fingerprint(const Model& model, ModelSource& source) {
  constexpr int64_t kSampleElements = 1024;
  const FloatSource weights = source.initial_weights(model, /*seed=*/0);  // A resume may change train.seed.
  Hasher hasher;
  for (ParameterId id = 0; id < model.parameters.size(); ++id) {
    const int64_t elements = model.parameters[id].tensor.elements();
    std::vector<float> sample(std::min(elements, kSampleElements));
    const int64_t last = elements - std::ssize(sample);
    for (const int64_t first : {int64_t{0}, last / 2, last}) {
      weights(id, first, sample);
      hasher.add(std::as_bytes(std::span(sample)));
    }
  }
  return hasher.hex();
}

std::string fault_of_starting_weights(const RunRecord& record, const std::function<std::string()>& find_fingerprint) {
  try {
    return find_fingerprint() == record.base_fingerprint ? "" : "they are not the weights there now";
  } catch (const InputError& error) {
    return error.what();
  }
}

void require_same_base(const Checkpoint& checkpoint, const Settings& recorded, const Settings& settings) {
  const ModelSettings& model = settings.model;
  if (model.from == recorded.model.from && model.encoder_from == recorded.model.encoder_from &&
      model.decoder_from == recorded.model.decoder_from) {
    return;
  }
  // The run reads only its copy, so it does not matter what has become of the original.
  if (const auto copy = usable_start_copy(settings, &checkpoint); copy && is_copy_of(*copy, model.from)) return;
  Settings renamed = recorded;
  renamed.model = model;
  renamed.output_dir.clear();
  const std::string found = fingerprint_of(renamed);
  std::string expected = checkpoint.record().base_fingerprint;
  // A checkpoint that has none is judged by its first folder, if that is still there.
  const bool is_gone = recorded.model.from.starts_with('/') && !std::filesystem::exists(recorded.model.from);
  if (expected.empty() && recorded.model.encoder_from.empty() && !is_gone) expected = fingerprint_of(recorded);
  if (found.empty() || expected.empty() || found == expected) return;
  throw InputError(model.from.empty() ? "model.encoder_from or model.decoder_from" : "model.from",
                   ": the weights there are not those that this run began with, and a run cannot change its model; "
                   "name the original or a copy of it, or choose a new output_dir to train the other");
}

}  // namespace ckpt
