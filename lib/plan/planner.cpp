#include "plan/planner.h"

#include "plan/candidates.h"
#include "plan/secant_search.h"

namespace ckpt {
namespace {

/// Offloading takes host memory and depends on a link whose speed we only guess, so it must win clearly.
double handicap_of(const Policy& policy) {
  return policy.offload == Offload::kNone && !policy.offload_activations ? 1 : 1.05;
}

double cost_of(const Estimate& estimate) {
  // With long rows, a wave would take hundreds of GiB of host memory for a tiny gain in time. So each 16 GiB of
  // offloaded activations must save another 1%.
  constexpr int64_t kActivationBytesPerPercent = int64_t{16} << 30;
  const int64_t percent = estimate.host.kept_activations / kActivationBytesPerPercent;
  return estimate.step_seconds * (handicap_of(estimate.policy) + static_cast<double>(percent) / 100);
}

using Estimator = Estimate (*)(const Job&, const Policy&);

/// For a plan with all its offloaded state on disk: the same, with as much of that in host memory as there is room for.
Estimate using_spare_host(const Job& job, const Budgets& budgets, const Estimate& plan, Estimator estimator) {
  const MemorySettings& memory = job.settings.memory;
  // On a CPU, a budget is set to bound the resident memory.
  const bool is_bounded = !job.on_gpu() && (memory.budget || !budgets.device_is_in_host);
  if (plan.disk.total() == 0 || memory.offload == Offload::kDisk || is_bounded) return plan;
  Policy policy = plan.policy;
  policy.host_state_bytes = host_room(plan, budgets);
  return policy.host_state_bytes > 0 ? estimator(job, policy) : plan;
}

/// Branch and bound: with one placement, smaller micro-batches and more recomputation are never faster. Waves are
/// costly to rehearse, so they are tried only with the micro-batch size that is best without them.
class Search {
 public:
  Search(const Job& job, const Budgets& budgets) : job_(job), budgets_(budgets), misses_(job, budgets) {
    const RecomputeChoice asked = job.settings.memory.recompute;
    recomputations_ = asked.kind == Recompute::kAuto && job.training
                          ? all_recomputations(job)
                          : std::vector<RecomputePolicy>{
                                {asked.kind == Recompute::kAuto ? Recompute::kNone : asked.kind, asked.segments}};
  }

  Estimate run() {
    try_offloads({Offload::kNone, Offload::kOptimizer, Offload::kAll});
    if (!best_) try_offloads({Offload::kDisk});
    if (!best_) misses_.refuse();
    // One that needed the host's room to fit still has the time that `attempt` gave it.
    if (best_->policy.host_state_bytes > 0) return estimate(job_, best_->policy);
    if (best_->policy.offload == Offload::kDisk) return using_spare_host(job_, budgets_, *best_, estimate);
    if (best_->snapshot_bytes <= host_room(*best_, budgets_)) best_->host.snapshot = best_->snapshot_bytes;
    return *best_;
  }

 private:
  void try_offloads(std::initializer_list<Offload> offloads) {
    for (Policy policy : all_placements(job_, {}, offloads)) {
      if (!is_allowed(job_, policy)) continue;
      for (const bool offload_activations : activation_offloads(job_)) {
        policy.offload_activations = offload_activations;
        try_placement(policy);
        // Nothing can beat the first policy of all.
        if (best_ && attempts_ == 1) return;
      }
    }
  }

  void try_placement(Policy policy) {
    leader_.reset();
    for (const int64_t size : sizes_) {
      policy.micro_batch_size = size;
      const Estimate fastest = attempt(policy, recomputations_.front());
      if (leader_ && cost_of(*leader_) <= cost_of(fastest)) break;
      if (!may_win(fastest)) break;
      if (recomputations_.size() > 1) recompute_just_enough(fastest);
    }
    if (!leader_ || !may_win(*leader_)) return;
    policy.micro_batch_size = leader_->policy.micro_batch_size;
    for (const int64_t rounds : wave_lengths(job_, policy)) {
      policy.wave_rounds = rounds;
      const Estimate fastest = attempt(policy, recomputations_.front());
      if (cost_of(*leader_) <= cost_of(fastest)) break;
      if (recomputations_.size() > 1) recompute_just_enough(fastest);
      if (leader_->policy.wave_rounds > 1) break;
    }
  }

