// GPT-2 of every size.

#include <cmath>

#include "base/text.h"
#include "models/family.h"
#include "models/layers.h"
#include "ops/dropout.h"
#include "ops/embedding.h"

namespace ckpt {
namespace {

class Gpt2Builder {
 public:
  explicit Gpt2Builder(ModelRequest& request)
      : request_(request),
        config_(request.config),
        width_(config_.size("n_embd", config_.size("hidden_size", 768))),
        heads_(config_.size("n_head", config_.size("num_attention_heads", 12))),
        layers_(config_.size("n_layer", config_.size("num_hidden_layers", 12))),
        deviation_(config_.number("initializer_range", 0.02)) {}

  Model build() {
    if (width_ % heads_ != 0) config_.refuse("n_head", concat("it must divide n_embd, which is ", width_));
    if (config_.flag("add_cross_attention", false)) {
      config_.refuse("add_cross_attention", "GPT-2 is supported as a decoder-only model; use one without it");
    }
    const int64_t vocab_size = config_.size("vocab_size", 50257);
    const int64_t position_limit = config_.size("n_positions", config_.size("max_position_embeddings", 1024));
    const bool tied = request_.settle_tied_head({"transformer.wte.weight", "wte.weight"});
    const ParameterId tokens = parameter("wte.weight", {vocab_size, width_}, Role::kTable, {deviation_});
    if (tied) model_.parameters[tokens].aliases.emplace_back(kHeadName);
    const ParameterId positions = parameter("wpe.weight", {position_limit, width_}, Role::kTable, {deviation_});

    BlockId stream = model_.add_block(
        {{}, [tokens, positions, rate = request_.dropout_rate("embd_pdrop", 0.1)](const BlockCall& call) {
           const ops::Value what = ops::embedding(call.tape, call.weights[tokens], call.batch.decoder.ids);
           const ops::Value where = ops::embedding(call.tape, call.weights[positions], call.batch.decoder.positions);
           return ops::dropout(call.tape, ops::dropout_add(call.tape, what, where, 0), rate);
         }});
    for (int64_t index = 0; index < layers_; ++index) stream = model_.add_block({{stream}, layer(index)});
    const Normalization final_norm = norm("ln_f");
    const ParameterId head =
        tied ? tokens : model_.add_parameter(kHeadName, {vocab_size, width_}, Role::kTable, {deviation_});
    model_.add_block({{stream}, LossLayer{final_norm, 0, head, vocab_size, 1}, {head}});

    model_.inputs = {false, vocab_size, position_limit};
    model_.leftovers = {"*.attn.bias", "*.attn.masked_bias"};  // Causal masks.
    config_.suggest_class("GPT2LMHeadModel");
    return std::move(model_);
  }

 private:
  TransformerLayer layer(int64_t index) {
    const std::string prefix = concat("h.", index, '.');
    const int64_t hidden = config_.size("n_inner", 4 * width_);
    double scale = config_.flag("scale_attn_weights", true) ? 1 / std::sqrt(width_ / heads_) : 1;
    if (config_.flag("scale_attn_by_inverse_layer_idx", false)) scale /= static_cast<double>(index + 1);
    // Projections into the residual stream start smaller, so that its variance does not grow with depth.
    const double into_stream = deviation_ / std::sqrt(2 * layers_);
    return {.side = &DeviceBatch::decoder,
            .position_bias = false,
            .self_attention = {.norm = norm(prefix + "ln_1"),
                               .project = linear(prefix + "attn.c_attn", width_, 3 * width_, deviation_),
                               .from_encoder = std::nullopt,
                               .out = linear(prefix + "attn.c_proj", width_, width_, into_stream),
                               .heads = heads_,
                               .causal = true,
                               .scale = scale,
                               .dropout_rate = request_.dropout_rate("attn_pdrop", 0.1)},
            .cross_attention = std::nullopt,
            .feed_forward = {.norm = norm(prefix + "ln_2"),
                             .up = linear(prefix + "mlp.c_fc", width_, hidden, deviation_),
                             .down = linear(prefix + "mlp.c_proj", hidden, width_, into_stream),
                             .activation = request_.activation(config_.text("activation_function", "gelu_new"),
                                                               "activation_function"),
                             .dropout_rate = 0},
            .residual_dropout_rate = request_.dropout_rate("resid_pdrop", 0.1)};
  }

  /// The first published files have no "transformer." before their names.
  ParameterId parameter(const std::string& name, std::vector<int64_t> shape, Role role, Initial initial) {
    return model_.add_parameter("transformer." + name, std::move(shape), role, initial, {name});
  }

  Linear linear(const std::string& module, int64_t inputs, int64_t outputs, double deviation) {
    return {{parameter(module + ".weight", {inputs, outputs}, Role::kMatrix, {deviation})},
            parameter(module + ".bias", {outputs}, Role::kVector, {}),
            true};
  }

  Normalization norm(const std::string& module) {
    return {parameter(module + ".weight", {width_}, Role::kVector, {.mean = 1}),
            parameter(module + ".bias", {width_}, Role::kVector, {}), config_.number("layer_norm_epsilon", 1e-5)};
  }

  ModelRequest& request_;
  ModelConfig& config_;
  int64_t width_, heads_, layers_;
  double deviation_;
  Model model_;
};

}  // namespace

Model describe_gpt2(ModelRequest& request) {
  return Gpt2Builder(request).build();
}

}  // namespace ckpt
