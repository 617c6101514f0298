#include "models/attention_layers.h"

#include <ATen/ATen.h>

#include "ops/columns.h"
#include "ops/rotary.h"

namespace ckpt {
namespace {

using Slots = DecodingState::Slots;

/// A slot of a KV cache holds a token's keys and then its values.
int64_t cache_width(const ops::AttentionSpec& spec, int64_t head_size) {
  return 2 * spec.key_heads * head_size;
}

/// int32 [tokens]: 1 for those of a row that is longer than `limit`.
at::Tensor in_long_rows(const DeviceBatch& batch, int64_t limit) {
  const DeviceTokens& tokens = batch.decoder;
  if (batch.is_next_token()) return tokens.positions.ge(limit).to(at::kInt);
  std::vector<int32_t> flags;
  for (int row = 0; row < tokens.sequences.count(); ++row) {
    flags.insert(flags.end(), tokens.sequences.length(row), tokens.sequences.length(row) > limit ? 1 : 0);
  }
  return upload(flags, tokens.positions.device());
}

/// `projected` and the result are [tokens, queries, keys and values side by side].
ops::Value norm_and_rotate(const SelfAttention& parts, const BlockCall& call, ops::Value projected) {
  const int64_t query_width = parts.spec.heads * parts.head_size;
  const int64_t key_width = parts.spec.key_heads * parts.head_size;
  if (const std::optional<HeadNorms>& norms = parts.head_norms) {
    const std::vector<ops::Value> each = ops::split_columns(call.tape, projected, {query_width, key_width, key_width});
    projected = ops::join_columns(
        call.tape, {norms->of_queries.of_heads(call, each[0]), norms->of_keys.of_heads(call, each[1]), each[2]});
  }
  if (!parts.rope) return projected;
  return ops::rotate(call.tape, projected, call.output_of(*parts.rope).data, query_width + key_width, parts.head_size);
}

/// The projection without its first matrix, which is so many columns wide.
Linear without_first_matrix(Linear linear, int64_t columns) {
  linear.matrices.erase(linear.matrices.begin());
  if (!linear.biases.empty()) linear.biases.erase(linear.biases.begin());
  std::erase_if(linear.adapters, [&](const Linear::LowRank& adapter) { return adapter.first_column < columns; });
  for (Linear::LowRank& adapter : linear.adapters) adapter.first_column -= columns;
  return linear;
}

struct MergedMixer {
  SelfAttention parts;
  Linear key_value;
  BlockId encoder;
  DecodingStateId cache;

  ops::Value operator()(const BlockCall& call, const ops::Value& input) const {
    const ops::Value projected = norm_and_rotate(parts, call, input);
    const std::optional<GenerationPass>& pass = call.batch.generation;
    const int64_t width = cache_width(parts.spec, parts.head_size);
    if (pass) pass->store(cache, projected.data.narrow(1, -width, width));
    if (pass && call.batch.is_next_token()) {
      const ops::KeyLists& keys = pass->key_lists({parts.spec.window.before + 1, /*encoder=*/true});
      return {ops::cached_attention(projected.data, pass->states[cache], keys, {}, parts.spec), {}};
    }
    ops::Value encoded = key_value(call, call.output_of(encoder));
    if (parts.head_norms) {
      const std::vector<ops::Value> each = ops::split_columns(call.tape, encoded, {width / 2, width / 2});
      encoded = ops::join_columns(call.tape, {parts.head_norms->of_keys.of_heads(call, each[0]), each[1]});
    }
    if (pass) pass->states[cache].slice(0, -encoded.data.size(0)).copy_(encoded.data);
    return ops::merged_attention(call.tape, projected, encoded,
                                 {&call.batch.decoder.sequences, &call.batch.encoder.sequences}, parts.spec);
  }
};

struct CrossMixer {
  CrossAttention parts;
  DecodingStateId cache;

