#include "ops/op_cases.h"

#include "base/text.h"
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

OpCase head_norm_case(int64_t head_size) {
  return {concat("head norms ", head_size),
          {{kInput, {7, 8 * head_size}}, {kWeight, {head_size}}, {kWeight, {head_size}}},
          [=](OpCall& call) {
            return ops::norm_heads(call.tape, call.inputs[0], 4 * head_size, {call.weights[0], {}, 1e-5},
                                   {call.weights[1], {}, 1e-5});
          }};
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
