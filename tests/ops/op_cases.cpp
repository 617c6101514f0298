#include "ops/op_cases.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "base/text.h"
#include "ops/activation.h"
#include "ops/attention.h"
#include "ops/cross_entropy.h"
#include "ops/dropout.h"
#include "ops/embedding.h"
#include "ops/linear.h"
#include "ops/norm.h"

namespace ckpt::testing {
namespace {

using ops::Activation;
constexpr auto kInput = Operand::kInput;
constexpr auto kWeight = Operand::kWeight;

/// `count` numbers below `limit`, with repeats.
at::Tensor scattered_ids(int64_t count, int64_t limit, c10::Device device) {
  return at::arange(count, at::kLong).square_().mul_(7).add_(limit - 1).remainder_(limit).to(device, at::kInt);
}

OpCase dropout_case(int64_t rows, int64_t width, bool residual) {
  OpCase op{concat("dropout ", rows, 'x', width, " residual ", residual), {{kInput, {rows, width}}}, [=](OpCall& call) {
              return ops::dropout_add(call.tape, call.inputs[0], residual ? call.inputs[1] : ops::Value{}, 0.3);
            }};
  if (residual) op.operands.push_back(op.operands[0]);
  return op;
}

OpCase activation_case(int64_t rows, int64_t width, Activation kind, bool gated, double rate) {
  return {concat("activation ", static_cast<int>(kind), ' ', rows, 'x', width, " gated ", gated, " dropout ", rate),
          {{kInput, {rows, gated ? 2 * width : width}, 2}},
          [=](OpCall& call) { return ops::activation(call.tape, call.inputs[0], kind, gated, rate); }};
}

/// With a branch, the stream is used again too, as in a transformer layer.
OpCase norm_case(int64_t rows, int64_t width, bool centred, bool branch) {
  OpCase op{concat("norm ", rows, 'x', width, " centred ", centred, " branch ", branch),
            {{kInput, {rows, width}}, {kWeight, {width}}},
            [=](OpCall& call) {
              const ops::NormedStream result =
                  ops::add_and_norm(call.tape, call.inputs[0], branch ? call.inputs[1] : ops::Value{}, 0.2,
                                    {call.weights[0], centred ? call.weights[1] : ops::Weight{}, 1e-5});
              return branch ? ops::dropout_add(call.tape, result.normed, result.stream, 0) : result.normed;
            }};
  if (branch) op.operands.push_back({kInput, {rows, width}});
  if (centred) op.operands.push_back({kWeight, {width}});
  return op;
}

OpCase biased_linear_case(int64_t rows, int64_t inputs, int64_t outputs) {
  return {
      concat("linear with bias ", rows, 'x', inputs, 'x', outputs),
      {{kInput, {rows, inputs}}, {kWeight, {inputs, outputs}}, {kWeight, {outputs}}},
      [](OpCall& call) { return ops::linear(call.tape, call.inputs[0], {{call.weights[0]}, call.weights[1], true}); }};
}

OpCase merged_linear_case() {
  return {"merged linear", {{kInput, {13, 24}}, {kWeight, {8, 24}}, {kWeight, {16, 24}}}, [](OpCall& call) {
            return ops::linear(call.tape, call.inputs[0], {call.weights});
          }};
}

OpCase embedding_case(int64_t tokens, int64_t width) {
  return {concat("embedding ", tokens, 'x', width), {{Operand::kTable, {37, width}}}, [=](OpCall& call) {
            return ops::embedding(call.tape, call.weights[0], scattered_ids(tokens, 37, call.device));
          }};
}

/// Every `stride`-th token has a label. The table has padding rows, and the last chunk of labels is short.
OpCase loss_case(int64_t tokens, int64_t stride, int64_t classes, int64_t table_rows) {
  return {concat("loss ", tokens, '/', stride, " classes ", classes),
          {{kInput, {tokens, 24}}, {Operand::kTable, {table_rows, 24}}},
          [=](OpCall& call) {
            const at::Tensor positions = at::arange(0, tokens, stride, at::TensorOptions(at::kInt).device(call.device));
            return ops::head_and_loss(call.tape, call.inputs[0], {call.weights[0], classes, 0.5, 8},
                                      {positions, scattered_ids(positions.size(0), classes, call.device)});
          }};
}

struct AttentionShape {
  std::vector<int32_t> query_lengths;
  std::vector<int32_t> key_lengths;  ///< Empty for self-attention.
  int64_t head_size;
  bool causal;
  int64_t flat_distance;  ///< 0 for no bias.
  double dropout_rate;
  bool portable = false;
};

ops::Sequences sequences_of(const std::vector<int32_t>& lengths, c10::Device device) {
  std::vector<int32_t> offsets(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  return {offsets, at::tensor(offsets, at::kInt).to(device), std::ranges::max(lengths)};
}

OpCase attention_case(const AttentionShape& shape) {
  constexpr int64_t kHeads = 3;
  const int64_t inner = kHeads * shape.head_size;
  const bool cross = !shape.key_lengths.empty();
  const auto total = [](const std::vector<int32_t>& lengths) { return std::reduce(lengths.begin(), lengths.end()); };
  OpCase op;
  op.name = concat("attention ", total(shape.query_lengths), " head ", shape.head_size, " cross ", cross, " causal ",
                   shape.causal, " bias ", shape.flat_distance, " dropout ", shape.dropout_rate, " portable ",
                   shape.portable);
  op.operands.push_back({kInput, {total(shape.query_lengths), cross ? inner : 3 * inner}});
  if (cross) op.operands.push_back({kInput, {total(shape.key_lengths), 2 * inner}});
  // A bucket for each distance, so that a sum along the wrong diagonal shows.
  if (shape.flat_distance > 0) op.operands.push_back({kWeight, {2 * shape.flat_distance + 1, kHeads}});

  op.run = [shape, cross, sides = std::make_shared<std::array<ops::Sequences, 2>>()](OpCall& call) {
    auto& [queries, keys] = *sides;
    queries = sequences_of(shape.query_lengths, call.device);
    keys = cross ? sequences_of(shape.key_lengths, call.device) : queries;
    ops::Value bias;
    if (const int64_t flat = shape.flat_distance; flat > 0) {
      const int64_t reach = ops::bias_reach(flat);
      const at::Tensor buckets = at::arange(-reach, reach + 1, at::kInt).clamp_(-flat, flat).add_(flat);
      bias = ops::bias_by_distance(call.tape, call.weights[0], buckets.to(call.device));
    }
    return ops::attention(
        call.tape, call.inputs[0], cross ? call.inputs[1] : ops::Value{}, bias,
        {&queries, &keys, kHeads, shape.causal, 1.5 / std::sqrt(shape.head_size), shape.dropout_rate, shape.portable});
  };
  return op;
}

}  // namespace

std::vector<OpCase> small_cases() {
  std::vector<OpCase> cases{merged_linear_case(),
                            loss_case(21, 1, 61, 64),
                            loss_case(37, 2, 45, 47),
                            attention_case({{1, 19, 7}, {}, 5, false, 6, 0.2}),
                            attention_case({{18, 3}, {}, 8, true, 4, 0}),
                            attention_case({{4, 17}, {21, 1}, 6, false, 0, 0.2})};
  for (const int64_t width : {13, 40}) {
    cases.push_back(biased_linear_case(11, 9, width));
    cases.push_back(embedding_case(53, width));
    for (const bool flag : {false, true}) {
      cases.push_back(dropout_case(7, width, flag));
      cases.push_back(norm_case(9, width, flag, false));
      cases.push_back(norm_case(9, width, flag, true));
      for (const Activation kind : {Activation::kRelu, Activation::kGeluTanh, Activation::kGelu, Activation::kSilu}) {
        cases.push_back(activation_case(7, width, kind, flag, 0.25));
      }
    }
  }
  return cases;
}

std::vector<OpCase> attention_kernel_cases() {
  const std::vector<int32_t> lengths{1, 333, 64, 129, 17};
  std::vector<OpCase> cases;
  for (const bool portable : {false, true}) {
    for (const int64_t head_size : {64, 128}) {
      cases.push_back(attention_case({lengths, {}, head_size, false, 128, 0.1, portable}));
      cases.push_back(attention_case({lengths, {}, head_size, true, 20, 0.5, portable}));
      cases.push_back(attention_case({lengths, {}, head_size, true, 0, 0, portable}));
      cases.push_back(attention_case({lengths, {200, 1, 65, 128, 63}, head_size, false, 0, 0.1, portable}));
    }
  }
  return cases;
}

std::vector<OpCase> large_cases() {
  return {dropout_case(301, 1032, true),
          activation_case(131, 2056, Activation::kGeluTanh, true, 0.1),
          activation_case(131, 2056, Activation::kRelu, false, 0),
          norm_case(901, 1600, true, true),
          norm_case(1601, 776, false, true),
          norm_case(271, 4104, true, false),
          norm_case(271, 8192, false, true),
          biased_linear_case(1001, 16, 1608),
          embedding_case(1003, 1032),
          loss_case(19, 1, 50257, 50304)};
}

}  // namespace ckpt::testing
