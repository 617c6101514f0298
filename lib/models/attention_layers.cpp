#include "models/attention_layers.h"

#include "ops/rotary.h"

namespace ckpt {
namespace {

/// A slot of a KV cache holds a token's keys and then its values.
int64_t cache_width(const ops::AttentionSpec& spec, int64_t head_size) {
  return 2 * spec.key_heads * head_size;
}

struct SelfMixer {
  SelfAttention parts;
  std::optional<DecodingStateId> cache;  ///< An encoder runs once, and so has none.

  ops::Value operator()(const BlockCall& call, const ops::Value& input) const {
    const ops::Value projected = project(call, input);
    if (!cache || !call.batch.generation) return attend(call, projected);
    const GenerationPass& pass = *call.batch.generation;
    append_to_cache(pass, projected.data);
    if (pass.is_first()) return attend(call, projected);
    return {ops::cached_attention(projected.data, pass.states[*cache], pass.own_keys, bias(call).data, parts.spec), {}};
  }

  /// [tokens, queries, keys and values side by side]
  ops::Value project(const BlockCall& call, const ops::Value& input) const {
    const ops::AttentionSpec& spec = parts.spec;
    ops::Value projected = parts.query_key_value(call, input);
    if (const std::optional<HeadNorms>& norms = parts.head_norms) {
      projected = ops::norm_heads(call.tape, projected, spec.heads * parts.head_size, norms->of_queries.weights(call),
                                  norms->of_keys.weights(call));
    }
    if (!parts.rope) return projected;
    return ops::rotate(call.tape, projected, call.output_of(*parts.rope).data,
                       (spec.heads + spec.key_heads) * parts.head_size);
  }

  ops::Value bias(const BlockCall& call) const { return parts.bias ? call.output_of(*parts.bias) : ops::Value{}; }

  /// Within whole sequences: in training, and for a prompt.
  ops::Value attend(const BlockCall& call, const ops::Value& projected) const {
    const ops::Sequences* sequences = &call.batch.tokens(parts.side).sequences;
    return ops::attention(call.tape, projected, {}, bias(call), {sequences, sequences}, parts.spec);
  }

  void append_to_cache(const GenerationPass& pass, const at::Tensor& projected) const {
    const int64_t width = cache_width(parts.spec, parts.head_size);
    pass.states[*cache].narrow(0, pass.first_slot, projected.size(0)).copy_(projected.narrow(1, -width, width));
  }
};

struct CrossMixer {
  CrossAttention parts;
  DecodingStateId cache;

  ops::Value operator()(const BlockCall& call, const ops::Value& input) const {
    const ops::Value queries = parts.query(call, input);
    const std::optional<GenerationPass>& pass = call.batch.generation;
    if (pass && !pass->is_first()) {
      return {ops::cached_attention(queries.data, pass->states[cache], pass->encoder_keys, {}, parts.spec), {}};
    }
    const ops::Value keys_and_values = parts.key_value(call, call.output_of(parts.encoder));
    if (pass) pass->states[cache].copy_(keys_and_values.data);
    return ops::attention(call.tape, queries, keys_and_values, {},
                          {&call.batch.decoder.sequences, &call.batch.encoder.sequences}, parts.spec);
  }
};

}  // namespace

Sublayer self_attention(ModelBuilder& builder, const SelfAttention& parts) {
  SelfMixer mixer{parts, std::nullopt};
  if (parts.side == Side::kDecoder) {
    mixer.cache =
        builder.decoding_state(DecodingState::Slots::kDecoderTokens, cache_width(parts.spec, parts.head_size));
  }
  Sublayer sublayer{parts.norm, mixer, parts.out};
  if (parts.bias) sublayer.reads.push_back(*parts.bias);
  if (parts.rope) sublayer.reads.push_back(*parts.rope);
  return sublayer;
}

Sublayer cross_attention(ModelBuilder& builder, const CrossAttention& parts) {
  const DecodingStateId cache =
      builder.decoding_state(DecodingState::Slots::kEncoderTokens, cache_width(parts.spec, parts.head_size));
  return {parts.norm, CrossMixer{parts, cache}, parts.out, {parts.encoder}};
}

}  // namespace ckpt
