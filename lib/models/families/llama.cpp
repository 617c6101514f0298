// Llama of every version (with Vicuna and SmolLM2), and those that differ from it in little: Qwen2 and Qwen3, Mistral
// and Ministral, Phi-3 and Phi-4.

#include <algorithm>
#include <array>
#include <cmath>

#include "models/attention_layers.h"
#include "models/attention_settings.h"
#include "models/causal_lm.h"
#include "models/size_limits.h"

namespace ckpt {
namespace {

using Modules = std::vector<ModelBuilder::Module>;

/// A `model_type`, with Transformers' defaults for it.
struct Variant {
  std::string_view type;
  const char* class_name;
  CausalLm::Defaults frame;
  int64_t layers, hidden;
  Heads heads;
  double epsilon;
  int64_t window;
};

// clang-format off
constexpr auto kVariants = std::to_array<Variant>({
    {"llama",      "LlamaForCausalLM",      {32000,  4096, 2048,   false},        32, 11008, {32, 0, 0},   1e-6, 0},
    {"qwen2",      "Qwen2ForCausalLM",      {151936, 4096, 32768,  false},        32, 22016, {32, 0, 0},   1e-6, 4096},
    {"qwen3",      "Qwen3ForCausalLM",      {151936, 4096, 32768,  false},        32, 22016, {32, 0, 128}, 1e-6, 4096},
    {"mistral",    "MistralForCausalLM",    {32000,  4096, 131072, false},        32, 14336, {32, 8, 0},   1e-6, 4096},
    {"ministral",  "MinistralForCausalLM",  {32000,  4096, 131072, false},        32, 14336, {32, 8, 0},   1e-6, 4096},
    {"ministral3", "Ministral3ForCausalLM", {131072, 4096, 262144, false, 11},    34, 14336, {32, 8, 128}, 1e-5, 0},
    {"phi3",       "Phi3ForCausalLM",       {32064,  3072, 4096,   false, 32000}, 32, 8192,  {32, 0, 0},   1e-5, 0},
});
// clang-format on

class LlamaBuilder {
 public:
  explicit LlamaBuilder(ModelRequest& request)
      : config_(request.config),
        type_(config_.text("model_type", "")),
        variant_(*std::ranges::find(kVariants, type_, &Variant::type)),
        lm_(request, variant_.frame),
        heads_(read_heads(config_, variant_.heads, lm_.width)),
        hidden_(config_.size("intermediate_size", variant_.hidden)),
        epsilon_(config_.number("rms_norm_eps", variant_.epsilon)),
        attention_dropout_(request.dropout_rate(config_, "attention_dropout", 0)),
        branch_dropout_(is_phi() ? request.dropout_rate(config_, "resid_pdrop", 0) : 0),
        attention_bias_((type_ == "llama" || type_ == "qwen3") && config_.flag("attention_bias", false)),
        feed_forward_bias_(type_ == "llama" && config_.flag("mlp_bias", false)),
        activation_(named_activation(config_.text("hidden_act", "silu"), config_, "hidden_act")) {}

  Model build() {
    const RotaryFrequencies frequencies = is_phi() ? phi3_rotary_frequencies(config_, heads_.size, lm_.position_limit)
                                                   : rotary_frequencies(config_, heads_.size, lm_.position_limit);
    if (type_ == "ministral3") keep_within_original_context();
    const std::vector<ops::Window> windows = windows_by_layer();

    BlockId stream = lm_.embed();
    const BlockId rope = rope_block(lm_.builder, frequencies);
    for (int64_t layer = 0; layer < std::ssize(windows); ++layer) {
      const std::string prefix = lm_.layer_prefix(layer);
      stream = lm_.builder.block(
          pre_norm_layer(stream, {attention(prefix, rope, windows[layer]), mlp(prefix)}, branch_dropout_));
    }
    return lm_.finish(stream, norm(lm_.prefix + "norm", lm_.width), variant_.class_name);
  }

 private:
  bool is_phi() const { return type_ == "phi3"; }

