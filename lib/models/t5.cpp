// T5, T5 v1.1, Flan-T5 and mT5.

#include <cmath>

#include "base/text.h"
#include "models/family.h"
#include "models/layers.h"
#include "ops/dropout.h"
#include "ops/embedding.h"

namespace ckpt {
namespace {

/// The bucket of each distance that a bias table covers. Near distances have a bucket each; farther ones share
/// buckets that widen logarithmically up to `max_distance`. A decoder has buckets only for looking back.
std::vector<int32_t> position_buckets(int64_t bucket_count, int64_t max_distance, bool bidirectional) {
  const int64_t per_direction = bidirectional ? bucket_count / 2 : bucket_count;
  const int64_t exact = per_direction / 2;
  const auto log_range = static_cast<float>(std::log(static_cast<double>(max_distance) / static_cast<double>(exact)));
  const int64_t reach = ops::bias_reach(max_distance);
  std::vector<int32_t> buckets;
  for (int64_t distance = -reach; distance <= reach; ++distance) {
    int64_t bucket = bidirectional ? std::abs(distance) : std::max<int64_t>(-distance, 0);
    if (bucket >= exact) {
      // In fp32, as Transformers does it: some distances fall right on a bucket's edge.
      const float share = std::log(static_cast<float>(bucket) / static_cast<float>(exact)) / log_range;
      bucket =
          std::min(per_direction - 1, exact + static_cast<int64_t>(share * static_cast<float>(per_direction - exact)));
    }
    buckets.push_back(static_cast<int32_t>(bidirectional && distance > 0 ? bucket + per_direction : bucket));
  }
  return buckets;
}

class T5Builder {
 public:
  explicit T5Builder(ModelRequest& request)
      : request_(request),
        config_(request.config),
        multilingual_(config_.text("model_type", "") == "mt5"),
        vocab_size_(config_.size("vocab_size", multilingual_ ? 250112 : 32128)),
        width_(config_.size("d_model", 512)),
        heads_(config_.size("num_heads", multilingual_ ? 6 : 8)),
        head_size_(config_.size("d_kv", 64)),
        hidden_(config_.size("d_ff", multilingual_ ? 1024 : 2048)),
        dropout_(request.dropout_rate("dropout_rate", 0.1)),
        initial_factor_(config_.number("initializer_factor", 1)) {}

  Model build() {
    // Before version 5, Transformers scaled the decoder's output exactly when the head was tied.
    const bool scaled =
        !multilingual_ && config_.flag("scale_decoder_outputs", config_.flag("tie_word_embeddings", true));
    if (!multilingual_) config_.set_flag("scale_decoder_outputs", scaled);
    std::vector<std::string> aliases{"encoder.embed_tokens.weight", "decoder.embed_tokens.weight"};
    const bool tied = request_.settle_tied_head({"shared.weight", aliases[0], aliases[1]});
    if (tied) aliases.emplace_back(kHeadName);
    const ParameterId shared = table("shared.weight", aliases);

    const int64_t layers = config_.size("num_layers", multilingual_ ? 8 : 6);
    const BlockId encoder = add_stack("encoder", layers, shared, std::nullopt);
    const BlockId encoded = model_.add_block(
        {{encoder}, [final_norm = norm("encoder.final_layer_norm"), rate = dropout_](const BlockCall& call) {
           return ops::dropout(call.tape, final_norm(call, call.inputs[0]).normed, rate);
         }});
    const BlockId decoder = add_stack("decoder", config_.size("num_decoder_layers", layers), shared, encoded);
    const Normalization final_norm = norm("decoder.final_layer_norm");
    const ParameterId head = tied ? shared : table(kHeadName, {});
    const double head_scale = scaled ? 1 / std::sqrt(width_) : 1;
    model_.add_block({{decoder}, LossLayer{final_norm, dropout_, head, vocab_size_, head_scale}, {head}});

    const int32_t pad_id = config_.token_id("pad_token_id", 0, vocab_size_);
    model_.inputs = {true, vocab_size_, std::nullopt, config_.token_id("decoder_start_token_id", pad_id, vocab_size_),
                     pad_id};
    model_.leftovers = {"decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"};
    config_.set_number("decoder_start_token_id", model_.inputs.decoder_start_id);
    config_.suggest_class(multilingual_ ? "MT5ForConditionalGeneration" : "T5ForConditionalGeneration");
    return std::move(model_);
  }

