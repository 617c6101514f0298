#include "plan/plan_text.h"

#include <iomanip>
#include <nlohmann/json.hpp>

#include "base/arithmetic.h"
#include "base/text.h"

namespace ckpt {
namespace {

constexpr std::array kRecomputeNames{"auto", "none", "selective", "block", "segments"};
constexpr std::array kOffloadNames{"auto", "none", "optimizer", "all", "disk"};

struct Use {
  const char* key;
  const char* title;
  int64_t bytes;
};

std::array<Use, 8> uses_of(const MemoryUse& memory) {
  return {{{"weights", "weights", memory.state.weights},
           {"gradients", "gradients", memory.state.gradients},
           {"optimizer", "optimizer state", memory.state.optimizer},
           {"kept_activations", "kept activations", memory.kept_activations},
           {"recomputed_block", "recomputed block", memory.recomputed_block},
           {"workspace", "workspace", memory.workspace},
           {"snapshot", "checkpoint snapshot", memory.snapshot},
           {"total", "total", memory.total()}}};
}

std::string cell(const std::string& text) {
  return concat(std::setw(11), text);
}

std::string cell(int64_t bytes) {
  return cell(bytes > 0 ? format_bytes(bytes) : "-");
}

Json to_json(const MemoryUse& memory) {
  Json uses;
  for (const Use& use : uses_of(memory)) uses[use.key] = use.bytes;
  return uses;
}

}  // namespace

std::string describe(const Policy& policy, int ranks) {
  const auto& [kind, segments, kept_blocks] = policy.recompute;
  return concat(
      "micro-batches of ", policy.micro_batch_size, ", recompute ",
      kind == Recompute::kSegments ? concat(segments, ' ') : "", kRecomputeNames[static_cast<size_t>(kind)],
      kept_blocks > 0 ? concat(" but for the last ", kept_blocks) : "", ", offload ",
      kOffloadNames[static_cast<size_t>(policy.offload)], policy.offload_activations ? ", activations offloaded" : "",
      policy.keep_gathered && (ranks > 1 || offloads_weights(policy.offload)) ? ", weights kept gathered" : "",
      policy.wave_rounds > 1 ? concat(", waves of ", policy.wave_rounds) : "");
}

std::string describe_disk_use(const Estimate& plan) {
  std::string held = concat("each rank keeps ", format_bytes(plan.disk.total()), " of state on disk");
  if (plan.disk_read_bytes == 0) return held;
  return concat(held, ", and in a step reads ", format_bytes(std::llround(plan.disk_read_bytes)), " and writes ",
                format_bytes(std::llround(plan.disk_written_bytes)));
}

std::vector<std::string> memory_table(const Estimate& plan, const Budgets& budgets, const Estimate* without_gradients) {
  constexpr int64_t kBarWidth = 20;
  const auto line = [](const char* title, const std::string& device, const std::string& bar, const std::string& rest) {
    return concat(std::left, std::setw(20), title, device, ' ', std::setw(kBarWidth), bar, rest);
  };
  std::vector lines{line("each rank", cell("device"), "",
                         cell("host") + (without_gradients != nullptr ? "  without gradients" : ""))};
  const auto device = uses_of(plan.device);
  for (size_t index = 0; index < device.size(); ++index) {
    const std::string beside =
        without_gradients != nullptr ? std::string(8, ' ') + cell(uses_of(without_gradients->device)[index].bytes) : "";
    const std::string bar(ceil_div(device[index].bytes * kBarWidth, plan.device.total()), '#');
    lines.push_back(
        line(device[index].title, cell(device[index].bytes), bar, cell(uses_of(plan.host)[index].bytes) + beside));
  }
  lines.push_back(line("budget", cell(budgets.device), "", cell(budgets.host)));
  return lines;
}

std::vector<std::string> alternatives_table(const Estimate& plan, std::span<const Estimate> alternatives,
                                            const Budgets& budgets, int ranks) {
  std::vector lines{cell("device") + cell("host") + cell("time") + cell("fits") + "  alternative"};
  for (const Estimate& other : alternatives) {
    lines.push_back(cell(other.device.total()) + cell(other.host.total()) +
                    cell(format_fixed(other.step_seconds / plan.step_seconds, 2) + 'x') +
                    cell(fits(other, budgets) ? "yes" : "no") + "  " + describe(other.policy, ranks));
  }
  return lines;
}

Json to_json(const Estimate& estimate, const Budgets& budgets) {
  const Policy& policy = estimate.policy;
  return {{"micro_batch_size", policy.micro_batch_size},
          {"recompute", kRecomputeNames[static_cast<size_t>(policy.recompute.kind)]},
          {"segments", policy.recompute.segments},
          {"kept_blocks", policy.recompute.kept_blocks},
          {"offload", kOffloadNames[static_cast<size_t>(policy.offload)]},
          {"keep_gathered", policy.keep_gathered},
          {"offload_activations", policy.offload_activations},
          {"wave_rounds", policy.wave_rounds},
          {"splits_generation", policy.generation == GenerationLayout::kSplit},
          {"streams_generation", policy.generation == GenerationLayout::kStreamed},
          {"device", to_json(estimate.device)},
          {"host", to_json(estimate.host)},
          {"disk", to_json(MemoryUse{estimate.disk})},
          {"fits", fits(estimate, budgets)},
          {"nominal_step_seconds", estimate.step_seconds},
          {"copied_bytes", std::llround(estimate.copied_bytes)},
          {"disk_read_bytes", std::llround(estimate.disk_read_bytes)},
          {"disk_written_bytes", std::llround(estimate.disk_written_bytes)},
          {"exchanged_bytes", std::llround(estimate.exchanged_bytes)},
          {"network_bytes", std::llround(estimate.network_bytes)}};
}

}  // namespace ckpt
