#pragma once

#include <cmath>
#include <memory>
#include <span>

#include "data/packing.h"
#include "device/backend.h"
#include "engine/block_schedule.h"
#include "engine/optimizer_state.h"
#include "step/generator.h"
#include "step/loss_sums.h"

namespace ckpt {

struct StepResult {
  double loss = 0;       ///< The mean over the step's label tokens, or whatever else the objective counts.
  double grad_norm = 0;  ///< Before clipping.
  int64_t tokens = 0;
  int64_t label_tokens = 0;
  std::vector<NamedFigure> metrics = {};  ///< The objective's, as means.

  /// Otherwise the step changed nothing.
  bool is_finite() const { return std::isfinite(loss) && std::isfinite(grad_norm); }
};

/// Both count from 1. They differ once a step has been skipped.
struct StepNumber {
  int64_t step = 1;    ///< Decides the dropout.
  int64_t update = 1;  ///< Of the optimizer, whose bias correction counts the gradients that it has seen.
};

enum class StateCopy : uint8_t { kLive, kSnapshot };

/// One rank's part of a model, with its optimizer. Tensors stay behind this class. Unless a method says otherwise,
/// every rank calls it with the same arguments and gets the same result.
class Trainer {
 public:
  /// Allocates all lasting state, as zeros. The model and the ranks must outlive it. With nothing `trainable`, it
  /// holds weights only and can only evaluate.
  Trainer(const Model& model, const std::vector<bool>& trainable, const Settings& settings, const Policy& policy,
          Collectives& ranks);
  ~Trainer();

  /// One optimizer step. Unless state is on disk, the host waits for the device only after the last backward pass. No
  /// lasting state changes before `before_update` returns.
  StepResult step(std::span<const PackedBatch> micro_batches, StepNumber number, double learning_rate,
                  const std::function<void()>& before_update = {});

  /// The forward and backward passes of that step, with no update.
  StepResult try_step(std::span<const PackedBatch> micro_batches, int64_t step);

  /// The micro-batches of all ranks in a full wave.
  int64_t batches_at_once() const;

  /// The summed loss of each batch, without dropout. There are at most `batches_at_once`.
  std::vector<LossSums> losses(std::span<const PackedBatch> batches);

  /// The same for the log-probability of each sequence's labels, batch after batch.
  std::vector<float> log_probs(std::span<const PackedBatch> batches);

  /// Every rank's `figures`, by rank.
  std::vector<std::vector<double>> share(const std::vector<double>& figures);

  /// With the present weights, which are gathered once. It is good until the next step.
  std::unique_ptr<Generator> generator();

  // The rest concerns this rank alone.

  /// What a checkpoint holds of the model and its optimizer.
  const std::vector<SavedTensor>& saved_tensors() const;

  /// The elements of such a tensor that this rank must load, and those that it must write.
  ElementRange held(const SavedTensor& tensor) const;
  ElementRange to_save(const SavedTensor& tensor) const;

  /// As in ParameterStore. Weights that are written after a first use need `note_new_weights`.
  ElementRange owned(ParameterId id) const;
  void write(ParameterId id, StatePart part, int64_t first, std::span<const float> piece);
  void note_new_weights();
  void read(StateCopy copy, ParameterId id, StatePart part, int64_t first, std::span<float> piece) const;

  /// A snapshot is a copy of the saved tensors in host memory. Another thread may reserve it at any time, and then
  /// take it while they do not change.
  void reserve_snapshot();
  void take_snapshot();
  int64_t snapshot_bytes() const;

  /// Called after each visit to a block.
  void observe(std::function<void(const Visit&)> observer);

  c10::Device device() const;
  StateBytes state_on_device() const;
  StateBytes state_on_host() const;
  StateBytes state_on_disk() const;
  int64_t offloaded_activation_bytes() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace ckpt
