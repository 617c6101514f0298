// Qwen3.5's dense models. Three layers in four mix tokens with a Gated DeltaNet, and the fourth with gated attention.

#include <cmath>

#include "base/text.h"
#include "models/attention_layers.h"
#include "models/attention_settings.h"
#include "models/causal_lm.h"
#include "models/delta_net.h"
#include "models/size_limits.h"
#include "ops/columns.h"
#include "ops/rotary.h"

namespace ckpt {
namespace {

/// Each head of `query_and_gate` has a query and then a gate for that head's output.
struct GatedAttention {
  Linear query_and_gate, key_value;
  HeadNorms norms;
  Heads heads;
  BlockId rope;
  AttendWithin attend;

  ops::Value operator()(const BlockCall& call, const ops::Value& input) const {
    ops::Tape& tape = call.tape;
    const at::Tensor& cos_sin = call.output_of(rope).data;
    const std::vector<ops::Value> halves = ops::split_columns(
        tape, ops::with_width(tape, query_and_gate(call, input), 2 * heads.size), {heads.size, heads.size});
    const ops::Value normed = ops::with_width(tape, norms.of_queries(call, halves[0]).normed, heads.width());
    const ops::Value queries = ops::rotate(tape, normed, cos_sin, heads.width(), heads.size);

    const std::vector<ops::Value> each =
        ops::split_columns(tape, key_value(call, input), {heads.key_width(), heads.key_width()});
    const ops::Value keys_and_values =
        ops::rotate(tape, ops::join_columns(tape, {norms.of_keys.of_heads(call, each[0]), each[1]}), cos_sin,
                    heads.key_width(), heads.size);

    const ops::Value gate = ops::with_width(tape, halves[1], heads.width());
    return ops::activation(tape, ops::join_columns(tape, {gate, attend(call, queries, keys_and_values)}),
                           ops::Activation::kSigmoid, /*gated=*/true, 0);
  }
};

class Qwen35Builder {
 public:
  explicit Qwen35Builder(ModelRequest& request)
      : config_(request.config),
        lm_(request, {248320, 4096, 32768, /*tied=*/false}),
        heads_(read_heads(config_, {16, 4, 256}, lm_.width)),
        hidden_(config_.size("intermediate_size", 12288)),
        key_heads_(config_.size("linear_num_key_heads", 16)),
        value_heads_(config_.size("linear_num_value_heads", 32)),
        key_size_(config_.size("linear_key_head_dim", 128)),
        value_size_(config_.size("linear_value_head_dim", 128)),
        taps_(config_.size("linear_conv_kernel_dim", 4)),
        epsilon_(config_.number("rms_norm_eps", 1e-6)),
        attention_dropout_(request.dropout_rate(config_, "attention_dropout", 0)),
        attention_bias_(config_.flag("attention_bias", false)),
        activation_(named_activation(config_.text("hidden_act", "silu"), config_, "hidden_act")) {}

  Model build() {
    if (value_heads_ % key_heads_ != 0) {
      config_.refuse("linear_num_key_heads", concat("it must divide the ", value_heads_, " value heads"));
    }
    require_attention_width(config_, "linear_num_value_heads", value_heads_, std::max(key_size_, value_size_));
    if (taps_ < 2 || taps_ > kMostTaps) config_.refuse("linear_conv_kernel_dim", concat("it must be 2 to ", kMostTaps));
    if (!config_.flag("attn_output_gate", true)) config_.refuse("attn_output_gate", "this family always has the gate");
    const int64_t period = config_.size("full_attention_interval", 4);
    const std::vector<bool> is_full =
        full_attention_layers(config_, layer_count(config_, "num_hidden_layers", 32), "linear_attention",
                              [&](int64_t layer) { return (layer + 1) % period == 0; });
    // For text, the three axes of its multimodal RoPE have the same positions, and it is the plain one.
    const RotaryFrequencies frequencies = partial_rotary_frequencies(config_, heads_.size, lm_.position_limit, 0.25);

    BlockId stream = lm_.embed();
    const BlockId rope = rope_block(lm_.builder, frequencies);
    for (int64_t layer = 0; layer < std::ssize(is_full); ++layer) {
      const std::string prefix = lm_.layer_prefix(layer);
      const Sublayer mixer = is_full[layer] ? attention(prefix, rope) : delta_net(prefix);
      const Sublayer mlp =
          lm_.gated_mlp(prefix, norm(prefix + "post_attention_layernorm", lm_.width), hidden_, activation_);
      stream = lm_.builder.block(pre_norm_layer(stream, {mixer, mlp}, 0));
    }
    lm_.builder.model().leftovers = {"mtp.*", "model.visual.*"};
    return lm_.finish(stream, norm(lm_.prefix + "norm", lm_.width), "Qwen3_5ForCausalLM");
  }

