#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "plan/plan_text.h"
#include "train/auto_settings.h"
#include "train/run_inputs.h"
#include "train/saved_state.h"

namespace ckpt {
namespace {

/// Resolves the settings' hardware. A budget that is a size spares the GPU, which need not even exist.
Budgets settle_hardware(Settings& settings, bool for_gpus, int ranks) {
  TrainSettings& train = settings.train;
  const bool needs_no_gpu = (for_gpus || train.device == DeviceChoice::kCuda) && settings.memory.budget;
  if (for_gpus && !needs_no_gpu && ops::gpu_count() == 0) {
    throw InputError(
        "there is no GPU here to measure; name the card's memory less 2 GiB, as in --set memory.budget=22GiB");
  }
  if (for_gpus) train.device = DeviceChoice::kCuda;
  if (needs_no_gpu) {
    if (train.precision == Precision::kAuto) train.precision = Precision::kBf16;
    return find_budgets(settings.memory, c10::kCUDA, ranks);
  }
  resolve_hardware(train, ranks);
  const c10::Device device = train.device == DeviceChoice::kCuda ? c10::Device(c10::kCUDA, 0) : c10::Device(c10::kCPU);
  ops::prepare_device(device, 1);
  return find_budgets(settings.memory, device, ranks);
}

}  // namespace

void plan_command(Settings settings, std::optional<int> gpus, std::optional<int> rank_count, bool as_json) {
  const bool may_use_gpus = settings.train.device != DeviceChoice::kCpu;
  const int ranks = gpus ? *gpus : rank_count ? *rank_count : std::max(1, may_use_gpus ? ops::gpu_count() : 0);
  const Budgets budgets = settle_hardware(settings, gpus.has_value(), ranks);
  const RunInputs inputs(settings, ModelSource(settings), RunInputs::Purpose::kPlan);
  const Job job = inputs.job(settings, ranks);
  const Estimate plan = choose_plan(job, budgets);
  const Estimate forward_only = estimate(without_gradients(job), plan.policy);
  const std::vector<Estimate> alternatives = alternatives_to(job, plan.policy);
  const int64_t on_disk = checkpoint_bytes(inputs.model, inputs.trainable, settings);

  if (as_json) {
    Json result = to_json(plan, budgets);
    result.update({{"ranks", ranks},
                   {"budget", budgets.device},
                   {"host_budget", budgets.host},
                   {"without_gradients", to_json(forward_only, budgets)["device"]},
                   {"checkpoint_bytes", on_disk},
                   {"alternatives", Json::array()}});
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
  if (ranks > 1) std::cout << "Each rank receives " << format_bytes(std::llround(plan.exchanged_bytes)) << " a step.\n";
}

}  // namespace ckpt
