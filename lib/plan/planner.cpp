#include "plan/planner.h"

#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/host_resources.h"
#include "optim/optimizer.h"
#include "plan/secant_search.h"

namespace ckpt {
namespace {

/// Without it, a budget far below the free memory would be a riddle.
const char* ulimit_clause() {
  const std::optional<int64_t> mappable = mappable_bytes(/*threads=*/0);
  return mappable && *mappable < available_host_bytes() ? " (`ulimit -v` or `ulimit -d` is set low; raise it)" : "";
}

/// Rounded up, in a form that the config takes.
std::string as_setting(int64_t bytes) {
  return bytes < (int64_t{100} << 20) ? concat(ceil_div(bytes, 1 << 10), "KiB")
                                      : concat(ceil_div(bytes, 1 << 20), "MiB");
}

/// From the largest down, each about a third smaller and cutting the batch into whole rounds.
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

/// From the fastest to the slowest.
std::vector<RecomputePolicy> all_recomputations(const Job& job) {
  // N segments of a chain of L blocks hold N + L / N boundaries.
  const size_t chains = job.model->inputs.encoder_decoder ? 2 : 1;
  return {{Recompute::kNone},
          {Recompute::kSelective},
          {Recompute::kBlock},
          {Recompute::kSegments, std::max<int64_t>(1, std::llround(std::sqrt(job.model->blocks.size() / chains)))}};
}

/// Each with its offload and gathering, and otherwise as `base`.
std::vector<Policy> all_placements(const Job& job, const Policy& base) {
  std::vector<Policy> placements;
  for (const Offload offload : {Offload::kNone, Offload::kOptimizer, Offload::kAll}) {
    for (const bool keep_gathered : {true, false}) {
      Policy& policy = placements.emplace_back(base);
      policy.offload = offload;
      policy.keep_gathered = keep_gathered;
      // One rank has nothing to gather unless its weights are offloaded.
      if (job.ranks == 1 && offload != Offload::kAll) break;
    }
  }
  return placements;
}

bool is_allowed(const Job& job, const Policy& placement) {
  const MemorySettings& memory = job.settings.memory;
  // On a CPU, offloading would move state within the same memory.
  const Offload asked = memory.offload == Offload::kAuto && !job.on_gpu() ? Offload::kNone : memory.offload;
  if (asked != Offload::kAuto && asked != placement.offload) return false;
  if (job.ranks == 1 && placement.offload != Offload::kAll) return true;
  // Left to us, "all" means all.
  if (!memory.keep_gathered && placement.offload == Offload::kAll) return !placement.keep_gathered;
  return memory.keep_gathered.value_or(placement.keep_gathered) == placement.keep_gathered;
}

int64_t host_room(const Estimate& estimate, const Budgets& budgets) {
  return budgets.host - estimate.host.total() - (budgets.device_is_in_host ? estimate.device.total() : 0);
}

/// The bytes by which it is over the tighter budget; 0 or less if it fits.
int64_t excess_of(const Estimate& estimate, const Budgets& budgets) {
  const int64_t on_device = estimate.device.total() - budgets.device;
  return estimate.host.total() == 0 ? on_device : std::max(on_device, -host_room(estimate, budgets));
}

/// Offloading takes host memory and depends on a link whose speed we only guess, so it must win clearly.
double cost_of(const Estimate& estimate) {
  return estimate.step_seconds * (estimate.policy.offload == Offload::kNone ? 1 : 1.05);
}

/// Branch and bound: with one placement, smaller micro-batches and more recomputation are never faster.
class Search {
 public:
  Search(const Job& job, const Budgets& budgets) : job_(job), budgets_(budgets) {
    const RecomputeChoice asked = job.settings.memory.recompute;
    recomputations_ = asked.kind == Recompute::kAuto && job.training
                          ? all_recomputations(job)
                          : std::vector<RecomputePolicy>{
                                {asked.kind == Recompute::kAuto ? Recompute::kNone : asked.kind, asked.segments}};
  }

  Estimate run() {
    const std::vector<int64_t> sizes = micro_batch_sizes(job_);
    for (Policy policy : all_placements(job_, {})) {
      if (!is_allowed(job_, policy)) continue;
      for (const int64_t size : sizes) {
        policy.micro_batch_size = size;
        policy.recompute = recomputations_.front();
        const Estimate fastest = attempt(policy);
        if (best_ && cost_of(*best_) <= cost_of(fastest)) break;
        if (recomputations_.size() > 1) recompute_just_enough(fastest);
      }
      // Nothing can beat the first policy of all.
      if (best_ && attempts_ == 1) break;
    }
    if (!best_) refuse();
    if (best_->snapshot_bytes <= host_room(*best_, budgets_)) best_->host.snapshot = best_->snapshot_bytes;
    return *best_;
  }

