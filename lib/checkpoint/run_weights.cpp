#include "checkpoint/run_weights.h"

#include <algorithm>
#include <atomic>

#include "base/durable_file.h"
#include "base/error.h"
#include "base/hash.h"
#include "engine/state_part.h"
#include "weights/piece_reader.h"

namespace ckpt {

void read_stored(const Checkpoint& checkpoint, const TensorSpec& tensor, int64_t first, std::span<float> out) {
  const TensorSpec* stored = checkpoint.find(tensor.name);
  if (stored == nullptr || stored->shape != tensor.shape) {
    throw InputError(checkpoint.folder(), " has no tensor ", tensor.name,
                     " that fits its model; use another checkpoint");
  }
  checkpoint.read(tensor.name, first, out);
}

FloatSource stored_weights(const Checkpoint& checkpoint, const Model& model) {
  return [checkpoint, parameters = model.parameters](ParameterId id, int64_t first, std::span<float> out) {
    const TensorSpec& parameter = parameters[id].tensor;
    read_stored(checkpoint, {concat(kWeightsName, '/', parameter.name), parameter.shape}, first, out);
  };
}

std::string frozen_fingerprint(const Model& model, const std::vector<bool>& trainable, const FloatSource& base,
                               const RunRecord* record, Channel& ranks, int threads) {
  if (std::ranges::count(trainable, false) == 0) return "";
  // The pieces' hashes are added, so it does not matter who reads which, or when.
  std::atomic<uint64_t> own_sum = 0;
  std::vector<TensorRange> own;
  for (ParameterId id = ranks.rank(); id < trainable.size(); id += ranks.size()) {
    if (!trainable[id]) own.push_back({id, 0, model.parameters[id].tensor.elements()});
  }
  const auto add = [&](ParameterId id, int64_t first, std::span<const float> piece) {
    const std::string placed =
        concat(model.parameters[id].tensor.name, '@', first, ' ', hash_hex(std::as_bytes(piece)));
    own_sum += std::stoull(hash_hex(bytes_of(placed)), nullptr, 16);
  };
  for_each_piece(own, base, add, threads);
  uint64_t sum = 0;
  for (const std::string& of_rank : ranks.all_gather(std::to_string(own_sum))) sum += std::stoull(of_rank);
  std::string fingerprint = concat(std::hex, sum);
  if (record != nullptr && record->frozen_fingerprint != fingerprint) {
    throw InputError(
        "model.from: the frozen weights are not those that this run began with, and checkpoints do not "
        "hold them; put the original base model back, or name it with --set model.from=FOLDER");
  }
  return fingerprint;
}

}  // namespace ckpt
