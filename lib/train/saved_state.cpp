#include "train/saved_state.h"

#include <algorithm>

#include "checkpoint/run_weights.h"
#include "optim/optimizer.h"
#include "weights/float_codec.h"

namespace ckpt {

void load_checkpoint(Trainer& trainer, const Checkpoint& checkpoint, int threads) {
  const std::vector<SavedTensor>& tensors = trainer.saved_tensors();
  std::vector<TensorRange> ranges;
  for (const SavedTensor& tensor : tensors) {
    const auto [first, count] = trainer.held(tensor);
    ranges.push_back({ranges.size(), first, count});
  }
  const auto read = [&](size_t index, int64_t first, std::span<float> out) {
    read_stored(checkpoint, tensors[index].spec, first, out);
  };
  const auto write = [&](size_t index, int64_t first, std::span<const float> piece) {
    trainer.write(tensors[index].parameter, tensors[index].part, first, piece);
  };
  for_each_piece(ranges, read, write, threads);
  trainer.note_new_weights();
}

SaveRequest request_save(const Trainer& trainer, StateCopy copy, const std::vector<const Batcher*>& references,
                         const RunRecord& record, const Settings& settings) {
  SaveRequest request;
  request.record = record;
  request.keep = settings.checkpoint.keep;
  for (const SavedTensor& tensor : trainer.saved_tensors()) {
    const auto [first, count] = trainer.to_save(tensor);
    std::vector<TensorRange>& ranges = tensor.type == StoredType::kBf16 ? request.bf16_ranges : request.fp32_ranges;
    if (count > 0) ranges.push_back({request.tensors.size(), first, count});
    request.tensors.push_back(tensor.spec);
  }
  for (const Batcher* batcher : references) {
    request.fp32_ranges.push_back({request.tensors.size(), 0, std::ssize(batcher->reference())});
    request.tensors.push_back(batcher->reference_spec());
  }
  request.source = [&trainer, copy, references](size_t index, int64_t first, std::span<float> out) {
    const std::vector<SavedTensor>& state = trainer.saved_tensors();
    if (index < state.size()) {
      trainer.read(copy, state[index].parameter, state[index].part, first, out);
    } else {
      std::ranges::copy(references[index - state.size()]->reference().subspan(first, out.size()), out.begin());
    }
  };
  return request;
}

int64_t checkpoint_bytes(const Model& model, const std::vector<bool>& trainable, const Settings& settings) {
  int64_t bytes = 0;
  for (const SavedTensor& tensor : saved_tensors(model, trainable, make_optimizer(settings)->state())) {
    bytes += tensor.spec.elements() * bytes_per_element(tensor.type);
  }
  return bytes;
}

}  // namespace ckpt
