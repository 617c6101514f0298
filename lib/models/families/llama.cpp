// Llama of every version (with Vicuna and SmolLM2), Qwen2 and Qwen3.

#include <cmath>

#include "base/text.h"
#include "models/attention_layers.h"
#include "models/rotary_frequencies.h"
#include "models/size_limits.h"
#include "ops/rotary.h"

namespace ckpt {
namespace {

using Form = ModelBuilder::Form;

Form form_of(bool biased) {
  return biased ? Form::kBiased : Form::kPlain;
}

class LlamaBuilder {
 public:
  explicit LlamaBuilder(ModelRequest& request)
      : request_(request),
        config_(request.config),
        builder_(request),
        type_(config_.text("model_type", "")),
        qwen_(type_ != "llama"),
        width_(config_.size("hidden_size", 4096)),
        hidden_(config_.size("intermediate_size", qwen_ ? 22016 : 11008)),
        heads_(config_.size("num_attention_heads", 32)),
        key_heads_(config_.size("num_key_value_heads", heads_)),
        head_size_(config_.size("head_dim", type_ == "qwen3" ? 128 : width_ / heads_)),
        deviation_(config_.number("initializer_range", 0.02)),
        epsilon_(config_.number("rms_norm_eps", 1e-6)),
        attention_dropout_(request.dropout_rate(config_, "attention_dropout", 0)),
        attention_bias_(type_ != "qwen2" && config_.flag("attention_bias", false)),
        feed_forward_bias_(!qwen_ && config_.flag("mlp_bias", false)),
        activation_(named_activation(config_.text("hidden_act", "silu"), config_, "hidden_act")) {}

  Model build() {
    if (heads_ % key_heads_ != 0)
      config_.refuse("num_key_value_heads", concat("it must divide the ", heads_, " heads"));
    if (head_size_ == 0 || head_size_ % 2 != 0) config_.refuse("head_dim", "heads must have an even size");
    require_attention_width(config_, "num_attention_heads", heads_, head_size_);
    const int64_t layers = layer_count(config_, "num_hidden_layers", 32);
    if (config_.flag("use_sliding_window", false)) {
      config_.refuse("use_sliding_window", "sliding windows are not supported; use a model without them");
    }
    const int64_t vocab_size = request_.settle_vocab_size(config_, qwen_ ? 151936 : 32000);
    const int64_t position_limit = config_.size("max_position_embeddings", qwen_ ? 32768 : 2048);
    const int32_t padding_id = config_.token_id("pad_token_id", -1, vocab_size);
    const RotaryFrequencies frequencies = rotary_frequencies(config_, head_size_, position_limit);
    const bool tied = request_.settle_tied_head({"model.embed_tokens.weight"}, false);
    Model& model = builder_.model();
    const auto table = [&](const std::string& module) {
      return builder_.embedding(module, vocab_size, width_, {deviation_});
    };
    const Embedding tokens = table("model.embed_tokens");
    if (tied) model.parameters[tokens.table].aliases.emplace_back(kHeadName);

    BlockId stream =
        builder_.block({{}, [=](const BlockCall& call) { return tokens(call, call.batch.decoder.ids, padding_id); }});
    const BlockId rope = builder_.block(
        {{}, [=](const BlockCall& call) {
           const at::Tensor& positions = call.batch.decoder.positions;
           return ops::Value{
               ops::rope_cos_sin(positions, upload(frequencies.radians, positions.device()), frequencies.amplitude),
               {}};
         }});
    for (int64_t index = 0; index < layers; ++index) {
      const std::string prefix = concat("model.layers.", index, '.');
      stream = builder_.block(pre_norm_layer(stream, {attention(prefix, rope), mlp(prefix)}, 0));
    }
    const Normalization last_norm = builder_.rms_norm("model.norm", width_, epsilon_);
    const Head head{tied ? tokens : table(kHeadModule), vocab_size};
    builder_.last_block(final_norm(stream, last_norm, 0), head);

    model.inputs = {false, vocab_size, position_limit};
    model.width = width_;
    model.leftovers = {"*.rotary_emb.inv_freq"};
    config_.set_class(static_cast<char>(std::toupper(type_[0])) + type_.substr(1) + "ForCausalLM");
    return builder_.finish();
  }

 private:
  Sublayer attention(const std::string& prefix, BlockId rope) {
    const std::string module = prefix + "self_attn.";
    const std::vector<ModelBuilder::Module> projections{{module + "q_proj", heads_ * head_size_, deviation_},
                                                        {module + "k_proj", key_heads_ * head_size_, deviation_},
                                                        {module + "v_proj", key_heads_ * head_size_, deviation_}};
    SelfAttention layer{
        .norm = builder_.rms_norm(prefix + "input_layernorm", width_, epsilon_),
        .query_key_value = builder_.linear(projections, width_, form_of(attention_bias_ || type_ == "qwen2")),
        .out =
            builder_.linear({{module + "o_proj", width_, deviation_}}, heads_ * head_size_, form_of(attention_bias_)),
        .spec = {.heads = heads_,
                 .key_heads = key_heads_,
                 .causal = true,
                 .scale = 1 / std::sqrt(head_size_),
                 .dropout_rate = attention_dropout_},
        .head_size = head_size_,
        .rope = rope};
    if (type_ == "qwen3") {
      layer.head_norms = {builder_.rms_norm(module + "q_norm", head_size_, epsilon_),
                          builder_.rms_norm(module + "k_norm", head_size_, epsilon_)};
    }
    return self_attention(builder_, layer);
  }

  Sublayer mlp(const std::string& prefix) {
    const std::string module = prefix + "mlp.";
    const Form form = form_of(feed_forward_bias_);
    return feed_forward(
        {builder_.rms_norm(prefix + "post_attention_layernorm", width_, epsilon_),
         builder_.linear({{module + "gate_proj", hidden_, deviation_}, {module + "up_proj", hidden_, deviation_}},
                         width_, form),
         builder_.linear({{module + "down_proj", width_, deviation_}}, hidden_, form), activation_});
  }

  ModelRequest& request_;
  ModelConfig& config_;
  ModelBuilder builder_;
  std::string type_;
  bool qwen_;
  int64_t width_, hidden_, heads_, key_heads_, head_size_;
  double deviation_, epsilon_, attention_dropout_;
  bool attention_bias_, feed_forward_bias_;
  ops::Activation activation_;
};

}  // namespace

Model describe_llama(ModelRequest& request) {
  return LlamaBuilder(request).build();
}

}  // namespace ckpt
