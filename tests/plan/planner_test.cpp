// The planner's search against trying every policy, on a rehearsed GPU.

#include "plan/planner.h"

#include <algorithm>
#include <regex>

#include "base/error.h"
#include "models/family.h"

#undef CHECK
#include "support/catch.h"

namespace ckpt {
namespace {

constexpr int64_t kPlenty = int64_t{1} << 40;
constexpr int64_t kBatch = 4;

const Model& model() {
  static const Model described = [] {
    ModelRequest request{{R"({"model_type": "llama", "vocab_size": 2048, "hidden_size": 1024, "num_hidden_layers": 5,
                              "num_attention_heads": 16, "intermediate_size": 4096})",
                          "the test"}};
    return describe_model(request);
  }();
  return described;
}

Job make_job() {
  Job job{&model(), std::vector(model().parameters.size(), true), {}};
  job.settings.train.device = DeviceChoice::kCuda;
  job.settings.train.precision = Precision::kBf16;
  job.settings.train.batch_size = kBatch;
  job.training = [](int64_t rows) {
    return RowSizes{{}, std::vector<int64_t>(rows, 2048), std::vector<int64_t>(rows, 2047)};
  };
  return job;
}

/// From the leanest on the device to the largest.
const std::vector<Estimate>& every_estimate() {
  static const std::vector<Estimate> all = [] {
    std::vector<RecomputePolicy> recomputations{{Recompute::kNone}, {Recompute::kSegments, 3}};
    for (int64_t kept = 0; kept < std::ssize(model().blocks); ++kept) {
      recomputations.insert(recomputations.end(), {{Recompute::kSelective, 0, kept}, {Recompute::kBlock, 0, kept}});
    }
    std::vector<Estimate> estimates;
    for (const Offload offload : {Offload::kNone, Offload::kOptimizer, Offload::kAll}) {
      for (const int64_t size : {4, 2, 1}) {
        for (const RecomputePolicy& recompute : recomputations) {
          for (const bool activations : {false, true}) {
            estimates.push_back(
                estimate(make_job(), {size, recompute, offload, offload != Offload::kAll, activations}));
          }
        }
      }
    }
    std::ranges::sort(estimates, {}, [](const Estimate& each) { return each.device.total(); });
    return estimates;
  }();
  return all;
}

bool offloads(const Estimate& estimate) {
  return estimate.host.state.total() + estimate.host.kept_activations > 0;
}

std::string refusal(const Job& job, const Budgets& budgets) {
  try {
    choose_plan(job, budgets);
  } catch (const MemoryError& error) {
    return error.what();
  }
  return "it fits";
}

TEST_CASE("at every budget, the plan fits, and nothing that fits is faster unless it offloads for little gain") {
  const std::vector<Estimate>& all = every_estimate();
  for (size_t index = 0; index < all.size(); index += 7) {
    const Budgets budgets{all[index].device.total(), kPlenty};
    const Estimate plan = choose_plan(make_job(), budgets);
    CAPTURE(budgets.device);
    CHECK(plan.device.total() <= budgets.device);
    for (const Estimate& other : all) {
      if (!fits(other, budgets)) continue;
      const bool only_it_offloads = offloads(other) && !offloads(plan);
      CHECK(plan.step_seconds <= other.step_seconds * (only_it_offloads ? 1.05 : 1));
    }
  }
}

TEST_CASE("with plenty of memory, a batch is one micro-batch and nothing is recomputed or offloaded") {
  const Estimate plan = choose_plan(make_job(), {kPlenty, kPlenty});
  CHECK(plan.policy.micro_batch_size == kBatch);
  CHECK(plan.policy.recompute.kind == Recompute::kNone);
  CHECK(plan.policy.offload == Offload::kNone);
  CHECK(plan.host.snapshot == plan.snapshot_bytes);
  CHECK(choose_plan(make_job(), {kPlenty, plan.snapshot_bytes - 1}).host.snapshot == 0);
}

TEST_CASE("the search keeps to what the settings fix") {
  Job job = make_job();
  job.settings.train.micro_batch_size = 2;
  job.settings.memory.recompute = {Recompute::kSegments, 2};
  job.settings.memory.offload = Offload::kOptimizer;
  const Policy policy = choose_plan(job, {kPlenty, kPlenty}).policy;
  CHECK(policy.micro_batch_size == 2);
  CHECK(policy.recompute.kind == Recompute::kSegments);
  CHECK(policy.recompute.segments == 2);
  CHECK(policy.offload == Offload::kOptimizer);
  CHECK_THAT(refusal(job, {every_estimate().front().device.total(), kPlenty}),
             Catch::Contains("\"auto\" for the memory keys"));
}

TEST_CASE("a refusal names the smallest budget that does fit, with host memory for offload and without") {
  const int64_t host = GENERATE(kPlenty, int64_t{0});
  const std::string message = refusal(make_job(), {1, host});
  std::smatch named;
  REQUIRE(std::regex_search(message, named, std::regex("memory.budget=([0-9]+)MiB")));
  const int64_t budget = std::stoll(named[1]) << 20;
  CHECK((choose_plan(make_job(), {budget, host}).policy.offload == Offload::kNone) == (host == 0));
  for (const Estimate& other : every_estimate()) CHECK_FALSE(fits(other, {budget - (1 << 20), host}));
}

TEST_CASE(
    "eight micro-batches under full offload copy under a quarter of the weights and gradients that they would apart") {
  Job job = make_job();
  job.settings.train.batch_size = 8;
  job.settings.train.micro_batch_size = 1;
  job.settings.memory.offload = Offload::kAll;
  const Estimate plan = choose_plan(job, {kPlenty, kPlenty});
  REQUIRE(plan.policy.wave_rounds == 8);
  Policy apart = plan.policy;
  apart.wave_rounds = 1;
  // The optimizer's state goes up and down once a step either way.
  const double of_optimizer = 2 * static_cast<double>(plan.host.state.optimizer);
  CHECK(4 * (plan.copied_bytes - of_optimizer) <= estimate(job, apart).copied_bytes - of_optimizer);
}

TEST_CASE("the disk takes only what fits nowhere else, unless it is asked for") {
  const Estimate& leanest = every_estimate().front();
  const int64_t device = leanest.device.total();
  const int64_t host = leanest.host.total();
  CHECK(choose_plan(make_job(), {device, host, false, kPlenty}).disk.total() == 0);

  const Estimate spilled = choose_plan(make_job(), {device, host / 2, false, kPlenty});
  CHECK(spilled.policy.offload == Offload::kDisk);
  CHECK(spilled.host.total() <= host / 2);
  CHECK(spilled.host.state.weights == leanest.host.state.weights);
  CHECK(spilled.host.state.total() + spilled.disk.total() == leanest.host.state.total());
  CHECK(spilled.disk_written_bytes >= static_cast<double>(spilled.disk.total()));

  Job job = make_job();
  job.settings.memory.offload = Offload::kDisk;
  CHECK(choose_plan(job, {kPlenty, kPlenty, false, kPlenty}).host.total() == 0);
  CHECK_THAT(refusal(job, {kPlenty, kPlenty, false, 1}), Catch::Contains("memory.offload_dir"));
}

}  // namespace
}  // namespace ckpt
