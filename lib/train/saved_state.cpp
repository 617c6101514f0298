#include "train/saved_state.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "checkpoint/model_export.h"
#include "models/initial_weights.h"

namespace ckpt {
namespace {

constexpr std::array kParts{StatePart::kWeights, StatePart::kFirstMoment, StatePart::kSecondMoment};

std::string stored_name(const Parameter& parameter, StatePart part) {
  constexpr std::array kPrefixes{"weights/", "first_moment/", "second_moment/"};
  return kPrefixes[static_cast<size_t>(part)] + parameter.tensor.name;
}

/// Reads the chosen parameters through one small buffer, and gives each piece to `take(id, first, piece)`.
template <typename Take>
void for_each_piece(const Model& model, const std::vector<bool>& chosen, const FloatSource& source, Take take) {
  std::vector<float> buffer;
  for (ParameterId id = 0; id < chosen.size(); ++id) {
    const int64_t elements = chosen[id] ? model.parameters[id].tensor.elements() : 0;
    for (int64_t first = 0; first < elements; first += kPieceElements) {
      const auto count = static_cast<size_t>(std::min(kPieceElements, elements - first));
      if (buffer.size() < count) buffer.resize(count);
      source(id, first, std::span(buffer).first(count));
      take(id, first, std::span<const float>(buffer).first(count));
    }
  }
}

void load_part(Trainer& trainer, const Model& model, const std::vector<bool>& chosen, StatePart part,
               const FloatSource& source) {
  for_each_piece(model, chosen, source, [&](ParameterId id, int64_t first, std::span<const float> piece) {
    trainer.write(id, part, first, piece);
  });
}

/// Refers to the checkpoint and the model.
FloatSource stored_part(const Checkpoint& checkpoint, const Model& model, StatePart part) {
  return [&checkpoint, &model, part](ParameterId id, int64_t first, std::span<float> out) {
    const std::string name = stored_name(model.parameters[id], part);
    const TensorSpec* stored = checkpoint.find(name);
    if (stored == nullptr || stored->shape != model.parameters[id].tensor.shape) {
      throw InputError(checkpoint.folder(), " has no tensor ", name, " that fits its model; use another checkpoint");
    }
    checkpoint.read(name, first, out);
  };
}

}  // namespace

void load_weights(Trainer& trainer, const Model& model, const std::vector<bool>& chosen, const FloatSource& source) {
  load_part(trainer, model, chosen, StatePart::kWeights, source);
}

void load_checkpoint(Trainer& trainer, const Model& model, const std::vector<bool>& trainable,
                     const Checkpoint& checkpoint) {
  for (const StatePart part : kParts) load_part(trainer, model, trainable, part, stored_part(checkpoint, model, part));
}

std::filesystem::path save_checkpoint(const Trainer& trainer, const Model& model, const std::vector<bool>& trainable,
                                      const RunRecord& record, const Settings& settings) {
  std::vector<TensorSpec> tensors;
  std::vector<std::pair<ParameterId, StatePart>> contents;
  for (const StatePart part : kParts) {
    for (ParameterId id = 0; id < trainable.size(); ++id) {
      if (!trainable[id]) continue;
      tensors.push_back({stored_name(model.parameters[id], part), model.parameters[id].tensor.shape});
      contents.emplace_back(id, part);
    }
  }
  const auto source = [&](size_t tensor, int64_t first, std::span<float> out) {
    trainer.read(contents[tensor].first, contents[tensor].second, first, out);
  };
  return CheckpointFolder(settings.output_dir).save(record, tensors, source, settings.checkpoint.keep);
}

FrozenWeights frozen_weights(ModelSource& base, const Model& model, const std::vector<bool>& trainable,
                             const RunRecord* record) {
  if (std::ranges::count(trainable, false) == 0) return {};
  std::vector<bool> frozen = trainable;
  frozen.flip();
  const FloatSource source = base.initial_weights(model);
  Hasher hasher;
  for_each_piece(model, frozen, source, [&](ParameterId /*id*/, int64_t /*first*/, std::span<const float> piece) {
    hasher.add(std::as_bytes(piece));
  });
  if (record != nullptr && record->frozen_fingerprint != hasher.hex()) {
    throw InputError(
        "model.from: the frozen weights are not those that this run began with, and checkpoints do not "
        "hold them; put the original base model back, or name it with --set model.from=FOLDER");
  }
  return {source, hasher.hex()};
}

void export_model(const Checkpoint& checkpoint, const Settings& settings, ModelSource& base,
                  const std::filesystem::path& folder, StoredType type, bool replace) {
  const Model model = base.describe();
  const std::vector<bool> trainable = trainable_parameters(model, settings.model.freeze);
  const FloatSource frozen = frozen_weights(base, model, trainable, &checkpoint.record()).source;
  const FloatSource trained = stored_part(checkpoint, model, StatePart::kWeights);

  ModelExport exported;
  exported.config_json = model.config_json;
  for (const Parameter& parameter : model.parameters) exported.tensors.push_back(parameter.tensor);
  exported.source = [&](ParameterId id, int64_t first, std::span<float> out) {
    (trainable[id] ? trained : frozen)(id, first, out);
  };
  exported.type = type;
  exported.extra_files = base.companion_files();
  write_model_folder(exported, folder, replace);
  log::info("wrote the model of step ", checkpoint.record().step, " to ", folder);
}

}  // namespace ckpt
