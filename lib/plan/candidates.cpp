#include "plan/candidates.h"

#include <cmath>
#include <numeric>

#include "base/arithmetic.h"

namespace ckpt {

std::vector<int64_t> micro_batch_sizes(const Job& job) {
  const TrainSettings& train = job.settings.train;
  if (train.micro_batch_size) return {*train.micro_batch_size};
  // Larger ones would be no faster.
  const int64_t most_tokens = job.on_gpu() ? 1 << 16 : 1 << 12;
  const BatchBounds& bounds = job.training ? job.training : job.evaluation;
  std::vector<int64_t> sizes;
  for (int64_t rounds = 1; sizes.empty() || sizes.back() > 1; rounds += std::max<int64_t>(1, rounds / 2)) {
    const int64_t size = ceil_div(train.batch_size, rounds * job.ranks);
    if (!sizes.empty() && size == sizes.back()) continue;
    const RowSizes rows = bounds(size);
    const int64_t tokens =
        std::reduce(rows.encoder.begin(), rows.encoder.end()) + std::reduce(rows.decoder.begin(), rows.decoder.end());
    if (size == 1 || tokens <= most_tokens) sizes.push_back(size);
  }
  return sizes;
}

std::vector<RecomputePolicy> all_recomputations(const Job& job) {
  // N segments of a chain of L blocks hold N + L / N boundaries.
  const size_t chains = job.model->inputs.encoder_decoder ? 2 : 1;
  return {{Recompute::kNone},
          {Recompute::kSelective},
          {Recompute::kBlock},
          {Recompute::kSegments, std::max<int64_t>(1, std::llround(std::sqrt(job.model->blocks.size() / chains)))}};
}

std::vector<Policy> all_placements(const Job& job, const Policy& base, std::initializer_list<Offload> offloads) {
  std::vector<Policy> placements;
  for (const Offload offload : offloads) {
    for (const bool keep_gathered : {true, false}) {
      Policy& policy = placements.emplace_back(base);
      policy.offload = offload;
      policy.keep_gathered = keep_gathered;
      // One rank has nothing to gather unless its weights are offloaded.
      if (job.ranks == 1 && !offloads_weights(offload)) break;
    }
  }
  return placements;
}

bool allows_offload(const Job& job, Offload offload) {
  const Offload asked = job.settings.memory.offload;
  // A job that only generates has no optimizer, so that choice says nothing of it.
  const bool is_moot = asked == Offload::kOptimizer && job.only_generates();
  if (asked != Offload::kAuto && !is_moot) return offload == asked;
  // On a CPU, the other two would move state within the same memory.
  return job.on_gpu() || offload == Offload::kNone || offload == Offload::kDisk;
}

bool is_allowed(const Job& job, const Policy& placement) {
  if (!allows_offload(job, placement.offload)) return false;
  if (job.ranks == 1 && !offloads_weights(placement.offload)) return true;
  const std::optional<bool>& asked = job.settings.memory.keep_gathered;
  // Left to us, offloaded weights do leave the device.
  if (!asked && offloads_weights(placement.offload)) return !placement.keep_gathered;
  return asked.value_or(placement.keep_gathered) == placement.keep_gathered;
}

std::vector<bool> activation_offloads(const Job& job) {
  if (const std::optional<bool>& asked = job.settings.memory.offload_activations) return {*asked};
  // On a CPU they would move within the same memory, which the settings must ask for.
  if (!job.training || (!job.on_gpu() && job.settings.memory.offload != Offload::kAll)) return {false};
  return {false, true};
}

std::vector<int64_t> wave_lengths(const Job& job, const Policy& policy) {
  // By then, little of the traffic is left to save.
  constexpr int64_t kLongestWave = 16;
  if (!gains_from_waves(policy)) return {};
  const int64_t rounds = count_rounds(job, policy.micro_batch_size);
  std::vector<int64_t> lengths;
  for (int64_t waves = ceil_div(rounds, kLongestWave); waves < rounds; waves *= 2) {
    lengths.push_back(ceil_div(rounds, waves));
  }
  return lengths;
}

std::vector<GenerationLayout> generation_layouts(const Job& job, const Policy& policy) {
  using enum GenerationLayout;
  if (!job.generation || policy.keep_gathered) return {kWhole};
  // A whole copy of the weights would undo what the disk was chosen for.
  if (policy.offload == Offload::kDisk) return {kStreamed};
  std::vector layouts{kWhole};
  if (job.ranks > 1) layouts.push_back(kSplit);
  if (policy.offload == Offload::kAll) layouts.push_back(kStreamed);
  return layouts;
}

}  // namespace ckpt
