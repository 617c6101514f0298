#include "engine/float_pieces.h"
#include "engine/tiny_run.h"
#include "models/family.h"
#include "models/initial_weights.h"
#include "optim/optimizer.h"
#include "support/tensor_catch.h"

namespace ckpt::testing {
namespace {

std::span<float> floats_of(const at::Tensor& tensor) {
  return {tensor.data_ptr<float>(), static_cast<size_t>(tensor.numel())};
}

std::vector<at::Tensor> weights_of(const TinyRun& run) {
  std::vector<at::Tensor> weights;
  for (const Parameter& parameter : run.model().parameters) {
    const at::Tensor values = at::empty(parameter.tensor.shape);
    run.store().read(run.store().shards(), weights.size(), StatePart::weights(), 0, floats_of(values));
    weights.push_back(values);
  }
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
      {kTinyQwen3, {"*embed*", "*.0.*proj*", "*.0.input*", "*.0.*k_norm*"}},
  }));
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16);
  const int64_t tile_tokens = GENERATE(0, 3);
  std::vector<at::Tensor> expected;
  using enum Recompute;
  for (const Policy& policy :
       std::vector<Policy>{{1, {kNone}},
                           {1, {kSelective}},
                           {1, {kBlock}},
                           {1, {kBlock, 0, 2}},
                           {1, {kSegments, 1}},
                           {1, {kSegments, 2}, Offload::kAll, false, true, 2},
                           {1, {kNone}, Offload::kAll},
                           {1, {kSelective, 0, 1}, Offload::kAll, false, true},
                           {1, {kBlock}, Offload::kNone, true, true, 3},
                           {1, {kBlock}, Offload::kDisk, false, false, 2, /*host_state_bytes=*/200'000},
                           {1, {kBlock}, Offload::kOptimizer}}) {
    TinyRun run(architecture, at::kCPU, type, policy, frozen, tile_tokens);
    const std::vector<at::Tensor> before = weights_of(run);
    run.step(1);
    run.step(2);
    const std::vector<at::Tensor> after = weights_of(run);
    if (expected.empty()) expected = after;
    for (ParameterId id = 0; id < after.size(); ++id) {
      CAPTURE(run.model().parameters[id].tensor.name, frozen, tile_tokens);
      CHECK(after[id].equal(before[id]) != run.store().weights()[id].trainable());
      CHECK(after[id].equal(expected[id]));
    }
  }
}

TEST_CASE("a single tile has the bits of no tiles, dropout included") {
  const char* architecture = GENERATE(kTinyT5, kTinyGpt2, kTinyQwen35, kTinyGemma4);
  TinyRun plain(architecture, at::kCPU, at::kFloat, {}, {});
  TinyRun tiled(architecture, at::kCPU, at::kFloat, {1, {Recompute::kBlock}}, {}, /*tile_tokens=*/8);
  CHECK(tiled.step(1).equal(plain.step(1)));
}

TEST_CASE("a bf16 store gives back the exact fp32 masters, and takes 14 bytes a parameter") {
  const TinyRun run(kTinyT5, at::kCPU, at::kBFloat16, {}, {});
  const Model& model = run.model();
  const FloatSource source = random_weights(model, 0);
  for (ParameterId id = 0; id < model.parameters.size(); ++id) {
    // From an odd offset, which also shows that random weights do not depend on how they are cut into pieces.
    std::vector<float> expected(model.parameters[id].tensor.elements() - 3);
    std::vector<float> stored(expected.size());
    source(id, 3, expected);
    run.store().read(run.store().shards(), id, StatePart::weights(), 3, stored);
    CHECK(stored == expected);
  }

  Activity activity;
  Collectives alone({}, nullptr, at::kCPU, activity);
  const ParameterStore store(model, alone,
                             {at::kBFloat16, trainable_parameters(model, {}), {}, make_optimizer({})->state()});
  for (Shard shard : store.shards()) {
    int64_t bytes = shard.gradients.bytes();
    for (const StateBuffer* buffer : shard.updated_buffers()) bytes += buffer->bytes();
    CHECK(bytes == 14 * shard.elements());
  }
}

TEST_CASE("a matrix that is quantised the other way round is read transposed, in pieces cut anywhere") {
  ModelRequest request{{kTinyGpt2, "the test"}};
  request.quantizes = true;
  const Model model = describe_model(request);
  const auto matrix = std::ranges::find(model.parameters, Quantized::kTransposed, &Parameter::quantized);
  REQUIRE(matrix != model.parameters.end());
  const ParameterId id = matrix - model.parameters.begin();
  const at::Tensor stored = at::empty(matrix->tensor.shape);
  random_weights(model, 0)(id, 0, floats_of(stored));
  const at::Tensor held = at::empty({stored.numel()});
  const FloatSource source = in_held_order(model, random_weights(model, 0));
  for (const at::Tensor& piece : held.split(1001)) source(id, piece.storage_offset(), floats_of(piece));
  CHECK(held.equal(stored.t().flatten()));
}

TEST_CASE("a master splits exactly into its nearest bf16 and a remainder") {
  // Every low half, so every tie and carry, under both signs.
  const at::Tensor positive = at::arange(0x3f7f0000, 0x3f810000, at::kInt).view(at::kFloat);
  const at::Tensor masters = at::cat({positive, -positive, at::tensor({0.0F, -0.0F, 1e-40F})});
  const at::Tensor values = at::empty_like(masters, at::kBFloat16);
  const at::Tensor remainders = at::empty_like(masters, at::kShort);
  const at::Tensor joined = at::empty_like(masters);
  store_floats(floats_of(masters), StateBuffer(values), StateBuffer(remainders));
  load_floats(StateBuffer(values), StateBuffer(remainders), floats_of(joined));
  CHECK(joined.view(at::kInt).equal(masters.view(at::kInt)));
  CHECK((values - masters).abs().equal((masters.to(at::kBFloat16) - masters).abs()));
}

}  // namespace ckpt::testing
