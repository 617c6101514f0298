// Blocks that use their weights in ways that no shipped family does.

#include "engine/executor.h"
#include "engine/parameter_store.h"
#include "models/layers.h"
#include "support/tensor_catch.h"

namespace ckpt::testing {
namespace {

constexpr int64_t kWidth = 8;

// Block 0 owns the first parameter and block 1 the others.
enum Parameters : uint8_t { kTable, kMatrix, kBias, kGain, kSpare, kCount };

using Forward = std::function<ops::Value(const BlockCall&)>;

const Linear kLinear{{kMatrix}, {kBias}, false, {}};
const Normalization kNorm{kGain, std::nullopt, 1e-6};

at::Tensor value_of(ParameterId id) {
  at::manual_seed(id);
  return id == kBias || id == kGain ? at::randn({kWidth}) : at::randn({kWidth, kWidth}) / 2;
}

/// The gradients of half the squared output of block 1, whose input is the table. The flat buffers start as NaN, so
/// that a gradient which is not written shows.
std::vector<at::Tensor> gradients_of(const Forward& forward, Recompute recompute) {
  Model model;
  for (ParameterId id = 0; id < kCount; ++id) {
    model.parameters.push_back({{"p" + std::to_string(id), value_of(id).sizes().vec()},
                                id == kTable ? Role::kTable : Role::kMatrix,
                                {},
                                {},
                                id == kTable ? 0U : 1U});
  }
  const auto embed = [](const BlockCall& call) { return Embedding{kTable}(call, at::arange(kWidth, at::kInt)); };
  model.blocks = {{{}, embed}, {{0}, forward}, {{1}, [](const BlockCall& call) { return call.stream(); }}};

  Activity activity;
  Collectives alone({}, nullptr, at::kCPU, activity);
  ParameterStore store(model, alone, {at::kFloat, std::vector(kCount, true)});
  for (ParameterId id = 0; id < kCount; ++id) {
    store.weights()[id].value.narrow(0, 0, kWidth).copy_(value_of(id));
    store.weights()[id].gradient.fill_(NAN);
  }
  const Readout half_square = [](const BlockCall& call, const ops::Value& hidden) {
    return call.tape.record(
        hidden.data.square().sum() / 2, bool{hidden.node},
        [hidden](ops::Tape& tape, const at::Tensor&) { tape.add_gradient(hidden.node, hidden.data); });
  };
  store.begin_wave({Round()});
  Executor(model, store, {recompute}).train(std::vector<RoundInput>{{DeviceBatch(), half_square}});
  std::vector<at::Tensor> gradients;
  for (const ops::Weight& weight : store.weights()) gradients.push_back(weight.gradient.narrow(0, 0, kWidth).clone());
  return gradients;
}

/// Holds `forward` against autograd's gradients of `plain`, which takes the parameters' values.
void check_gradients(const Forward& forward, const std::function<at::Tensor(const std::vector<at::Tensor>&)>& plain) {
  std::vector<at::Tensor> values(kCount);
  for (ParameterId id = 0; id < kCount; ++id) values[id] = value_of(id).requires_grad_();
  (plain(values).square().sum() / 2).backward();
  for (const Recompute recompute : {Recompute::kNone, Recompute::kSelective, Recompute::kBlock}) {
    const std::vector<at::Tensor> gradients = gradients_of(forward, recompute);
    for (ParameterId id = 0; id < kCount; ++id) {
      CAPTURE(id, recompute);
      const at::Tensor expected = values[id].grad().defined() ? values[id].grad() : at::zeros_like(values[id]);
      CHECK(at::allclose(gradients[id], expected, 1e-4, 1e-4));
    }
  }
}

TEST_CASE("weights that a block uses twice get both gradients, and one that it does not use gets zeros") {
  check_gradients(
      [](const BlockCall& call) {
        const auto once = [&](const ops::Value& input) { return kLinear(call, kNorm(call, input).normed); };
        return once(once(call.stream()));
      },
      [](const std::vector<at::Tensor>& values) {
        const auto once = [&](const at::Tensor& input) {
          return at::linear(at::rms_norm(input, {kWidth}, values[kGain], 1e-6), values[kMatrix], values[kBias]);
        };
        return once(once(values[kTable]));
      });
}

TEST_CASE("a result that a block computes and drops teaches nothing, and the rest of the block still learns") {
  check_gradients(
      [](const BlockCall& call) {
        const ops::NormedStream sum = kNorm(call, call.stream(), kLinear(call, call.stream()));
        Linear{{kSpare}, {}, false, {}}(call, sum.normed);
        return sum.stream;
      },
      [](const std::vector<at::Tensor>& values) {
        return values[kTable] + at::linear(values[kTable], values[kMatrix], values[kBias]);
      });
}

TEST_CASE("a block that ignores its input leaves the blocks before it with gradients of zero") {
  check_gradients([](const BlockCall& call) { return kLinear(call, {at::eye(kWidth), {}}); },
                  [](const std::vector<at::Tensor>& values) { return values[kMatrix].t() + values[kBias]; });
}

TEST_CASE("a block is refused the weights and outputs that it has not declared") {
  const Forward of_other_block = [](const BlockCall& call) { return ops::Value{call.weight(kTable).value, {}}; };
  CHECK_THROWS_WITH(gradients_of(of_other_block, Recompute::kNone),
                    Catch::Contains("block 1 uses p0, which it neither"));
  const Forward of_later_block = [](const BlockCall& call) { return call.output_of(2); };
  CHECK_THROWS_WITH(gradients_of(of_later_block, Recompute::kNone), Catch::Contains("not among its inputs"));
}

}  // namespace
}  // namespace ckpt::testing
