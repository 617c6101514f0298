#pragma once

#include "checkpoint/checkpoint.h"
#include "comm/channel.h"
#include "data/dataset.h"
#include "step/trainer.h"

namespace ckpt {

/// Row numbers, for each of several micro-batches.
using RowBatches = std::vector<std::vector<int64_t>>;

/// A step's rows in consecutive micro-batches of that size, of which the last may be smaller.
RowBatches split_batch(std::span<const int64_t> rows, size_t micro_batch_size);

/// Packs a data set's rows into micro-batches. For an objective that needs a reference model, it also holds the
/// log-probabilities that the reference gives to each row. They are computed once, so that no second model is in
/// memory during training.
class Batcher {
 public:
  /// The rows must outlive it. No reference log-probability is known yet.
  Batcher(const Dataset& data, const ModelInputs& model, const TrainSettings& train);

  /// A reference log-probability that is not known is 0 there, which will do for a trial but not for a step.
  PackedBatch pack(std::span<const int64_t> rows) const;

  bool needs_reference() const { return !reference_.empty(); }

  /// Whether the row needs reference log-probabilities and has none.
  bool lacks_reference(int64_t row) const;

  /// Those of all the rows in file order, in batches of that size, that have a row which lacks them.
  RowBatches lacking_batches(int64_t batch_size) const;

  /// Gives the rows that lack them those of the trainer's present weights. All ranks call it together. False if
  /// `interrupted`, which is asked between two batches, was true on any of them.
  bool compute_reference(const RowBatches& batches, Trainer& trainer, Channel& ranks,
                         const std::function<bool()>& interrupted);

  /// Takes those that the checkpoint holds for these rows, if any. InputError if they are damaged.
  void read_reference(const Checkpoint& checkpoint);

  /// How a checkpoint holds them: [rows, sequences of a row], with infinity for those that are not known. The name
  /// has the rows' fingerprint, so that other rows never find them.
  TensorSpec reference_spec() const;
  std::span<float> reference() { return reference_; }
  std::span<const float> reference() const { return reference_; }

 private:
  const Dataset& data_;
  ModelInputs model_;
  std::vector<float> reference_;
};

}  // namespace ckpt
