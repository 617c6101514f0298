#include "models/gemma_stack.h"

#include <algorithm>
#include <cmath>

#include "models/size_limits.h"

namespace ckpt {

GemmaStack::GemmaStack(ModelBuilder& builder, const ModelConfig& config, const Options& options)
    : width(config.size("hidden_size", 2304)),
      position_limit(config.size("max_position_embeddings", options.is_gemma3 ? 131072 : 8192)),
      deviation(config.number("initializer_range", 0.02)),
      logit_cap(soft_cap(config, "final_logit_softcapping", options.is_gemma3 ? 0 : 30)),
      builder_(builder),
      options_(options),
      heads_(read_heads(config, {8, 4, 256}, width)),
      hidden_(config.size("intermediate_size", 9216)),
      epsilon_(config.number("rms_norm_eps", 1e-6)),
      attention_form_(ModelBuilder::form_of(config.flag("attention_bias", false))),
      activation_(named_activation(config.text("hidden_activation", "gelu_pytorch_tanh"), config, "hidden_activation")),
      spec_{.heads = heads_.count,
            .key_heads = heads_.key_count,
            .causal = options.side == Side::kDecoder,
            .scale = 1 / std::sqrt(config.size("query_pre_attn_scalar", 256)),
            .dropout_rate = options.attention_dropout_rate,
            .window = sliding_window(window_size(config, 4096)),
            .soft_cap = soft_cap(config, "attn_logit_softcapping", options.is_gemma3 ? 0 : 50)} {
  if (options.is_gemma3 && spec_.soft_cap != 0) {
    config.refuse("attn_logit_softcapping", "Transformers would not apply it in this family; set it to null");
  }
  if (spec_.soft_cap != 0) builder.model().loading.needs_eager_attention = true;  // Its default has no cap.
  if (spec_.causal && config.flag("use_bidirectional_attention", false)) {
    config.refuse("use_bidirectional_attention", "such a model is an encoder, and writes no text; use a causal one");
  }
  const int64_t period = options.is_gemma3 ? config.size("sliding_window_pattern", 6) : 2;
  is_full_ = full_attention_layers(config, layer_count(config, "num_hidden_layers", 26), "sliding_attention",
                                   [&](int64_t layer) { return (layer + 1) % period == 0; });
  if (!options.is_gemma3) {
    frequencies_ = {rotary_frequencies(config, heads_.size, position_limit)};
    return;
  }
  for (const bool is_full : {false, true}) {
    if (std::ranges::count(is_full_, is_full) == 0) continue;
    frequencies_.push_back(rotary_frequencies_by_layer_type(config, is_full, heads_.size, position_limit));
  }
}

/// T5Gemma's encoder sees `size` tokens to each side, and T5Gemma 2's sees `size` in all.
ops::Window GemmaStack::sliding_window(int64_t size) const {
  if (options_.side == Side::kDecoder || size == 0) return causal_window(size, position_limit);
  const auto span = static_cast<int>(size);
  return options_.is_gemma3 ? ops::Window{(span - 1) / 2, span / 2} : ops::Window{span, span};
}

void GemmaStack::add_rope_blocks() {
  for (const RotaryFrequencies& each : frequencies_) ropes_.push_back(rope_block(builder_, each, options_.side));
}

SelfAttention GemmaStack::attention(const std::string& prefix, const std::string& norm_name, int64_t layer) {
  const std::string module = prefix + "self_attn.";
  SelfAttention parts{.norm = norm(prefix + norm_name),
                      .query_key_value = builder_.linear(
                          {matrix(module + "q_proj", heads_.width()), matrix(module + "k_proj", heads_.key_width()),
                           matrix(module + "v_proj", heads_.key_width())},
                          width, attention_form_),
                      .out = builder_.linear({matrix(module + "o_proj", width)}, heads_.width(), attention_form_),
                      .spec = spec_,
                      .head_size = heads_.size,
                      .side = options_.side,
                      .rope = is_full_[layer] ? ropes_.back() : ropes_.front()};
  if (is_full_[layer]) parts.spec.window = {};
  if (options_.is_gemma3) {
    parts.head_norms = {builder_.offset_rms_norm(module + "q_norm", heads_.size, epsilon_),
                        builder_.offset_rms_norm(module + "k_norm", heads_.size, epsilon_)};
  }
  return parts;
}

Sublayer GemmaStack::attention_to_encoder(const std::string& prefix, BlockId encoder, int64_t encoder_width) {
  const std::string module = prefix + "cross_attn.";
  const CrossAttention parts{
      .norm = norm(prefix + "pre_cross_attn_layernorm"),
      .query = builder_.linear({matrix(module + "q_proj", heads_.width())}, width, attention_form_),
      .key_value = builder_.linear(
          {matrix(module + "k_proj", heads_.key_width()), matrix(module + "v_proj", heads_.key_width())}, encoder_width,
          attention_form_),
      .out = builder_.linear({matrix(module + "o_proj", width)}, heads_.width(), attention_form_),
      .spec = spec_.unmasked(),
      .head_size = heads_.size,
      .encoder = encoder};
  return with_branch_norm(cross_attention(builder_, parts), prefix + "post_cross_attn_layernorm");
}

Sublayer GemmaStack::mlp(const std::string& prefix) {
  constexpr auto kPlain = ModelBuilder::Form::kPlain;
  const std::string module = prefix + "mlp.";
  const FeedForward parts{
      .norm = norm(prefix + "pre_feedforward_layernorm"),
      .up =
          builder_.linear({matrix(module + "gate_proj", hidden_), matrix(module + "up_proj", hidden_)}, width, kPlain),
      .down = builder_.linear({matrix(module + "down_proj", width)}, hidden_, kPlain),
      .activation = activation_,
      .dropout_rate = options_.dropout_rate};
  return with_branch_norm(feed_forward(parts), prefix + "post_feedforward_layernorm");
}

Sublayer GemmaStack::with_branch_norm(Sublayer sublayer, const std::string& module) {
  sublayer.branch_norm = norm(module);
  return sublayer;
}

}  // namespace ckpt
