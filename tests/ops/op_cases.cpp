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
#include "ops/rotary.h"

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
  return {concat("linear with bias ", rows, 'x', inputs, 'x', outputs),
          {{kInput, {rows, inputs}}, {kWeight, {inputs, outputs}}, {kWeight, {outputs}}},
          [](OpCall& call) {
            return ops::linear(call.tape, call.inputs[0], {{call.weights[0]}, {call.weights[1]}, true});
          }};
}

OpCase merged_linear_case() {
  return {"merged linear", {{kInput, {13, 24}}, {kWeight, {8, 24}}, {kWeight, {16, 24}}}, [](OpCall& call) {
            return ops::linear(call.tape, call.inputs[0], {call.weights});
          }};
}

/// Two biased matrices, each with an adapter, of which one has dropout.
OpCase adapted_linear_case(int64_t inputs) {
  return {concat("adapted linear ", inputs),
          {{kInput, {13, inputs}},
           {kWeight, {8, inputs}},
           {kWeight, {16, inputs}},
           {kWeight, {8}},
           {kWeight, {16}},
           {kWeight, {3, inputs}},
           {kWeight, {8, 3}},
           {kWeight, {3, inputs}},
           {kWeight, {16, 3}}},
          [](OpCall& call) {
            const std::vector<ops::Weight>& all = call.weights;
            const ops::LowRank first{all[4], all[5], 0, 0.5, call.tape.dropout(0)};
            const ops::LowRank second{all[6], all[7], 8, 2, call.tape.dropout(0.3)};
            return ops::linear(call.tape, call.inputs[0], {{all[0], all[1]}, {all[2], all[3]}, false, {first, second}});
          }};
}

/// Three query heads and a key head turn, and a value head does not.
OpCase rotary_case(int64_t tokens, int64_t head_size) {
  return {concat("rotary ", tokens, 'x', head_size), {{kInput, {tokens, 5 * head_size}}}, [=](OpCall& call) {
            const at::Tensor turns =
                ops::rotary_turns(scattered_ids(tokens, 3000, call.device),
                                  at::logspace(0, -3, head_size / 2, 10, at::kFloat).to(call.device), 1.1);
            return ops::rotate(call.tape, call.inputs[0], turns, 4 * head_size);
          }};
}

OpCase head_norm_case(int64_t head_size) {
  return {concat("head norms ", head_size),
          {{kInput, {7, 8 * head_size}}, {kWeight, {head_size}}, {kWeight, {head_size}}},
          [=](OpCall& call) {
            return ops::norm_heads(call.tape, call.inputs[0], 4 * head_size, {call.weights[0], {}, 1e-5},
                                   {call.weights[1], {}, 1e-5});
          }};
}

OpCase embedding_case(int64_t tokens, int64_t width) {
  return {concat("embedding ", tokens, 'x', width), {{Operand::kTable, {37, width}}}, [=](OpCall& call) {
            return ops::embedding(call.tape, call.weights[0], scattered_ids(tokens, 37, call.device));
          }};
}

/// Every `stride`-th token has a label. The table has padding rows, and the last chunk of labels is short.
OpCase loss_case(int64_t tokens, int64_t stride, int64_t classes, int64_t table_rows, double smoothing) {
  return {concat("loss ", tokens, '/', stride, " classes ", classes, " smoothing ", smoothing),
          {{kInput, {tokens, 24}}, {Operand::kTable, {table_rows, 24}}, {kWeight, {classes}}},
          [=](OpCall& call) {
            const at::Tensor positions = at::arange(0, tokens, stride, at::TensorOptions(at::kInt).device(call.device));
            return ops::head_and_loss(
                call.tape, call.inputs[0], {call.weights[0], classes, 0.5, call.weights[1], 8},
                {positions, scattered_ids(positions.size(0), classes, call.device), 1, smoothing});
          }};
}

constexpr int64_t kHeads = 6;

struct AttentionShape {
  std::vector<int32_t> query_lengths;
  std::vector<int32_t> key_lengths;  ///< Empty for self-attention.
  int64_t head_size;
  bool causal;
  int64_t flat_distance;  ///< 0 for no bias.
  double dropout_rate;
  bool portable = false;
  int64_t key_heads = kHeads;
};

ops::Sequences sequences_of(const std::vector<int32_t>& lengths, c10::Device device) {
  std::vector<int32_t> offsets(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  return {offsets, at::tensor(offsets, at::kInt).to(device), std::ranges::max(lengths)};
}

OpCase attention_case(const AttentionShape& shape) {
  const int64_t inner = kHeads * shape.head_size;
  const int64_t keys_and_values = 2 * shape.key_heads * shape.head_size;
  const bool cross = !shape.key_lengths.empty();
  const auto total = [](const std::vector<int32_t>& lengths) { return std::reduce(lengths.begin(), lengths.end()); };
  OpCase op;
  op.name = concat("attention ", total(shape.query_lengths), " head ", shape.head_size, " cross ", cross, " causal ",
                   shape.causal, " bias ", shape.flat_distance, " dropout ", shape.dropout_rate, " portable ",
                   shape.portable, " key heads ", shape.key_heads);
  op.operands.push_back({kInput, {total(shape.query_lengths), cross ? inner : inner + keys_and_values}});
  if (cross) op.operands.push_back({kInput, {total(shape.key_lengths), keys_and_values}});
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
    return ops::attention(call.tape, call.inputs[0], cross ? call.inputs[1] : ops::Value{}, bias,
                          {&queries, &keys, kHeads, shape.key_heads, shape.causal, 1.5 / std::sqrt(shape.head_size),
                           shape.dropout_rate, shape.portable});
  };
  return op;
}

}  // namespace

std::vector<OpCase> small_cases() {
  std::vector<OpCase> cases{merged_linear_case(),
                            loss_case(21, 1, 61, 64, 0.2),
                            loss_case(37, 2, 45, 47, 0.1),
                            rotary_case(9, 6),
                            rotary_case(11, 16),
                            attention_case({{18, 3}, {}, 8, true, 0, 0.2, false, 2}),
                            attention_case({{1, 19, 7}, {}, 5, false, 6, 0.2}),
                            attention_case({{18, 3}, {}, 8, true, 4, 0}),
                            attention_case({{4, 17}, {21, 1}, 6, false, 0, 0.2})};
  for (const int64_t width : {13, 40}) {
    cases.push_back(biased_linear_case(11, 9, width));
    cases.push_back(adapted_linear_case(width));
    cases.push_back(head_norm_case(width));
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
      cases.push_back(attention_case({lengths, {}, head_size, true, 0, 0.1, portable, 2}));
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
          biased_linear_case(67, 264, 259),
          embedding_case(1003, 1032),
          rotary_case(301, 128),
          loss_case(19, 1, 50257, 50304, 0),
          loss_case(19, 1, 50257, 50304, 0.1)};
}

}  // namespace ckpt::testing
