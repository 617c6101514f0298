#include "load/model_loader.h"

#include "base/log.h"
#include "base/scratch_file.h"
#include "comm/collectives.h"
#include "load/kernel_guard.h"
#include "models/initial_weights.h"
#include "ops/kernel_log.h"
#include "plan/plan_text.h"
#include "weights/piece_reader.h"

namespace ckpt {
namespace {

void log_how_weights_are_held(const Estimate& plan, const Settings& settings) {
  if (settings.model.quantize) log::info("the projections are quantised to NF4");
  log_disk_use(plan, settings);
}

}  // namespace

void load_weights(Trainer& trainer, const Model& model, const std::vector<bool>& chosen, const FloatSource& source,
                  Ranks& ranks) {
  std::vector<TensorRange> ranges;
  for (ParameterId id = 0; id < chosen.size(); ++id) {
    if (chosen[id]) ranges.push_back({id, trainer.owned(id).first, trainer.owned(id).count});
  }
  const auto write = [&](ParameterId id, int64_t first, std::span<const float> piece) {
    trainer.write(id, StatePart::weights(), first, piece);
  };
  for_each_piece(ranges, in_held_order(model, source), write, reading_threads(ranks.cores()));
}

void log_disk_use(const Estimate& plan, const Settings& settings) {
  if (plan.disk.total() == 0) return;
  log::info("in ", settings.offload_folder(), ", ", describe_disk_use(plan));
  if (!DiskInfo(settings.offload_folder()).is_in_memory) return;
  log::warning(settings.offload_folder(), " is held in memory, so state there takes memory that the plan does not ",
               "count; name a folder on a real disk in memory.offload_dir");
}

std::unique_ptr<Trainer> load_trainer(const Job& job, const Policy& policy, const FloatSource& weights, Ranks& ranks) {
  auto trainer = std::make_unique<Trainer>(*job.model, job.trainable, job.settings, policy, ranks.collectives());
  load_weights(*trainer, *job.model, std::vector(job.trainable.size(), true), weights, ranks);
  return trainer;
}

LoadedGenerator load_generator(const Model& model, const FloatSource& weights, Settings& settings,
                               const GenerationBounds& bounds, int64_t most_prompts, Ranks& ranks) {
  const Hardware hardware = take_hardware(settings, ranks);
  Job job{&model, {}, settings, ranks.size()};
  job.generation = bounds;
  const Estimate plan = choose_generation_plan(job, most_prompts, hardware.budgets);
  const Policy& policy = plan.policy;
  log::info(
      "generating on ", backend_of(hardware.device).name(), " in batches of ", policy.micro_batch_size, ", within ",
      format_bytes(plan.device.total()),
      policy.generation == GenerationLayout::kSplit ? concat(" a rank, with the model split over ", ranks.size()) : "",
      policy.generation == GenerationLayout::kStreamed ? ", with offloaded weights fetched for every token" : "");
  log_how_weights_are_held(plan, settings);
  auto generator = std::make_unique<Generator>(model, settings, policy, hardware.collectives);
  std::vector<TensorRange> owned;
  owned.reserve(model.parameters.size());
  for (ParameterId id = 0; id < model.parameters.size(); ++id) {
    owned.push_back({id, generator->owned(id).first, generator->owned(id).count});
  }
  for_each_piece(owned, in_held_order(model, weights), std::bind_front(&Generator::write, generator.get()),
                 reading_threads(ranks.cores()));
  ranks.channel().all_gather("");
  return {std::move(generator), policy.micro_batch_size};
}

ModelLoader::ModelLoader(RunInputs& inputs, Settings& settings, Ranks& ranks)
    : inputs_(inputs), settings_(settings), ranks_(ranks), hardware_(take_hardware(settings, ranks)) {
  make_plan();
}

Job ModelLoader::job() const {
  Job job = inputs_.job(settings_, ranks_.size());
  job.machines = hardware_.collectives.machines();
  return job;
}

void ModelLoader::make_plan() {
  const ops::KernelLog rehearsed;
  plan_ = choose_plan(job(), hardware_.budgets);
  kernels_ = rehearsed.names();
}

void ModelLoader::open_weights() {
  if (inputs_.open_weights()) make_plan();
  settings_.train.micro_batch_size = plan_.policy.micro_batch_size;
}

std::unique_ptr<Trainer> ModelLoader::allocate() const {
  if (hardware_.device.is_cuda() && settings_.train.check_kernels) require_sound_kernels(kernels_, hardware_);
  return std::make_unique<Trainer>(inputs_.model, inputs_.trainable, settings_, plan_.policy, hardware_.collectives);
}

std::unique_ptr<Trainer> ModelLoader::load() {
  open_weights();
  log_how_weights_are_held(plan_, settings_);
  const FloatSource weights = inputs_.base.initial_weights(inputs_.model);
  std::unique_ptr<Trainer> trainer = allocate();
  load_weights(*trainer, inputs_.model, std::vector(inputs_.trainable.size(), true), weights, ranks_);
  ranks_.channel().all_gather("");
  return trainer;
}

}  // namespace ckpt
