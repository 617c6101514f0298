#pragma once

#include "data/row_sizes.h"
#include "plan/device_rates.h"
#include "plan/phase_recorder.h"

namespace ckpt {

/// The greatest sizes that a batch of so many rows can have.
using BatchBounds = std::function<RowSizes(int64_t rows)>;

struct GenerationBounds {
  BatchBounds prompts;  ///< Their lengths are those of the encoder, if there is one.
  int64_t beams = 1;
  int64_t new_tokens = 1;
};

/// What a plan is made for.
struct Job {
  const Model* model;
  std::vector<bool> trainable;
  Settings settings;  ///< With device, precision and threads resolved.
  int ranks = 1;
  BatchBounds training = {};  ///< Each of these three may be absent.
  BatchBounds evaluation = {};
  std::optional<GenerationBounds> generation = std::nullopt;
  std::optional<DeviceRates> rates = std::nullopt;  ///< Of the real device, in place of the nominal ones.
  int machines = 1;                                 ///< Each has the same number of the ranks.

  bool on_gpu() const { return settings.train.device == DeviceChoice::kCuda; }
  bool only_generates() const { return !training && !evaluation; }
};

/// The training batches through the same weights, forward only.
Job without_gradients(Job job);

/// One rank's bytes in one kind of memory.
struct MemoryUse {
  StateBytes state;
  int64_t kept_activations = 0;  ///< At the end of the forward pass.
  int64_t recomputed_block = 0;  ///< What the backward pass adds to that at its peak.
  int64_t workspace = 0;         ///< The rest: logits, staging, generation, libraries' buffers and a margin.
  int64_t snapshot = 0;

  int64_t total() const { return state.total() + kept_activations + recomputed_block + workspace + snapshot; }
};

struct Estimate {
  Policy policy;
  MemoryUse device, host;  ///< The host's is without a snapshot, which is optional.
  StateBytes disk;
  int64_t snapshot_bytes = 0;
  double step_seconds = 0;   ///< At the job's rates, for its largest batches.
  double least_seconds = 0;  ///< The same if the passes had to wait for no transfer.
  double copied_bytes = 0;   ///< Between host and device, by one rank in a step. So are the next two.
  double disk_read_bytes = 0;
  double disk_written_bytes = 0;
  double exchanged_bytes = 0;  ///< Received by one rank in a step.
  double network_bytes = 0;    ///< Received by one machine from the others in a step, on average.
  std::vector<PhaseMemory> phases;
};

/// Rehearses the job's largest batches on the rank that holds the most.
Estimate estimate(const Job& job, const Policy& policy);

/// The memory for generating from a micro-batch of prompts, with no training state.
Estimate estimate_generation(const Job& job, const Policy& policy);

/// In a step with micro-batches of that size.
int64_t count_rounds(const Job& job, int64_t micro_batch_size);

/// A rehearsed peak with the margin for what a rehearsal cannot see.
int64_t with_margin(const Job& job, int64_t bytes);

/// A batch of those sizes, with every id 0.
PackedBatch batch_of(const RowSizes& sizes);

}  // namespace ckpt
