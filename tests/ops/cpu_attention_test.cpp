#include <ATen/Parallel.h>

#include "device/rehearsal.h"
#include "ops/op_cases.h"
#include "support/tensor_catch.h"

namespace ckpt::testing {
namespace {

/// Around the edges of a product's 16 columns, a tile's 64 positions and a chunk's 256.
const std::vector<int32_t> kLengths{1, 15, 16, 17, 63, 64, 65, 255, 256, 257, 530};

/// Each feature alone and some together, on those lengths of queries.
std::vector<AttentionShape> shapes_of(const std::vector<int32_t>& lengths) {
  const std::vector<int32_t> others(lengths.rbegin(), lengths.rend());
  std::vector<AttentionShape> shapes{
      {.query_lengths = lengths, .head_size = 16},
      {.query_lengths = lengths, .head_size = 64, .causal = true, .key_heads = 2},
      {.query_lengths = lengths, .head_size = 7, .flat_distance = 128, .dropout_rate = 0.1},
      {.query_lengths = lengths, .head_size = 1, .causal = true, .flat_distance = 3, .key_heads = 3},
      {.query_lengths = lengths, .head_size = 20, .causal = true, .key_heads = 1, .soft_cap = 50},
      {.query_lengths = lengths, .head_size = 9, .dropout_rate = 0.5, .window = {70, 3}, .soft_cap = 1.5},
      {.query_lengths = lengths, .key_lengths = others, .head_size = 24, .dropout_rate = 0.1, .key_heads = 3},
      {.query_lengths = lengths,
       .key_lengths = others,
       .head_size = 8,
       .causal = true,
       .dropout_rate = 0.1,
       .key_heads = 2,
       .window = {.before = 9},
       .merged = true}};
  for (const int reach : {1, 64, 65, 256, 257}) {
    shapes.push_back({.query_lengths = lengths, .head_size = 4, .key_heads = 2, .window = {reach, reach}});
  }
  return shapes;
}

OpResult run_on_threads(const OpCase& op, const std::vector<at::Tensor>& operands, int threads) {
  const int usual = at::get_num_threads();
  at::set_num_threads(threads);
  OpResult result = run_case(op, operands, at::kCPU, at::kFloat);
  at::set_num_threads(usual);
  return result;
}

/// The peak of a forward and backward pass over one causal sequence, as the memory plan finds it.
int64_t rehearsed_bytes(int32_t length) {
  Rehearsal rehearsal(at::kCPU);
  const ops::Sequences sequences = sequences_of({length}, at::kCPU);
  ops::Tape tape(ops::Pass::kRecord, {});
  const at::Tensor projected = at::empty({length, 3 * 4 * 16}, at::Device(Rehearsal::kDevice));
  const ops::Value out =
      ops::attention(tape, tape.make_value(projected, true), {}, {}, {&sequences, &sequences}, {4, 4, true, 1, 0.1});
  tape.add_gradient(out.node, at::empty_like(out.data));
  tape.backward();
  return rehearsal.tensor_bytes().peak;
}

}  // namespace

TEST_CASE("the CPU's attention matches the float64 twin at the edges of its tiles") {
  for (const AttentionShape& shape : shapes_of(kLengths)) {
    check_against_twin(attention_case(shape), at::kCPU, at::kFloat, 1e-5);
  }
}

TEST_CASE("the CPU's attention matches the float64 twin with wide heads") {
  for (const int64_t head_size : {128, 200, 512}) {
    check_against_twin(attention_case({{70, 3}, {}, head_size, true, 0, 0.1, false, 2}), at::kCPU, at::kFloat, 1e-5);
  }
}

TEST_CASE("the CPU's attention matches the float64 twin with scores far beyond the range of exp") {
  OpCase op = attention_case({.query_lengths = {300}, .head_size = 16, .window = {100, 100}});
  op.operands[0].deviation = 8;  // Scores have a deviation of 96.
  check_against_twin(op, at::kCPU, at::kFloat, 1e-4);
}

TEST_CASE("the CPU's attention gives the same bits on any number of threads") {
  for (const AttentionShape& shape : shapes_of({600, 5, 257})) {
    // ATen joins the halves of merged attention, and where its threads split the work can change a last bit.
    if (shape.merged) continue;
    const OpCase op = attention_case(shape);
    INFO(op.name);
    const std::vector<at::Tensor> operands = draw_operands(op);
    const OpResult alone = run_on_threads(op, operands, 1);
    const OpResult shared = run_on_threads(op, operands, 5);
    CHECK(shared.out.equal(alone.out));
    for (size_t operand = 0; operand < operands.size(); ++operand) {
      CHECK(shared.gradients[operand].equal(alone.gradients[operand]));
    }
  }
}

TEST_CASE("a sequence's attention on the CPU does not depend on its neighbours") {
  constexpr int32_t kLength = 531;
  const ops::AttentionSpec spec{4, 2, /*causal=*/false, 0.3, 0.2};
  const at::Tensor own = draw({kLength, 8 * 5}, 1, 1).to(at::kFloat);
  const at::Tensor own_gradient = draw({kLength, 4 * 5}, 1, 2).to(at::kFloat);
  // The sequence is always the second, since dropout masks go by its number. Any use of its neighbours spreads NaN.
  const auto between = [&](int32_t before, int32_t after) {
    const auto packed = [&](const at::Tensor& rows) { return at::constant_pad_nd(rows, {0, 0, before, after}, NAN); };
    const ops::Sequences sequences = sequences_of({before, kLength, after}, at::kCPU);
    ops::Tape tape(ops::Pass::kRecord, {1, 2});
    const ops::Value projected = tape.make_value(packed(own), true);
    const ops::Value out = ops::attention(tape, projected, {}, {}, {&sequences, &sequences}, spec);
    tape.add_gradient(out.node, packed(own_gradient));
    tape.backward();
    return at::cat({out.data, tape.take_gradient(projected.node)}, 1).narrow(0, before, kLength);
  };
  CHECK(between(1, 1).equal(between(803, 37)));
}

TEST_CASE("a NaN in a query reaches that query's attention on the CPU, and no other") {
  const OpCase op = attention_case({.query_lengths = {70}, .head_size = 8, .causal = true});
  const std::vector<at::Tensor> operands = draw_operands(op);
  operands[0][66][3] = NAN;
  const at::Tensor is_nan = run_case(op, operands, at::kCPU, at::kFloat).out.isnan();
  CHECK(is_nan[66].narrow(0, 0, 8).all().item<bool>());
  CHECK(is_nan.sum().item<int64_t>() == 8);
}

TEST_CASE("the CPU's attention holds only its operands, their gradients and two numbers a query and head") {
  constexpr int64_t kFloatsPerToken = 2 * (3 * 4 * 16 + 4 * 16) + 2 * 4;
  for (const int32_t length : {100, 100000}) CHECK(rehearsed_bytes(length) == length * kFloatsPerToken * 4);
}

}  // namespace ckpt::testing
