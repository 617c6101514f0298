#include "eval/batcher.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/log.h"
#include "checkpoint/run_weights.h"
#include "eval/joint_read.h"
#include "objectives/objective.h"

namespace ckpt {
namespace {

/// No log-probability has this value. NaN would not do, since weights that overflow give that.
constexpr float kUnknown = std::numeric_limits<float>::infinity();

}  // namespace

RowBatches split_batch(std::span<const int64_t> rows, size_t micro_batch_size) {
  RowBatches batches;
  for (size_t first = 0; first < rows.size(); first += micro_batch_size) {
    const std::span<const int64_t> part = rows.subspan(first, std::min(micro_batch_size, rows.size() - first));
    batches.emplace_back(part.begin(), part.end());
  }
  return batches;
}

Batcher::Batcher(const Dataset& data, const ModelInputs& model, const TrainSettings& train)
    : data_(data), model_(model) {
  if (make_objective(train)->needs_reference()) reference_.assign(reference_spec().elements(), kUnknown);
}

PackedBatch Batcher::pack(std::span<const int64_t> rows) const {
  PackedBatch batch = ckpt::pack(data_, rows, model_);
  if (!needs_reference()) return batch;
  const int64_t width = data_.sequences_per_row();
  for (const int64_t row : rows) {
    std::ranges::replace_copy(reference().subspan(row * width, width), std::back_inserter(batch.reference_log_probs),
                              kUnknown, 0.0F);
  }
  return batch;
}

bool Batcher::lacks_reference(int64_t row) const {
  return needs_reference() && reference_[row * data_.sequences_per_row()] == kUnknown;
}

RowBatches Batcher::lacking_batches(int64_t batch_size) const {
  RowBatches batches;
  for (int64_t first = 0; needs_reference() && first < data_.size(); first += batch_size) {
    std::vector<int64_t> rows(std::min(batch_size, data_.size() - first));
    std::iota(rows.begin(), rows.end(), first);
    if (std::ranges::any_of(rows, [&](int64_t row) { return lacks_reference(row); })) batches.push_back(rows);
  }
  return batches;
}

bool Batcher::compute_reference(const RowBatches& batches, Trainer& trainer, Channel& ranks,
                                const std::function<bool()>& interrupted) {
  const int64_t width = data_.sequences_per_row();
  log::ProgressBar bar("reference log-probabilities");
  const size_t at_once = trainer.batches_at_once();
  for (size_t first = 0; first < batches.size(); first += at_once) {
    bar.update(static_cast<double>(first) / static_cast<double>(batches.size()),
               concat(first, '/', batches.size(), " batches"));
    const auto wave = std::span(batches).subspan(first, std::min(at_once, batches.size() - first));
    std::vector<PackedBatch> packed;
    read_jointly(trainer, ranks, [&] {
      for (const std::vector<int64_t>& rows : wave) packed.push_back(pack(rows));
    });
    const std::vector<float> log_probs = trainer.log_probs(packed);
    auto of_row = log_probs.begin();
    for (const std::vector<int64_t>& rows : wave) {
      for (const int64_t row : rows) {
        if (lacks_reference(row)) std::copy_n(of_row, width, &reference_[row * width]);
        of_row += width;
      }
    }
    if (std::ranges::max(trainer.share({interrupted() ? 1.0 : 0.0}))[0] > 0) return false;
  }
  return true;
}

void Batcher::read_reference(const Checkpoint& checkpoint) {
  const TensorSpec spec = reference_spec();
  if (needs_reference() && checkpoint.find(spec.name) != nullptr) read_stored(checkpoint, spec, 0, reference_);
}

TensorSpec Batcher::reference_spec() const {
  const char* split = data_.split() == Split::kTrain ? "train" : "eval";
  return {concat("reference_log_probs/", split, '.', data_.fingerprint()), {data_.size(), data_.sequences_per_row()}};
}

}  // namespace ckpt