 private:
  /// An encoder, or given its output, a decoder. Returns the last layer.
  BlockId add_stack(const std::string& name, int64_t layers, ParameterId shared, std::optional<BlockId> encoded) {
    const Side side = encoded ? &DeviceBatch::decoder : &DeviceBatch::encoder;
    const auto embed = [side, shared, rate = dropout_](const BlockCall& call) {
      return ops::dropout(call.tape, ops::embedding(call.tape, call.weights[shared], (call.batch.*side).ids), rate);
    };
    BlockId stream = model_.add_block({{}, embed, {shared}});
    const BlockId bias = add_position_bias(name, !encoded);
    for (int64_t index = 0; index < layers; ++index) {
      const std::string prefix = concat(name, ".block.", index, ".layer.");
      const TransformerLayer layer{side,
                                   true,
                                   attention(prefix + "0.", false, encoded.has_value()),
                                   encoded ? std::optional(attention(prefix + "1.", true, false)) : std::nullopt,
                                   feed_forward(prefix + (encoded ? "2." : "1.")),
                                   dropout_};
      stream = model_.add_block({encoded ? std::vector{stream, bias, *encoded} : std::vector{stream, bias}, layer});
    }
    return stream;
  }

  /// Every layer of a stack reads this block's output, so the table's gradient is summed like any activation's.
  BlockId add_position_bias(const std::string& stack, bool bidirectional) {
    const int64_t count = config_.size("relative_attention_num_buckets", 32);
    const int64_t max_distance = config_.size("relative_attention_max_distance", 128);
    if (count < 4) config_.refuse("relative_attention_num_buckets", "it must be at least 4");
    if (max_distance <= count / 2) {
      config_.refuse("relative_attention_max_distance", "it must be more than half the number of buckets");
    }
    const ParameterId id = model_.add_parameter(stack + ".block.0.layer.0.SelfAttention.relative_attention_bias.weight",
                                                {count, heads_}, Role::kVector, for_inputs(width_));
    return model_.add_block(
        {{}, [id, buckets = position_buckets(count, max_distance, bidirectional)](const BlockCall& call) {
           return ops::bias_by_distance(call.tape, call.weights[id], upload(buckets, call.weights[id].value.device()));
         }});
  }

  AttentionLayer attention(const std::string& prefix, bool cross, bool causal) {
    const std::string module = prefix + (cross ? "EncDecAttention." : "SelfAttention.");
    const int64_t inner = heads_ * head_size_;
    // T5 does not scale its scores; the queries start smaller instead.
    const ParameterId query =
        model_.add_parameter(module + "q.weight", {inner, width_}, Role::kMatrix, for_inputs(width_ * head_size_));
    const ParameterId key = matrix(module + "k", inner, width_);
    const ParameterId value = matrix(module + "v", inner, width_);
    return {.norm = norm(prefix + "layer_norm"),
            .project = {cross ? std::vector{query} : std::vector{query, key, value}},
            .from_encoder = cross ? std::optional(Linear{{key, value}}) : std::nullopt,
            .out = {{matrix(module + "o", width_, inner)}},
            .heads = heads_,
            .causal = causal,
            .scale = 1,
            .dropout_rate = dropout_};
  }

  FeedForwardLayer feed_forward(const std::string& prefix) {
    const std::string kind = config_.text("feed_forward_proj", multilingual_ ? "gated-gelu" : "relu");
    const bool gated = config_.flag("is_gated_act", kind.starts_with("gated-"));
    const std::string named = kind == "gated-gelu" ? "gelu_new" : kind.substr(kind.starts_with("gated-") ? 6 : 0);
    const std::string activation = config_.text("dense_act_fn", named);
    const std::string module = prefix + "DenseReluDense.";
    Linear up{{matrix(module + (gated ? "wi_0" : "wi"), hidden_, width_)}};
    if (gated) up.matrices.push_back(matrix(module + "wi_1", hidden_, width_));
    return {norm(prefix + "layer_norm"),
            up,
            {{matrix(module + "wo", width_, hidden_)}},
            request_.activation(activation, activation == named ? "feed_forward_proj" : "dense_act_fn"),
            dropout_};
  }

  Initial for_inputs(int64_t inputs) const { return {initial_factor_ / std::sqrt(inputs)}; }

  ParameterId matrix(const std::string& module, int64_t outputs, int64_t inputs) {
    return model_.add_parameter(module + ".weight", {outputs, inputs}, Role::kMatrix, for_inputs(inputs));
  }

  ParameterId table(const std::string& name, const std::vector<std::string>& aliases) {
    return model_.add_parameter(name, {vocab_size_, width_}, Role::kTable, {initial_factor_}, aliases);
  }

  Normalization norm(const std::string& module) {
    return {model_.add_parameter(module + ".weight", {width_}, Role::kVector, {.mean = initial_factor_}), std::nullopt,
            config_.number("layer_norm_epsilon", 1e-6)};
  }

  ModelRequest& request_;
  ModelConfig& config_;
  bool multilingual_;
  int64_t vocab_size_, width_, heads_, head_size_, hidden_;
  double dropout_, initial_factor_;
  Model model_;
};

}  // namespace

Model describe_t5(ModelRequest& request) {
  return T5Builder(request).build();
}

}  // namespace ckpt
