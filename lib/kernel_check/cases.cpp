#include "kernel_check/cases.h"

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

namespace ckpt::kernel_check {
namespace {

using ops::Activation;
constexpr auto kInput = Operand::kInput;
constexpr auto kWeight = Operand::kWeight;

/// `count` numbers below `limit`, with repeats.
at::Tensor scattered_ids(int64_t count, int64_t limit, c10::Device device) {
  return at::arange(count, at::kLong).square_().mul_(7).add_(limit - 1).remainder_(limit).to(device, at::kInt);
}

}  // namespace

ops::Sequences sequences_of(const std::vector<int32_t>& lengths, c10::Device device) {
  std::vector<int32_t> offsets(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  return {offsets, at::tensor(offsets, at::kInt).to(device), std::ranges::max(lengths)};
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
OpCase norm_case(int64_t rows, int64_t width, bool centred, bool branch, bool unit_offset) {
  OpCase op{concat("norm ", rows, 'x', width, " centred ", centred, " branch ", branch, " offset ", unit_offset),
            {{kInput, {rows, width}}, {kWeight, {width}}},
            [=](OpCall& call) {
              const ops::NormedStream result =
                  ops::add_and_norm(call.tape, call.inputs[0], branch ? call.inputs[1] : ops::Value{}, 0.2,
                                    {call.weights[0], centred ? call.weights[1] : ops::Weight{}, 1e-5, unit_offset});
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

OpCase fp8_linear_case(int64_t rows, int64_t inputs, int64_t outputs, bool transposed) {
  return {concat("fp8 linear ", rows, 'x', inputs, 'x', outputs, " transposed ", transposed),
          {{kInput, {rows, inputs}, 30},
           {kWeight, {transposed ? inputs : outputs, transposed ? outputs : inputs}, 0.02},
           {kWeight, {outputs}}},
          [=](OpCall& call) {
            call.tape.use_fp8();
            return ops::linear(call.tape, call.inputs[0], {{call.weights[0]}, {call.weights[1]}, transposed});
          }};
}

/// Three query heads and a key head turn, and a value head does not.
OpCase rotary_case(int64_t tokens, int64_t head_size, int64_t turned) {
  return {concat("rotary ", tokens, 'x', head_size, " turned ", turned),
          {{kInput, {tokens, 5 * head_size}}},
          [=](OpCall& call) {
            const at::Tensor cos_sin =
                ops::rope_cos_sin(scattered_ids(tokens, 3000, call.device),
                                  at::logspace(0, -3, turned / 2, 10, at::kFloat).to(call.device), 1.1);
            return ops::rotate(call.tape, call.inputs[0], cos_sin, 4 * head_size, head_size);
          }};
}

OpCase embedding_case(int64_t tokens, int64_t width) {
  return {concat("embedding ", tokens, 'x', width), {{Operand::kTable, {37, width}}}, [=](OpCall& call) {
            return ops::embedding(call.tape, call.weights[0], scattered_ids(tokens, 37, call.device));
          }};
}

/// Every `stride`-th token has a label. The table has padding rows, and the last chunk of labels is short.
OpCase loss_case(int64_t tokens, int64_t stride, int64_t classes, int64_t table_rows, double smoothing,
                 double soft_cap) {
  return {concat("loss ", tokens, '/', stride, " classes ", classes, " smoothing ", smoothing, " cap ", soft_cap),
          {{kInput, {tokens, 24}}, {Operand::kTable, {table_rows, 24}}, {kWeight, {classes}}},
          [=](OpCall& call) {
            const at::Tensor positions = at::arange(0, tokens, stride, at::TensorOptions(at::kInt).device(call.device));
            return ops::head_and_loss(
                call.tape, call.inputs[0], {call.weights[0], classes, 0.5, call.weights[1], 8, {}, soft_cap},
                {positions, scattered_ids(positions.size(0), classes, call.device), 1, smoothing});
          }};
}

OpCase attention_case(const AttentionShape& shape) {
  const int64_t inner = AttentionShape::kHeads * shape.head_size;
  const int64_t keys_and_values = 2 * shape.key_heads * shape.head_size;
  const bool cross = !shape.key_lengths.empty();
  const auto total = [](const std::vector<int32_t>& lengths) { return std::reduce(lengths.begin(), lengths.end()); };
  OpCase op;
  op.name = concat("attention ", total(shape.query_lengths), " head ", shape.head_size, " cross ", cross, " causal ",
                   shape.causal, " bias ", shape.flat_distance, " dropout ", shape.dropout_rate, " portable ",
                   shape.portable, " key heads ", shape.key_heads, " window ", shape.window.before, ' ',
                   shape.window.after, " cap ", shape.soft_cap, " merged ", shape.merged);
  op.operands.push_back(
      {kInput, {total(shape.query_lengths), cross && !shape.merged ? inner : inner + keys_and_values}});
  if (cross) op.operands.push_back({kInput, {total(shape.key_lengths), keys_and_values}});
  // A bucket for each distance, so that a sum along the wrong diagonal shows.
  if (shape.flat_distance > 0) op.operands.push_back({kWeight, {2 * shape.flat_distance + 1, AttentionShape::kHeads}});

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
    const ops::AttentionSpec spec{
        AttentionShape::kHeads, shape.key_heads, shape.causal, 1.5 / std::sqrt(shape.head_size),
        shape.dropout_rate,     shape.portable,  shape.window, shape.soft_cap};
    if (shape.merged) return ops::merged_attention(call.tape, call.inputs[0], call.inputs[1], {&queries, &keys}, spec);
    return ops::attention(call.tape, call.inputs[0], cross ? call.inputs[1] : ops::Value{}, bias, {&queries, &keys},
                          spec);
  };
  return op;
}

at::Tensor cached_attention_result(int64_t head_size, int64_t key_heads, double soft_cap, c10::Device device,
                                   at::ScalarType type) {
  constexpr int64_t kHeads = AttentionShape::kHeads;
  constexpr int64_t kSlots = 97;
  const ops::KeyLists lists{at::arange(3 * 70, at::kInt).mul_(31).remainder_(kSlots).view({3, 70}).to(device),
                            at::tensor({70, 1, 33}, at::kInt).to(device)};
  const at::Tensor bias = draw({kHeads, 41}, 1, 3).to(device, c10::promoteTypes(type, at::kFloat));
  return on_host(ops::cached_attention(draw({3, (kHeads + 2) * head_size}, 1, 1).to(device, type),
                                       draw({kSlots, 2 * key_heads * head_size}, 1, 2).to(device, type), lists,
                                       key_heads == kHeads ? bias : at::Tensor(),
                                       {kHeads, key_heads, true, 0.2, 0, false, {}, soft_cap}));
}

}  // namespace ckpt::kernel_check