  /// Ministral 3 scales the queries of later positions, which is not implemented.
  void keep_within_original_context() {
    const ModelConfig rope = rope_section(config_);
    constexpr const char* kKey = "original_max_position_embeddings";
    if (!rope.has(kKey)) rope.refuse(kKey, "Ministral 3 needs it; use the model's own config.json");
    lm_.position_limit = std::min(lm_.position_limit, rope.size(kKey, 1));
  }

  std::vector<ops::Window> windows_by_layer() const {
    const int64_t layers = layer_count(config_, "num_hidden_layers", variant_.layers);
    const bool is_qwen = type_.starts_with("qwen");
    const bool slides = type_ != "llama" && (!is_qwen || config_.flag("use_sliding_window", false));
    std::vector<ops::Window> windows(layers);
    if (!slides) return windows;
    const ops::Window window = causal_window(window_size(config_, variant_.window), lm_.position_limit);
    const int64_t first_sliding = is_qwen ? config_.count("max_window_layers", 28) : 0;
    const std::vector<bool> is_full = full_attention_layers(config_, layers, "sliding_attention",
                                                            [&](int64_t layer) { return layer < first_sliding; });
    const bool may_mix = is_qwen || type_ == "ministral" || (type_ == "mistral" && lm_.prefix == kPlainTextPrefix);
    if (!may_mix && window.limited() && std::ranges::count(is_full, true) > 0) {
      config_.refuse("layer_types", "Transformers gives every layer of this family the window; remove the key");
    }
    for (int64_t layer = 0; layer < layers; ++layer) windows[layer] = is_full[layer] ? ops::Window() : window;
    return windows;
  }

  Sublayer attention(const std::string& prefix, BlockId rope, ops::Window window) {
    const std::string module = prefix + "self_attn.";
    const Modules projections =
        is_phi()
            ? Modules{lm_.matrix(module + "qkv_proj", heads_.width() + 2 * heads_.key_width())}
            : Modules{lm_.matrix(module + "q_proj", heads_.width()), lm_.matrix(module + "k_proj", heads_.key_width()),
                      lm_.matrix(module + "v_proj", heads_.key_width())};
    SelfAttention layer{.norm = norm(prefix + "input_layernorm", lm_.width),
                        .query_key_value = lm_.linear(projections, lm_.width, attention_bias_ || type_ == "qwen2"),
                        .out = lm_.linear({lm_.matrix(module + "o_proj", lm_.width)}, heads_.width(), attention_bias_),
                        .spec = {.heads = heads_.count,
                                 .key_heads = heads_.key_count,
                                 .causal = true,
                                 .scale = 1 / std::sqrt(heads_.size),
                                 .dropout_rate = attention_dropout_,
                                 .window = window},
                        .head_size = heads_.size,
                        .rope = rope};
    if (type_ == "qwen3")
      layer.head_norms = {norm(module + "q_norm", heads_.size), norm(module + "k_norm", heads_.size)};
    return self_attention(lm_.builder, layer);
  }

  Sublayer mlp(const std::string& prefix) {
    const Normalization before = norm(prefix + "post_attention_layernorm", lm_.width);
    if (!is_phi()) return lm_.gated_mlp(prefix, before, hidden_, activation_, feed_forward_bias_);
    return feed_forward({.norm = before,
                         .up = lm_.linear({lm_.matrix(prefix + "mlp.gate_up_proj", 2 * hidden_)}, lm_.width),
                         .down = lm_.linear({lm_.matrix(prefix + "mlp.down_proj", lm_.width)}, hidden_),
                         .activation = activation_,
                         .gated = true});
  }

  Normalization norm(const std::string& module, int64_t width) { return lm_.builder.rms_norm(module, width, epsilon_); }

  const ModelConfig& config_;
  std::string type_;
  const Variant& variant_;
  CausalLm lm_;
  Heads heads_;
  int64_t hidden_;
  double epsilon_, attention_dropout_, branch_dropout_;
  bool attention_bias_, feed_forward_bias_;
  ops::Activation activation_;
};

}  // namespace

Model describe_llama(ModelRequest& request) {
  return LlamaBuilder(request).build();
}

}  // namespace ckpt