  ops::Value operator()(const BlockCall& call, const ops::Value& queries) const {
    const std::optional<GenerationPass>& pass = call.batch.generation;
    if (pass && call.batch.is_next_token()) {
      const ops::KeyLists& keys = pass->key_lists({0, /*encoder=*/true});
      return {ops::cached_attention(queries.data, pass->states[cache], keys, {}, parts.spec), {}};
    }
    const ops::Value keys_and_values = parts.key_value(call, call.output_of(parts.encoder));
    if (pass) pass->states[cache].copy_(keys_and_values.data);
    return ops::attention(call.tape, queries, keys_and_values, {},
                          {&call.batch.decoder.sequences, &call.batch.encoder.sequences}, parts.spec);
  }
};

}  // namespace

BlockId rope_block(ModelBuilder& builder, const RotaryFrequencies& frequencies, Side side) {
  if (frequencies.short_context) builder.model().short_context = frequencies.short_context;
  return builder.block({{}, [frequencies, side](const BlockCall& call) {
                          const at::Tensor& positions = call.batch.tokens(side).positions;
                          at::Tensor radians = upload(frequencies.radians, positions.device());
                          if (const std::optional<int64_t>& limit = frequencies.short_context) {
                            radians = radians.view({2, -1}).index_select(0, in_long_rows(call.batch, *limit));
                          }
                          return ops::Value{ops::rope_cos_sin(positions, radians, frequencies.amplitude), {}};
                        }});
}

AttendWithin::AttendWithin(ModelBuilder& builder, const ops::AttentionSpec& spec, int64_t head_size, Side side)
    : spec_(spec), head_size_(head_size), side_(side) {
  if (side == Side::kDecoder) cache_ = builder.decoding_state(Slots::kDecoderTokens, cache_width(spec, head_size));
}

ops::Value AttendWithin::operator()(const BlockCall& call, const ops::Value& projected,
                                    const ops::Value& keys_and_values, const ops::Value& bias) const {
  if (const std::optional<GenerationPass>& pass = call.batch.generation; pass && cache_) {
    const int64_t width = cache_width(spec_, head_size_);
    pass->store(*cache_, (keys_and_values.data.defined() ? keys_and_values : projected).data.narrow(1, -width, width));
    if (call.batch.is_next_token()) {
      const ops::KeyLists& keys = pass->key_lists({spec_.window.before + 1, /*encoder=*/false});
      return {ops::cached_attention(projected.data, pass->states[*cache_], keys, bias.data, spec_), {}};
    }
  }
  const ops::Sequences* sequences = &call.batch.tokens(side_).sequences;
  return ops::attention(call.tape, projected, keys_and_values, bias, {sequences, sequences}, spec_);
}

Sublayer self_attention(ModelBuilder& builder, const SelfAttention& parts) {
  const AttendWithin attend(builder, parts.spec, parts.head_size, parts.side);
  const auto body = [parts, attend](const BlockCall& call, const ops::Value& input) {
    return attend(call, norm_and_rotate(parts, call, input), {},
                  parts.bias ? call.output_of(*parts.bias) : ops::Value{});
  };
  Sublayer sublayer{.norm = parts.norm, .body = body, .out = parts.out, .in = parts.query_key_value};
  if (parts.bias) sublayer.reads.push_back(*parts.bias);
  if (parts.rope) sublayer.reads.push_back(*parts.rope);
  return sublayer;
}

Sublayer merged_attention(ModelBuilder& builder, const SelfAttention& parts, BlockId encoder) {
  const MergedMixer mixer{parts, without_first_matrix(parts.query_key_value, parts.spec.heads * parts.head_size),
                          encoder, builder.decoding_state(Slots::kAllTokens, cache_width(parts.spec, parts.head_size))};
  Sublayer sublayer{
      .norm = parts.norm, .body = mixer, .out = parts.out, .reads = {encoder}, .in = parts.query_key_value};
  if (parts.rope) sublayer.reads.push_back(*parts.rope);
  return sublayer;
}

Sublayer cross_attention(ModelBuilder& builder, const CrossAttention& parts) {
  const DecodingStateId cache = builder.decoding_state(Slots::kEncoderTokens, cache_width(parts.spec, parts.head_size));
  return {.norm = parts.norm,
          .body = CrossMixer{parts, cache},
          .out = parts.out,
          .reads = {parts.encoder},
          .in = parts.query};
}

}  // namespace ckpt
