#include "engine/tiny_run.h"
#include "models/initial_weights.h"
#include "support/tensor_catch.h"

namespace ckpt::testing {
namespace {

std::vector<at::Tensor> weights_of(const TinyRun& run) {
  std::vector<at::Tensor> weights;
  for (const ops::Weight& weight : run.store().weights()) weights.push_back(weight.value.clone());
  return weights;
}

}  // namespace

TEST_CASE("under every policy, exactly the trainable parameters move, and to the same bits") {
  const auto [architecture, frozen] = GENERATE(table<const char*, std::vector<std::string>>({
      {kTinyT5, {}},
      {kTinyT5, {"shared.*"}},
      {kTinyT5, {"shared.*", "encoder.*"}},
      {kTinyT5, {"encoder.*", "decoder.*"}},
      {kTinyT5, {"*.k.weight", "*relative_attention_bias*", "*layer_norm*"}},
      {kTinyGpt2, {"*.wte.*", "*.wpe.*", "*.h.0.*"}},
      {kTinyGpt2, {"*.weight"}},
  }));
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16);
  std::vector<at::Tensor> expected;
  for (const Recompute recompute : {Recompute::kNone, Recompute::kSelective, Recompute::kBlock}) {
    TinyRun run(architecture, at::kCPU, type, recompute, frozen);
    const std::vector<at::Tensor> before = weights_of(run);
    run.step(1);
    run.step(2);
    const std::vector<at::Tensor> after = weights_of(run);
    if (expected.empty()) expected = after;
    for (ParameterId id = 0; id < after.size(); ++id) {
      CAPTURE(run.model().parameters[id].tensor.name, frozen);
      CHECK(after[id].equal(before[id]) != run.store().weights()[id].trainable());
      CHECK(after[id].equal(expected[id]));
    }
  }
}

TEST_CASE("a bf16 store gives back the exact fp32 masters, and takes 14 bytes a parameter") {
  const TinyRun run(kTinyT5, at::kCPU, at::kBFloat16, Recompute::kBlock, {});
  const Model& model = run.model();
  const FloatSource source = random_weights(model, 0);
  for (ParameterId id = 0; id < model.parameters.size(); ++id) {
    // From an odd offset, which also shows that random weights do not depend on how they are cut into pieces.
    std::vector<float> expected(model.parameters[id].tensor.elements() - 3);
    std::vector<float> stored(expected.size());
    source(id, 3, expected);
    run.store().read(id, StatePart::kWeights, 3, stored);
    CHECK(stored == expected);
  }

  const ParameterStore store(model, {at::kCPU, at::kBFloat16, trainable_parameters(model, {})});
  for (const ops::FlatState& state : store.flat_states()) {
    CHECK(state.values.nbytes() + state.remainders.nbytes() + state.gradients.nbytes() + state.first_moments.nbytes() +
              state.second_moments.nbytes() ==
          14 * static_cast<size_t>(state.values.numel()));
  }
}

}  // namespace ckpt::testing