 private:
  static constexpr int64_t kMostTaps = 64;

  Sublayer attention(const std::string& prefix, BlockId rope) {
    const std::string module = prefix + "self_attn.";
    const ops::AttentionSpec spec{heads_.count, heads_.key_count, /*causal=*/true, 1 / std::sqrt(heads_.size),
                                  attention_dropout_};
    const GatedAttention body{
        lm_.linear({lm_.matrix(module + "q_proj", 2 * heads_.width())}, lm_.width, attention_bias_),
        lm_.linear(
            {lm_.matrix(module + "k_proj", heads_.key_width()), lm_.matrix(module + "v_proj", heads_.key_width())},
            lm_.width, attention_bias_),
        {norm(module + "q_norm", heads_.size), norm(module + "k_norm", heads_.size)},
        heads_,
        rope,
        AttendWithin(lm_.builder, spec, heads_.size)};
    return {norm(prefix + "input_layernorm", lm_.width),
            body,
            lm_.linear({lm_.matrix(module + "o_proj", lm_.width)}, heads_.width(), attention_bias_),
            {rope}};
  }

  Sublayer delta_net(const std::string& prefix) {
    const std::string module = prefix + "linear_attn.";
    const int64_t value_width = value_heads_ * value_size_;
    const int64_t channels = 2 * key_heads_ * key_size_ + value_width;
    ModelBuilder& builder = lm_.builder;
    // About the mean and deviation of Transformers' start, the log of a rate that is uniform up to 16.
    constexpr Initial kLogRate{.deviation = 1, .mean = 1.8};
    return gated_delta_net(
        builder,
        {.norm = norm(prefix + "input_layernorm", lm_.width),
         .query_key_value = lm_.linear({lm_.matrix(module + "in_proj_qkv", channels)}, lm_.width),
         .out_gate = lm_.linear({lm_.matrix(module + "in_proj_z", value_width)}, lm_.width),
         .gates = lm_.linear(
             {lm_.matrix(module + "in_proj_b", value_heads_), lm_.matrix(module + "in_proj_a", value_heads_)},
             lm_.width),
         .out = lm_.linear({lm_.matrix(module + "out_proj", lm_.width)}, value_width),
         .filter = builder.parameter(module + "conv1d.weight", {channels, 1, taps_}, Role::kMatrix, {lm_.deviation}),
         .activation = activation_,
         .log_rate = builder.parameter(module + "A_log", {value_heads_}, Role::kVector, kLogRate),
         .step_bias = builder.parameter(module + "dt_bias", {value_heads_}, Role::kVector, {.mean = 1}),
         .head_norm = builder.rms_norm(module + "norm", value_size_, epsilon_),
         .key_heads = key_heads_,
         .value_heads = value_heads_,
         .key_size = key_size_,
         .value_size = value_size_});
  }

  Normalization norm(const std::string& module, int64_t width) {
    return lm_.builder.offset_rms_norm(module, width, epsilon_);
  }

  const ModelConfig& config_;
  CausalLm lm_;
  Heads heads_;
  int64_t hidden_;
  int64_t key_heads_, value_heads_, key_size_, value_size_, taps_;  ///< Of the Gated DeltaNet.
  double epsilon_, attention_dropout_;
  bool attention_bias_;
  ops::Activation activation_;
};

}  // namespace

Model describe_qwen3_5(ModelRequest& request) {
  // Transformers saves a text model that it has taken from a multimodal folder under the names that it had there.
  if (!request.is_within_multimodal()) request.renamings = {{"model.", {"model.", "model.language_model."}}};
  return Qwen35Builder(request).build();
}

}  // namespace ckpt
