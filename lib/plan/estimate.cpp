#include "plan/estimate.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/arithmetic.h"
#include "comm/collectives.h"
#include "device/rehearsal.h"
#include "step/stages.h"

namespace ckpt {
namespace {

DeviceRates rates_of(const Job& job) {
  return job.rates.value_or(nominal_rates(job.settings.train));
}

/// Stands in for one rank of the job.
struct StandIn {
  StandIn(const Job& job, int rank)
      : rehearsal(job.on_gpu() ? c10::kCUDA : c10::kCPU),
        ranks({rank, job.ranks}, nullptr, Rehearsal::kDevice, activity, job.machines) {}

  Rehearsal rehearsal;
  Activity activity;
  Collectives ranks;
};

/// The first pass, which allocates the whole cache, and the last.
void rehearse_generation(Generator& generator, const Job& job, int64_t prompt_count) {
  const auto& [bounds, beams, new_tokens] = job.generation.value();
  const RowSizes sizes = bounds(prompt_count);
  std::vector<std::vector<int32_t>> prompts;
  std::vector<Continuation> rows;
  for (const int64_t length : job.model->inputs.encoder_decoder ? sizes.encoder : sizes.decoder) {
    rows.insert(rows.end(), beams, {static_cast<int32_t>(prompts.size()), 0});
    prompts.emplace_back(length);
  }
  generator.reserve(std::ssize(rows), new_tokens);
  generator.start(prompts, job.model->inputs.vocab_size);
  generator.extend(rows, job.model->inputs.vocab_size);
}

/// The highest peak of `work` over the ranks that differ.
int64_t generation_peak(const Job& job, bool split, const std::function<void(Collectives&)>& work) {
  // With more ranks than blocks, most have no stage.
  const std::vector<int> stages = Stage(*job.model, 0, split ? job.ranks : 1).rank_of;
  int64_t peak = 0;
  for (const int rank : std::set(stages.begin(), stages.end())) {
    StandIn stand_in(job, rank);
    work(stand_in.ranks);
    peak = std::max(peak, stand_in.rehearsal.tensor_bytes().peak);
  }
  return peak;
}

void rehearse_step(Trainer& trainer, Rehearsal& rehearsal, const Job& job, Estimate& result) {
  // One round shows the memory of any number of them.
  const int64_t micro_batches = ceil_div(job.settings.train.batch_size, result.policy.micro_batch_size);
  const std::vector round(1, batch_of(job.training(result.policy.micro_batch_size)));
  // An evaluation of no batch does nothing but fetch weights. Resident ones come only the first time after an update.
  const auto fetching = [&] {
    trainer.losses({});
    return rehearsal.take_work();
  };
  fetching();
  Work of_round;
  result.phases =
      record_phases(trainer, [&] { trainer.step(round, {}, 0, [&] { of_round = rehearsal.take_work(); }); });
  const auto rounds = static_cast<double>(ceil_div(micro_batches, job.ranks));
  Work once = rehearsal.take_work();
  const Work after_update = fetching();
  const Work every_time = fetching();
  for (double Work::* bytes : {&Work::exchanged_bytes, &Work::network_bytes}) {
    once.*bytes += std::max(0.0, after_update.*bytes - every_time.*bytes);
  }
  result.step_seconds = rounds * rates_of(job).seconds(of_round) + rates_of(job).seconds(once);
  result.exchanged_bytes = rounds * of_round.exchanged_bytes + once.exchanged_bytes;
  result.network_bytes = (rounds * of_round.network_bytes + once.network_bytes) * job.ranks / job.machines;

  // The loss block stands between the two passes, and its logits count as workspace.
  const size_t blocks = job.model->blocks.size();
  const int64_t before_loss = result.phases[blocks - 2].bytes.held;
  const std::span backward = std::span(result.phases).subspan(blocks, result.phases.size() - blocks - 1);
  result.device.kept_activations = before_loss - result.device.state.total();
  result.device.recomputed_block = std::max<int64_t>(0, peak_of(backward) - before_loss);
}

}  // namespace

Job without_gradients(Job job) {
  job.trainable.assign(job.trainable.size(), false);
  job.evaluation = std::exchange(job.training, nullptr);
  job.generation.reset();
  return job;
}

PackedBatch batch_of(const RowSizes& sizes) {
  const auto sequences = [](const std::vector<int64_t>& lengths) {
    PackedSequences packed{{}, {0}};
    for (const int64_t length : lengths) packed.offsets.push_back(packed.offsets.back() + static_cast<int32_t>(length));
    packed.ids.resize(packed.offsets.back());
    return packed;
  };
  PackedBatch batch{sequences(sizes.encoder), sequences(sizes.decoder), {}, {}};
  PackedSequences labels = sequences(sizes.labels);
  batch.label_positions = batch.label_ids = labels.ids;
  batch.label_offsets = std::move(labels.offsets);
  batch.reference_log_probs.resize(sizes.labels.size());
  return batch;
}

int64_t with_margin(const Job& job, int64_t bytes) {
  // On a GPU: cuBLAS's workspace, and the pages that the allocator has only partly filled.
  const int64_t fixed = job.on_gpu() ? int64_t{192} << 20 : int64_t{256} << 10;
  return bytes + bytes / 50 + fixed;
}

Estimate estimate(const Job& job, const Policy& policy) {
  Estimate result;
  result.policy = policy;
  int64_t peak = 0;
  {
    StandIn stand_in(job, 0);
    Trainer trainer(*job.model, job.trainable, job.settings, policy, stand_in.ranks);
    result.device.state = trainer.state_on_device();
    result.host.state = trainer.state_on_host();
    result.snapshot_bytes = trainer.snapshot_bytes();
    if (job.training) rehearse_step(trainer, stand_in.rehearsal, job, result);
    result.host.kept_activations = result.policy.offloaded_activation_bytes = trainer.offloaded_activation_bytes();
    peak = peak_of(result.phases);
    if (job.evaluation) {
      const std::vector batch(1, batch_of(job.evaluation(policy.micro_batch_size)));
      const std::vector<PhaseMemory> phases = record_phases(trainer, [&] { trainer.losses(batch); });
      peak = std::max(peak, peak_of(phases));
      if (!job.training) result.phases = phases;
      // With nothing else to go by, the cost is that of one row.
      if (!job.training)
        result.step_seconds =
            rates_of(job).seconds(stand_in.rehearsal.take_work()) / static_cast<double>(policy.micro_batch_size);
    }
  }
  if (job.generation) {
    peak = std::max(peak, generation_peak(job, policy.splits_generation, [&](Collectives& ranks) {
                      Trainer trainer(*job.model, job.trainable, job.settings, policy, ranks);
                      rehearse_generation(*trainer.generator(), job, policy.micro_batch_size);
                    }));
  }
  result.device.workspace = with_margin(job, peak) - result.device.total();
  return result;
}

int64_t estimate_generation(const Job& job, int64_t prompts, bool split) {
  return with_margin(job, generation_peak(job, split, [&](Collectives& ranks) {
                       Generator generator(*job.model, job.settings.train.precision, split, ranks);
                       rehearse_generation(generator, job, prompts);
                     }));
}

}  // namespace ckpt
