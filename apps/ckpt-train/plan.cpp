#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/arithmetic.h"
#include "commands.h"
#include "device/backend.h"
#include "device/gpu/cards.h"
#include "load/batch_limits.h"
#include "load/hardware.h"
#include "load/run_inputs.h"
#include "plan/plan_text.h"
#include "train/saved_state.h"
#include "train/training_loop.h"

namespace ckpt {
namespace {

/// Resolves the settings' hardware. A budget that is a size spares the GPU, which need not even exist.
Budgets settle_hardware(Settings& settings, bool for_gpus, int ranks) {
  TrainSettings& train = settings.train;
  const bool needs_no_gpu = (for_gpus || train.device == DeviceChoice::kCuda) && settings.memory.budget;
  if (for_gpus && !needs_no_gpu && gpu_count() == 0) {
    throw InputError(
        "there is no GPU here to measure; name the card's memory less 2 GiB, as in --set memory.budget=22GiB");
  }
  if (for_gpus) train.device = DeviceChoice::kCuda;
  if (needs_no_gpu) {
    if (train.precision == Precision::kAuto) train.precision = Precision::kBf16;
    return find_budgets(settings, c10::kCUDA, ranks, ranks);
  }
  resolve_hardware(train, ranks);
  const c10::Device device = train.device == DeviceChoice::kCuda ? first_gpu() : c10::Device(c10::kCPU);
  backend_of(device).prepare(static_cast<int>(train.threads.value()));
  return find_budgets(settings, device, ranks, ranks);
}

int machines_for(int gpus, std::optional<int> asked) {
  constexpr int kUsualGpus = 8;
  if (!asked) return gpus % kUsualGpus == 0 ? gpus / kUsualGpus : 1;
  if (gpus % *asked != 0) {
    throw InputError("--machines: ", gpus, " GPUs do not divide evenly among ", *asked,
                     " machines; change one of the two numbers");
  }
  return *asked;
}

struct Device {
  std::string name;
  DeviceRates rates;
};

/// The device that the run would have, if its speed is known.
std::optional<Device> known_device(const Settings& settings, const PlanRequest& request) {
  const TrainSettings& train = settings.train;
  if (train.device == DeviceChoice::kCpu) return Device{"this CPU", rates_of_this_cpu(train)};
  // With --gpus and a budget, the plan is for some other machine.
  const bool is_here = gpu_count() > 0 && !(request.gpus && settings.memory.budget);
  const std::string name = request.card.empty() && is_here ? backend_of(first_gpu()).name() : request.card;
  const std::optional<DeviceRates> rates = rates_of_card(name, train.precision);
  if (!rates && !request.card.empty()) {
    throw InputError("--card: the speed of ", Json(name), " is not known; leave it out, or name one of ",
                     known_cards());
  }
  return rates && holds_bf16(train.precision) ? std::optional(Device{name, *rates}) : std::nullopt;
}

/// Batches of the mean row, found from rows that are spread evenly over the data.
BatchBounds mean_rows(const Dataset& data, const ModelInputs& model) {
  constexpr int64_t kMostSamples = 1000;
  std::vector<int64_t> rows(std::min(kMostSamples, data.size()));
  const int64_t count = std::ssize(rows);
  for (int64_t index = 0; index < count; ++index) rows[index] = index * data.size() / count;
  const PackedBatch all = pack(data, rows, model);
  const auto mean = [&](const auto& ids) { return ceil_div(std::ssize(ids), all.sequences()); };
  return [encoder = mean(all.encoder.ids), decoder = mean(all.decoder.ids), labels = mean(all.label_ids),
          of_row = data.sequences_per_row()](int64_t batch_rows) {
    const int64_t size = batch_rows * of_row;
    return RowSizes{std::vector(encoder > 0 ? size : 0, encoder), std::vector(size, decoder),
                    std::vector(size, labels)};
  };
}

double typical_step_seconds(Job job, const RunInputs& inputs, Policy policy, const DeviceRates& rates) {
  if (inputs.train_data) job.training = mean_rows(*inputs.train_data, inputs.model.inputs);
  int64_t& batch_size = job.settings.train.batch_size;
  if (inputs.train_data && inputs.train_data->mixture().empty()) {
    batch_size = std::min(batch_size, inputs.train_data->size());
  }
  policy.micro_batch_size = std::min(policy.micro_batch_size, batch_size);
  policy.wave_rounds = std::min(policy.wave_rounds, count_rounds(job, policy.micro_batch_size));
  job.evaluation = nullptr;
  job.generation.reset();
  job.rates = rates;
  return estimate(job, policy).step_seconds;
}

}  // namespace

void plan_command(Settings settings, const PlanRequest& request) {
  const auto& [gpus, rank_count, card, as_json, machines] = request;
  const bool may_use_gpus = settings.train.device != DeviceChoice::kCpu;
  const int ranks = gpus ? *gpus : rank_count ? *rank_count : std::max(1, may_use_gpus ? gpu_count() : 0);
  const Budgets budgets = settle_hardware(settings, gpus.has_value(), ranks);
  const RunInputs inputs(settings, ModelSource(settings), RunInputs::Purpose::kPlan);
  Job job = inputs.job(settings, ranks);
  if (gpus) job.machines = machines_for(*gpus, machines);
  const Estimate plan = choose_plan(job, budgets);
  // With --gpus, this machine's memory says nothing of the hosts that the run will have.
  if (!gpus || settings.memory.host_budget) require_room_for_step(job, plan.policy.micro_batch_size, budgets);
  const Estimate forward_only = estimate(without_gradients(job), plan.policy);
  const std::vector<Estimate> alternatives = alternatives_to(job, plan.policy);
  const int64_t on_disk = checkpoint_bytes(inputs.model, inputs.trainable, settings);
  const std::optional<Device> device = known_device(settings, request);
  const double step_seconds = device ? typical_step_seconds(job, inputs, plan.policy, device->rates) : 0;
  const int64_t steps =
      inputs.train_data ? count_steps(settings.train, inputs.train_data->size()) : settings.train.steps.value_or(0);
  const double run_seconds = step_seconds * static_cast<double>(steps);

  if (as_json) {
    Json result = to_json(plan, budgets);
    result.update({{"ranks", ranks},
                   {"budget", budgets.device},
                   {"host_budget", budgets.host},
                   {"disk_budget", budgets.disk == kUnknownDisk ? Json() : Json(budgets.disk)},
                   {"without_gradients", to_json(forward_only, budgets)["device"]},
                   {"checkpoint_bytes", on_disk},
                   {"alternatives", Json::array()}});
    if (device) result["estimated_step_seconds"] = step_seconds;
    if (run_seconds > 0) result["estimated_run_seconds"] = run_seconds;
    for (const Estimate& other : alternatives) result["alternatives"].push_back(to_json(other, budgets));
    std::cout << result.dump(2) << '\n';
    return;
  }
  std::cout << "On " << ranks << (job.on_gpu() ? " GPU" : " CPU rank") << (ranks > 1 ? "s: " : ": ")
            << describe(plan.policy, ranks) << "\n\n";
  for (const std::string& line : memory_table(plan, budgets, &forward_only)) std::cout << line << '\n';
  std::cout << '\n';
  for (const std::string& line : alternatives_table(plan, alternatives, budgets, ranks)) std::cout << line << '\n';
  std::cout << "\nA checkpoint takes " << format_bytes(on_disk) << " on disk.\n";
  if (plan.disk.total() > 0) std::cout << "Besides, " << describe_disk_use(plan) << ".\n";
  if (ranks > 1) std::cout << "Each rank receives " << format_bytes(std::llround(plan.exchanged_bytes)) << " a step.\n";
  if (job.machines > 1) {
    std::cout << "Each of the " << job.machines << " machines receives "
              << format_bytes(std::llround(plan.network_bytes)) << " a step from the others.\n";
  }
  if (!device) {
    std::cout << "There is no estimate of the time, which needs bf16 and a known card; --card names one.\n";
    return;
  }
  std::cout << "Estimated time on " << device->name << ": about "
            << (step_seconds < 10 ? concat(std::setprecision(2), step_seconds, 's') : format_duration(step_seconds))
            << " a step" << (steps > 0 ? concat(", ", format_duration(run_seconds), " for ", steps, " steps") : "")
            << ", without " << (inputs.references().empty() ? "" : "the reference's pass, ")
            << "evaluations and saves.\n";
}

}  // namespace ckpt
