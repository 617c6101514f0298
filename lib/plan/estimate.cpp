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
int64_t generation_peak(const Job& job, const Policy& policy, const std::function<void(Collectives&)>& work) {
  const bool split = policy.generation == GenerationLayout::kSplit;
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

/// The batches of a wave in which rank 0 has one of those sizes in each round. The other ranks' play no part.
std::vector<PackedBatch> wave_of(const RowSizes& sizes, const Job& job, const Policy& policy) {
  std::vector batches((policy.wave_rounds - 1) * job.ranks + 1, batch_of({}));
  for (size_t index = 0; index < batches.size(); index += job.ranks) batches[index] = batch_of(sizes);
  return batches;
}

Work without_transfers(const Work& work) {
  return {.flops = work.flops, .tensors = work.tensors, .tensor_bytes = work.tensor_bytes};
}

/// `of_wave` is the first wave of a step, `gathering` what it adds for weights that stay gathered, and `once` all else.
void add_up_step(const Job& job, const Work& of_wave, const Work& gathering, const Work& once, Estimate& result) {
  const int64_t rounds = count_rounds(job, result.policy.micro_batch_size);
  // The last wave may be short. It moves as much state as any other, and computes less.
  const auto waves = static_cast<double>(ceil_div(rounds, result.policy.wave_rounds));
  const double full_waves = static_cast<double>(rounds) / static_cast<double>(result.policy.wave_rounds);
  Work passes = of_wave;
  for (double Work::* kind :
       {&Work::flops, &Work::tensors, &Work::tensor_bytes, &Work::exchanged_bytes, &Work::network_bytes}) {
    passes.*kind *= full_waves;
  }
  for (double Work::* kind :
       {&Work::uploaded_bytes, &Work::downloaded_bytes, &Work::disk_read_bytes, &Work::disk_written_bytes}) {
    passes.*kind *= waves;
  }
  passes.exchanged_bytes += gathering.exchanged_bytes;
  passes.network_bytes += gathering.network_bytes;
  // Later waves also fetch the sums that they add to.
  passes.uploaded_bytes += (waves - 1) * static_cast<double>(result.host.state.gradients);
  passes.disk_read_bytes += (waves - 1) * static_cast<double>(result.disk.gradients);

  const DeviceRates rates = rates_of(job);
  result.step_seconds = rates.seconds(passes) + rates.seconds(once);
  result.least_seconds = rates.seconds(without_transfers(passes)) + rates.seconds(once);
  const auto in_step = [&](double Work::* kind) { return passes.*kind + once.*kind; };
  result.copied_bytes = in_step(&Work::uploaded_bytes) + in_step(&Work::downloaded_bytes);
  result.disk_read_bytes = in_step(&Work::disk_read_bytes);
  result.disk_written_bytes = in_step(&Work::disk_written_bytes);
  result.exchanged_bytes = in_step(&Work::exchanged_bytes);
  result.network_bytes = in_step(&Work::network_bytes) * job.ranks / job.machines;
}

void rehearse_step(Trainer& trainer, Rehearsal& rehearsal, const Job& job, Estimate& result) {
  // One wave shows the memory of any number of them.
  const std::vector<PackedBatch> wave = wave_of(job.training(result.policy.micro_batch_size), job, result.policy);
  // An evaluation of no batch does nothing but fetch weights. Resident ones come only the first time after an update.
  const auto fetching = [&] {
    trainer.losses({});
    return rehearsal.take_work();
  };
  fetching();
  Work of_wave;
  result.phases = record_phases(trainer, [&] { trainer.step(wave, {}, 0, [&] { of_wave = rehearsal.take_work(); }); });
  const Work once = rehearsal.take_work();
  const Work after_update = fetching();
  const Work every_time = fetching();
  Work gathering;
  for (double Work::* bytes : {&Work::exchanged_bytes, &Work::network_bytes}) {
    gathering.*bytes = std::max(0.0, after_update.*bytes - every_time.*bytes);
  }
  add_up_step(job, of_wave, gathering, once, result);

  // The loss block stands between the two passes, and its logits count as workspace.
  const size_t blocks = job.model->blocks.size();
  const int64_t before_loss = result.phases[blocks - 2].bytes.held;
  const std::span backward = std::span(result.phases).subspan(blocks, result.phases.size() - blocks - 1);
  result.device.kept_activations = before_loss - result.device.state.total();
  result.device.recomputed_block = std::max<int64_t>(0, peak_of(backward) - before_loss);
}

/// Returns its peak.
int64_t rehearse_evaluation(Trainer& trainer, Rehearsal& rehearsal, const Job& job, Estimate& result) {
  const Policy& policy = result.policy;
  const std::vector<PackedBatch> wave = wave_of(job.evaluation(policy.micro_batch_size), job, policy);
  const std::vector<PhaseMemory> phases = record_phases(trainer, [&] { trainer.losses(wave); });
  if (!job.training) {
    result.phases = phases;
    // With nothing else to go by, the cost is that of one row.
    const Work work = rehearsal.take_work();
    const auto rows = static_cast<double>(policy.micro_batch_size * policy.wave_rounds);
    result.step_seconds = rates_of(job).seconds(work) / rows;
    result.least_seconds = rates_of(job).seconds(without_transfers(work)) / rows;
  }
  return peak_of(phases);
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
    result.disk = trainer.state_on_disk();
    result.snapshot_bytes = trainer.snapshot_bytes();
    if (job.training) rehearse_step(trainer, stand_in.rehearsal, job, result);
    result.host.kept_activations = result.policy.offloaded_activation_bytes = trainer.offloaded_activation_bytes();
    peak = peak_of(result.phases);
    if (job.evaluation) peak = std::max(peak, rehearse_evaluation(trainer, stand_in.rehearsal, job, result));
  }
  if (job.generation) {
    peak = std::max(peak, generation_peak(job, policy, [&](Collectives& ranks) {
                      Trainer trainer(*job.model, job.trainable, job.settings, policy, ranks);
                      rehearse_generation(*trainer.generator(), job, policy.micro_batch_size);
                    }));
  }
  result.device.workspace = with_margin(job, peak) - result.device.total();
  return result;
}

Estimate estimate_generation(const Job& job, const Policy& policy) {
  Estimate result;
  result.policy = policy;
  const auto rehearse = [&](Collectives& ranks) {
    Generator generator(*job.model, job.settings, policy, ranks);
    result.host.state = generator.state_on_host();
    result.disk = generator.state_on_disk();
    rehearse_generation(generator, job, policy.micro_batch_size);
  };
  result.device.workspace = with_margin(job, generation_peak(job, policy, rehearse));
  return result;
}

int64_t count_rounds(const Job& job, int64_t micro_batch_size) {
  return ceil_div(ceil_div(job.settings.train.batch_size, micro_batch_size), job.ranks);
}

}  // namespace ckpt