  /// Whether it could be the best if waves took away all its transfers.
  bool may_win(const Estimate& estimate) const {
    const double seconds = gains_from_waves(estimate.policy) ? estimate.least_seconds : estimate.step_seconds;
    return !best_ || seconds * handicap_of(estimate.policy) < cost_of(*best_);
  }

  /// `fastest` recomputes nothing, and does not fit.
  void recompute_just_enough(const Estimate& fastest) {
    attempt(fastest.policy, recomputations_.back());
    const Excess all_kept{std::ssize(job_.model->blocks), excess_of(fastest, budgets_)};
    for (const Recompute kind : {Recompute::kBlock, Recompute::kSelective}) {
      const Excess none_kept{0, excess_of(attempt(fastest.policy, {kind}), budgets_)};
      if (none_kept.amount > 0) return;
      greatest_within(none_kept, all_kept, [&](int64_t kept) -> std::optional<int64_t> {
        const Estimate result = attempt(fastest.policy, {kind, 0, kept});
        // Those that fit keep fewer blocks, and are slower still.
        if (!fits(result, budgets_) && cost_of(result) >= cost_of(leader_.value())) return std::nullopt;
        return excess_of(result, budgets_);
      });
    }
  }

  Estimate attempt(Policy policy, const RecomputePolicy& recompute) {
    ++attempts_;
    policy.recompute = recompute;
    policy.host_state_bytes = 0;
    Estimate result;
    for (const GenerationLayout layout : generation_layouts(job_, policy)) {
      policy.generation = layout;
      result = estimate(job_, policy);
      if (disk_bytes(result, budgets_) > budgets_.disk) {
        // The bounds of the search hold only for times with all the state on disk.
        const double seconds = result.step_seconds;
        result = using_spare_host(job_, budgets_, result, estimate);
        result.step_seconds = seconds;
      }
      misses_.add(result);
      if (fits(result, budgets_)) break;
    }
    if (!fits(result, budgets_)) return result;
    for (std::optional<Estimate>* kept : {&best_, &leader_}) {
      if (!*kept || cost_of(result) < cost_of(**kept)) *kept = result;
    }
    return result;
  }

  const Job& job_;
  const Budgets& budgets_;
  std::vector<int64_t> sizes_ = micro_batch_sizes(job_);
  std::vector<RecomputePolicy> recomputations_;
  std::optional<Estimate> best_;
  std::optional<Estimate> leader_;  ///< The best with the placement that is being tried.
  NearMisses misses_;
  int attempts_ = 0;
};

}  // namespace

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
  for (Policy policy : all_placements(job, chosen, {Offload::kNone, Offload::kOptimizer, Offload::kAll})) {
    const bool is_of_use = job.on_gpu() || (chosen.offload == Offload::kDisk && policy.offload == Offload::kNone);
    if (policy.offload == chosen.offload ? policy.keep_gathered == chosen.keep_gathered : !is_of_use) continue;
    if (wave_lengths(job, policy).empty()) policy.wave_rounds = 1;
    estimates.push_back(estimate(job, policy));
  }
  if (job.on_gpu() && chosen.recompute.kind != Recompute::kNone) {
    Policy policy = chosen;
    policy.offload_activations = !chosen.offload_activations;
    estimates.push_back(estimate(job, policy));
  }
  return estimates;
}

Estimate choose_generation_plan(const Job& job, int64_t most_prompts, const Budgets& budgets) {
  NearMisses misses(job, budgets);
  for (const Offload offload : {Offload::kNone, Offload::kAll, Offload::kDisk}) {
    // Weights that fit stay on the device, unless the settings offload them.
    const bool is_open =
        offload == Offload::kNone ? !offloads_weights(job.settings.memory.offload) : allows_offload(job, offload);
    std::vector layouts{offload == Offload::kNone ? GenerationLayout::kWhole : GenerationLayout::kStreamed};
    if (offload == Offload::kNone && job.ranks > 1) layouts.push_back(GenerationLayout::kSplit);
    for (int64_t prompts = most_prompts; is_open && prompts > 0; prompts /= 2) {
      for (const GenerationLayout layout : layouts) {
        const Policy policy{.micro_batch_size = prompts, .offload = offload, .generation = layout};
        Estimate plan = using_spare_host(job, budgets, estimate_generation(job, policy), estimate_generation);
        if (fits(plan, budgets)) return plan;
        misses.add(plan);
      }
    }
  }
  misses.refuse();
}

}  // namespace ckpt