 private:
  /// `fastest` recomputes nothing, and does not fit.
  void recompute_just_enough(const Estimate& fastest) {
    Policy policy = fastest.policy;
    policy.splits_generation = false;
    policy.recompute = recomputations_.back();
    attempt(policy);
    const Excess all_kept{std::ssize(job_.model->blocks), excess_of(fastest, budgets_)};
    for (const Recompute kind : {Recompute::kBlock, Recompute::kSelective}) {
      policy.recompute = {kind};
      const Excess none_kept{0, excess_of(attempt(policy), budgets_)};
      if (none_kept.amount > 0) return;
      greatest_within(none_kept, all_kept, [&](int64_t kept) -> std::optional<int64_t> {
        policy.recompute.kept_blocks = kept;
        const Estimate result = attempt(policy);
        // Those that fit keep fewer blocks, and are slower still.
        if (!fits(result, budgets_) && cost_of(result) >= cost_of(best_.value())) return std::nullopt;
        return excess_of(result, budgets_);
      });
    }
  }

  Estimate attempt(Policy policy) {
    ++attempts_;
    Estimate result = estimate(job_, policy);
    if (job_.generation && job_.ranks > 1 && !policy.keep_gathered && !fits(result, budgets_)) {
      policy.splits_generation = true;
      result = estimate(job_, policy);
    }
    if (fits(result, budgets_) && (!best_ || cost_of(result) < cost_of(*best_))) best_ = result;
    const auto keep_if_leaner = [&](std::optional<Estimate>& kept) {
      if (!kept || result.device.total() < kept->device.total()) kept = result;
    };
    keep_if_leaner(leanest_);
    if (result.host.total() <= budgets_.host) keep_if_leaner(leanest_within_host_);
    return result;
  }

  [[noreturn]] void refuse() const {
    const auto needs = [&](const Estimate& estimate) {
      const std::string of_host = concat(" and memory.host_budget=", as_setting(estimate.host.total()));
      return concat("memory.budget=", as_setting(estimate.device.total()),
                    host_room(estimate, budgets_) < 0 && estimate.host.total() > 0 ? of_host : "");
    };
    const Estimate& nearest = leanest_within_host_.value_or(*leanest_);
    const bool has_leaner = as_setting(leanest_->device.total()) != as_setting(nearest.device.total());
    throw MemoryError("this run does not fit in ", format_bytes(budgets_.device), " of device memory and ",
                      format_bytes(budgets_.host), " of host memory a rank", ulimit_clause(),
                      "; the smallest that would do is ", needs(nearest), has_leaner ? ", or " + needs(*leanest_) : "",
                      ". It would need less with ", freer_choices(), savings());
  }

  /// The settings that keep the search from leaner policies.
  std::string freer_choices() const {
    const MemorySettings& memory = job_.settings.memory;
    std::string choices;
    if (memory.recompute.kind != Recompute::kAuto || memory.offload != Offload::kAuto || memory.keep_gathered) {
      choices += "\"auto\" for the memory keys, ";
    }
    if (job_.settings.train.micro_batch_size.value_or(1) > 1) {
      choices += "\"auto\" for train.micro_batch_size (on a resume, add --allow-change train.micro_batch_size), ";
    }
    return choices;
  }

  /// Only those that the job does not use already.
  std::string savings() const {
    const Settings& settings = job_.settings;
    const bool has_large_state = job_.training && !settings.model.lora;
    if (!has_large_state) return "more ranks or shorter rows";
    const std::vector<OptimizerState::Sharded> state = make_optimizer(settings)->state().sharded;
    if (state.empty()) return "more ranks, shorter rows or model.lora";
    return state.front().type == StoredType::kFp32
               ? "more ranks, shorter rows, model.lora, optimizer.name=adafactor or optimizer.state_precision=bf16"
               : "more ranks, shorter rows, model.lora or optimizer.name=adafactor";
  }

  const Job& job_;
  const Budgets& budgets_;
  std::vector<RecomputePolicy> recomputations_;
  std::optional<Estimate> best_, leanest_, leanest_within_host_;
  int attempts_ = 0;
};

}  // namespace

bool fits(const Estimate& estimate, const Budgets& budgets) {
  return excess_of(estimate, budgets) <= 0;
}

Estimate choose_plan(const Job& job, const Budgets& budgets) {
  return Search(job, budgets).run();
}

std::vector<Estimate> alternatives_to(const Job& job, const Policy& chosen) {
  std::vector<Estimate> estimates;
  for (const RecomputePolicy& recompute : all_recomputations(job)) {
    if (recompute.kind == chosen.recompute.kind && chosen.recompute.kept_blocks == 0) continue;
    Policy policy = chosen;
    policy.recompute = recompute;
    estimates.push_back(estimate(job, policy));
  }
  for (const Policy& policy : all_placements(job, chosen)) {
    if (policy.offload == chosen.offload ? policy.keep_gathered != chosen.keep_gathered : job.on_gpu()) {
      estimates.push_back(estimate(job, policy));
    }
  }
  return estimates;
}

GenerationPlan choose_generation_plan(const Job& job, int64_t most_prompts, const Budgets& budgets) {
  GenerationPlan plan{};
  for (int64_t prompts = most_prompts; prompts > 0; prompts /= 2) {
    for (const bool split : {false, job.ranks > 1}) {
      plan = {prompts, split, estimate_generation(job, prompts, split)};
      if (plan.device_bytes <= budgets.device) return plan;
    }
  }
  throw MemoryError("generation does not fit in ", format_bytes(budgets.device),
                    " a rank; the smallest that would do is "
                    "memory.budget=",
                    as_setting(plan.device_bytes), ". It would need less with more ranks or fewer new tokens");
}

}  // namespace ckpt
