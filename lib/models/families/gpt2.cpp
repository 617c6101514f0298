// GPT-2 of every size.

#include <cmath>

#include "base/text.h"
#include "models/attention_layers.h"
#include "models/size_limits.h"
#include "ops/dropout.h"
#include "ops/embedding.h"

namespace ckpt {
namespace {

constexpr std::string_view kPrefix = "transformer.";

/// The first published files have no prefix.
std::vector<std::string> without_prefix(const std::string& name) {
  return {name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0)};
}

class Gpt2Builder {
 public:
  explicit Gpt2Builder(ModelRequest& request)
      : request_(request),
        config_(request.config),
        builder_(request, without_prefix),
        width_(config_.size("n_embd", config_.size("hidden_size", 768))),
        heads_(config_.size("n_head", config_.size("num_attention_heads", 12))),
        layers_(layer_count(config_, config_.has("n_layer") ? "n_layer" : "num_hidden_layers", 12)),
        hidden_(config_.size("n_inner", 4 * width_)),
        deviation_(config_.number("initializer_range", 0.02)),
        epsilon_(config_.number("layer_norm_epsilon", 1e-5)),
        attention_dropout_(request.dropout_rate(config_, "attn_pdrop", 0.1)),
        residual_dropout_(request.dropout_rate(config_, "resid_pdrop", 0.1)),
        activation_(named_activation(config_.text("activation_function", "gelu_new"), config_, "activation_function")) {
  }

  Model build() {
    if (width_ % heads_ != 0) config_.refuse("n_head", concat("it must divide n_embd, which is ", width_));
    if (config_.flag("add_cross_attention", false)) {
      config_.refuse("add_cross_attention", "GPT-2 is supported as a decoder-only model; use one without it");
    }
    const int64_t vocab_size = request_.settle_vocab_size(config_, 50257);
    const int64_t position_limit = config_.size("n_positions", config_.size("max_position_embeddings", 1024));
    const bool tied = request_.settle_tied_head({"transformer.wte.weight", "wte.weight"}, true);
    const double embedding_dropout = request_.dropout_rate(config_, "embd_pdrop", 0.1);
    Model& model = builder_.model();
    const auto table = [&](const std::string& module) {
      return builder_.embedding(module, vocab_size, width_, {deviation_});
    };
    const Embedding tokens = table("transformer.wte");
    if (tied) model.parameters[tokens.table].aliases.emplace_back(kHeadName);
    const ParameterId positions =
        builder_.parameter("transformer.wpe.weight", {position_limit, width_}, Role::kTable, {deviation_});

    BlockId stream = builder_.block(
        {{}, [=](const BlockCall& call) {
           const ops::Value what = tokens(call, call.batch.decoder.ids);
           const ops::Value where = ops::embedding(call.tape, call.weight(positions), call.batch.decoder.positions);
           return ops::dropout(call.tape, ops::dropout_add(call.tape, what, where, 0), embedding_dropout);
         }});
    for (int64_t index = 0; index < layers_; ++index) stream = builder_.block(layer(stream, index));
    const Normalization last_norm = norm("transformer.ln_f");
    const Head head{tied ? tokens : table(kHeadModule), vocab_size};
    builder_.last_block(final_norm(stream, last_norm, 0), head);

    model.inputs = {false, vocab_size, position_limit};
    model.width = width_;
    model.leftovers = {"*.attn.bias", "*.attn.masked_bias"};  // Causal masks.
    config_.set_class("GPT2LMHeadModel");
    return builder_.finish();
  }

 private:
  Block layer(BlockId stream, int64_t index) {
    const std::string prefix = concat(kPrefix, "h.", index, '.');
    double scale = config_.flag("scale_attn_weights", true) ? 1 / std::sqrt(width_ / heads_) : 1;
    if (config_.flag("scale_attn_by_inverse_layer_idx", false)) scale /= static_cast<double>(index + 1);
    // Projections into the residual stream start smaller, so that its variance does not grow with depth.
    const double into_stream = deviation_ / std::sqrt(2 * layers_);
    const SelfAttention attention{.norm = norm(prefix + "ln_1"),
                                  .query_key_value = linear(prefix + "attn.c_attn", width_, 3 * width_, deviation_),
                                  .out = linear(prefix + "attn.c_proj", width_, width_, into_stream),
                                  .spec = {.heads = heads_,
                                           .key_heads = heads_,
                                           .causal = true,
                                           .scale = scale,
                                           .dropout_rate = attention_dropout_},
                                  .head_size = width_ / heads_};
    const FeedForward mlp{.norm = norm(prefix + "ln_2"),
                          .up = linear(prefix + "mlp.c_fc", width_, hidden_, deviation_),
                          .down = linear(prefix + "mlp.c_proj", hidden_, width_, into_stream),
                          .activation = activation_};
    return pre_norm_layer(stream, {self_attention(builder_, attention), feed_forward(mlp)}, residual_dropout_);
  }

  Linear linear(const std::string& module, int64_t inputs, int64_t outputs, double deviation) {
    return builder_.linear({{module, outputs, deviation}}, inputs, ModelBuilder::Form::kBiasedTransposed);
  }

  Normalization norm(const std::string& module) { return builder_.layer_norm(module, width_, epsilon_); }

  ModelRequest& request_;
  ModelConfig& config_;
  ModelBuilder builder_;
  int64_t width_, heads_, layers_, hidden_;
  double deviation_, epsilon_, attention_dropout_, residual_dropout_;
  ops::Activation activation_;
};

}  // namespace

Model describe_gpt2(ModelRequest& request) {
  return Gpt2Builder(request).build();
}

}  // namespace ckpt
