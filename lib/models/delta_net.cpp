#include "models/delta_net.h"

#include "ops/causal_convolution.h"
#include "ops/columns.h"
#include "ops/delta_rule/delta_rule.h"

namespace ckpt {
namespace {

struct DeltaMixer {
  GatedDeltaNet parts;
  DecodingStateId history, state;

  ops::Value operator()(const BlockCall& call, const ops::Value& input) const {
    const ops::Value convolved = convolve(call, parts.query_key_value(call, input));
    const ops::Value mixed = ops::activation(call.tape, convolved, parts.activation, /*gated=*/false, 0);
    const ops::Value normed = parts.head_norm.of_heads(call, recur(call, mixed, parts.gates(call, input)));
    return ops::activation(call.tape, ops::join_columns(call.tape, {parts.out_gate(call, input), normed}),
                           ops::Activation::kSilu, /*gated=*/true, 0);
  }

  /// Undefined outside generation.
  static at::Tensor kept(const BlockCall& call, DecodingStateId id) {
    return call.batch.generation ? call.batch.generation->states[id] : at::Tensor();
  }

  ops::Value convolve(const BlockCall& call, const ops::Value& projected) const {
    const ops::Weight& filter = call.weight(parts.filter);
    const at::Tensor last_inputs = kept(call, history);
    if (call.batch.is_next_token()) return {ops::convolution_step(projected.data, last_inputs, filter.value), {}};
    const DeviceTokens& tokens = call.batch.decoder;
    if (last_inputs.defined()) {
      last_inputs.copy_(ops::convolution_history(projected.data, tokens.sequences, filter.value.size(2)));
    }
    return ops::causal_convolution(call.tape, projected, tokens.positions, filter);
  }

  ops::Value recur(const BlockCall& call, const ops::Value& mixed, const ops::Value& gates) const {
    const ops::DeltaRule rule{parts.key_heads,  parts.value_heads,           parts.key_size,
                              parts.value_size, call.weight(parts.log_rate), call.weight(parts.step_bias)};
    if (call.batch.is_next_token()) return {ops::delta_rule_step(mixed.data, gates.data, kept(call, state), rule), {}};
    return ops::delta_rule(call.tape, mixed, gates, call.batch.decoder.sequences, rule, kept(call, state));
  }
};

}  // namespace

Sublayer gated_delta_net(ModelBuilder& builder, const GatedDeltaNet& parts) {
  const std::vector<int64_t> filter = builder.model().parameters[parts.filter].tensor.shape;
  const DeltaMixer mixer{
      parts, builder.decoding_state(DecodingState::Slots::kRows, (filter[2] - 1) * filter[0]),
      builder.decoding_state(DecodingState::Slots::kFp32Rows, parts.value_heads * parts.key_size * parts.value_size)};
  return {parts.norm, mixer, parts.out};
}

}  // namespace ckpt
