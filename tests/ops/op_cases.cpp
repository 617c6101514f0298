#include "ops/op_cases.h"

#include <ATen/ATen.h>

#include <numeric>

#include "base/text.h"
#include "ops/causal_convolution.h"
#include "ops/columns.h"
#include "ops/delta_rule/delta_rule.h"
#include "ops/kernels/attention.h"
#include "ops/linear.h"
#include "ops/norm.h"

namespace ckpt::testing {
namespace {

using ops::Activation;
constexpr auto kInput = Operand::kInput;
constexpr auto kWeight = Operand::kWeight;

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

/// Adapters without dropout share their products. With `covered`, each matrix has one.
OpCase stacked_adapters_case(bool covered) {
  OpCase op{concat("stacked adapters, covered ", covered),
            {{kInput, {13, 40}},
             {kWeight, {8, 40}},
             {kWeight, {16, 40}},
             {kWeight, {3, 40}},
             {kWeight, {8, 3}},
             {kWeight, {5, 40}},
             {kWeight, {16, 5}}},
            [covered](OpCall& call) {
              const std::vector<ops::Weight>& all = call.weights;
              ops::Projection projection{
                  {all[0], all[1]}, {}, false, {{all[2], all[3], 0, 0.75, {}}, {all[4], all[5], 8, 0.75, {}}}};
              if (!covered) projection.matrices.push_back(all[6]);
              return ops::linear(call.tape, call.inputs[0], projection);
            }};
  if (!covered) op.operands.push_back({kWeight, {8, 40}});
  return op;
}

/// Two merged matrices with an adapter on the second.
OpCase adapted_fp8_case() {
  return {"adapted fp8 linear",
          {{kInput, {21, 32}}, {kWeight, {16, 32}}, {kWeight, {48, 32}}, {kWeight, {3, 32}}, {kWeight, {48, 3}}},
          [](OpCall& call) {
            const std::vector<ops::Weight>& all = call.weights;
            call.tape.use_fp8();
            return ops::linear(call.tape, call.inputs[0],
                               {{all[0], all[1]}, {}, false, {{all[2], all[3], 16, 0.5, {}}}});
          }};
}

/// Of three parts, one has its heads normalised, one is cut short, and one goes unused.
OpCase head_norm_case(int64_t head_size) {
  return {concat("head norms ", head_size), {{kInput, {7, 8 * head_size}}, {kWeight, {head_size}}}, [=](OpCall& call) {
            const std::vector<ops::Value> parts =
                ops::split_columns(call.tape, call.inputs[0], {4 * head_size, 3 * head_size, head_size});
            return ops::join_columns(call.tape, {ops::take_columns(call.tape, parts[1], 5, head_size),
                                                 ops::norm_heads(call.tape, parts[0], {call.weights[0], {}, 1e-5})});
          }};
}

OpCase convolution_case() {
  return {"causal convolution", {{kInput, {10, 13}}, {kWeight, {13, 1, 4}}}, [](OpCall& call) {
            const at::Tensor positions = at::tensor({0, 1, 0, 0, 1, 2, 3, 4, 5, 0}, at::kInt).to(call.device);
            return ops::causal_convolution(call.tape, call.inputs[0], positions, call.weights[0]);
          }};
}

}  // namespace

OpCase delta_rule_case(const std::vector<int32_t>& lengths, int64_t value_heads) {
  constexpr int64_t kKeyHeads = 2;
  constexpr int64_t kKeySize = 7;
  constexpr int64_t kValueSize = 5;
  const int64_t tokens = std::reduce(lengths.begin(), lengths.end());
  // The wide deviation of the rates gives heads that forget at once, and heads that remember over many chunks.
  return {concat("delta rule ", tokens, " heads ", value_heads),
          {{kInput, {tokens, 2 * kKeyHeads * kKeySize + value_heads * kValueSize}},
           {kInput, {tokens, 2 * value_heads}},
           {kWeight, {value_heads}, 2},
           {kWeight, {value_heads}, 2}},
          [=, sequences = std::make_shared<ops::Sequences>()](OpCall& call) {
            *sequences = sequences_of(lengths, call.device);
            return ops::delta_rule(call.tape, call.inputs[0], call.inputs[1], *sequences,
                                   {kKeyHeads, value_heads, kKeySize, kValueSize, call.weights[0], call.weights[1]});
          }};
}

std::vector<OpCase> small_cases() {
  std::vector<OpCase> cases{merged_linear_case(),
                            stacked_adapters_case(true),
                            stacked_adapters_case(false),
                            loss_case(21, 1, 61, 64, 0.2),
                            loss_case(37, 2, 45, 47, 0.1),
                            loss_case(21, 1, 61, 64, 0.2, 2),
                            rotary_case(9, 6, 6),
                            rotary_case(11, 16, 16),
                            rotary_case(9, 10, 4),
                            rotary_case(11, 48, 16),
                            convolution_case(),
                            delta_rule_case({3, 150, 64, 1, 70}, 20),
                            attention_case({{300, 3}, {}, 5, false, 9, 0.2, false, 6, {21, 4}}),
                            attention_case({{290, 3}, {}, 8, true, 0, 0.2, false, 2, {.before = 6}, 1.5}),
                            attention_case({{4, 17}, {21, 1}, 6, true, 0, 0.2, false, 3, {.before = 2}, 1.5, true}),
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
      cases.push_back(norm_case(9, width, false, flag, true));
      for (const Activation kind :
           {Activation::kRelu, Activation::kGeluTanh, Activation::kGelu, Activation::kSilu, Activation::kSigmoid}) {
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

std::vector<OpCase> general_attention_cases() {
  const std::vector<int32_t> lengths{1, 203, 64, 17};
  std::vector<OpCase> cases;
  for (const bool portable : {false, true}) {
    for (const auto& [padded, whole] : {std::pair{32, 64}, {88, 128}, {200, 256}}) {
      const std::vector<AttentionShape> shapes{
          {.query_lengths = lengths,
           .head_size = whole,
           .causal = true,
           .dropout_rate = 0.1,
           .key_heads = 2,
           .window = {.before = 60},
           .soft_cap = 2},
          {.query_lengths = lengths, .head_size = padded, .key_heads = 3, .window = {5, 66}},
          {.query_lengths = {5, 70},
           .key_lengths = {129, 1},
           .head_size = padded,
           .dropout_rate = 0.1,
           .key_heads = 1,
           .soft_cap = 50},
          {.query_lengths = {130, 3},
           .key_lengths = {9, 65},
           .head_size = whole,
           .causal = true,
           .dropout_rate = 0.1,
           .key_heads = 2,
           .window = {.before = 9},
           .merged = true}};
      for (AttentionShape shape : shapes) {
        shape.portable = portable;
        cases.push_back(attention_case(shape));
      }
    }
  }
  return cases;
}

std::vector<OpCase> longest_bias_cases() {
  constexpr int64_t kFarthest = kernels::kLongestBiasReach - kernels::kBiasMargin;
  std::vector<OpCase> cases;
  for (const bool portable : {false, true}) {
    for (const int64_t head_size : {64, 128}) {
      cases.push_back(attention_case({{70, 3}, {}, head_size, false, kFarthest, 0, portable}));
    }
  }
  return cases;
}

std::vector<OpCase> fp8_cases() {
  return {fp8_linear_case(1, 16, 16, false), fp8_linear_case(301, 272, 144, false), fp8_linear_case(67, 48, 400, true),
          adapted_fp8_case()};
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
          rotary_case(301, 128, 128),
          rotary_case(301, 256, 64),
          norm_case(271, 5376, false, true, true),
          loss_case(19, 1, 50257, 50304, 0.1, 3),
          loss_case(19, 1, 50257, 50304, 0),
          loss_case(19, 1, 50257, 50304, 0.1)};
}

}  // namespace ckpt::testing
