// T5, T5 v1.1, Flan-T5, mT5, and UMT5, which has a position bias in every layer.

#include <cmath>

#include "base/text.h"
#include "models/attention_layers.h"
#include "models/size_limits.h"
#include "ops/dropout.h"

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
        builder_(request),
        type_(config_.text("model_type", "")),
        multilingual_(type_ != "t5"),
        vocab_size_(request.settle_vocab_size(config_, multilingual_ ? 250112 : 32128)),
        width_(config_.size("d_model", 512)),
        heads_(config_.size("num_heads", multilingual_ ? 6 : 8)),
        head_size_(config_.size("d_kv", 64)),
        hidden_(config_.size("d_ff", multilingual_ ? 1024 : 2048)),
        dropout_(request.dropout_rate(config_, "dropout_rate", 0.1)),
        epsilon_(config_.number("layer_norm_epsilon", 1e-6)),
        initial_factor_(config_.number("initializer_factor", 1)) {
    const std::string kind = config_.text("feed_forward_proj", multilingual_ ? "gated-gelu" : "relu");
    gated_ = config_.flag("is_gated_act", kind.starts_with("gated-"));
    const std::string named = kind == "gated-gelu" ? "gelu_new" : kind.substr(kind.starts_with("gated-") ? 6 : 0);
    const std::string activation = config_.text("dense_act_fn", named);
    activation_ = named_activation(activation, config_, activation == named ? "feed_forward_proj" : "dense_act_fn");
  }

  Model build() {
    require_attention_width(config_, "num_heads", heads_, head_size_);
    const int64_t layers = layer_count(config_, "num_layers", multilingual_ ? 8 : 6);
    const int64_t decoder_layers = layer_count(config_, "num_decoder_layers", layers);
    // Before version 5, Transformers scaled the decoder's output exactly when the head was tied.
    const bool scaled =
        type_ != "mt5" && config_.flag("scale_decoder_outputs", config_.flag("tie_word_embeddings", true));
    if (type_ != "mt5") config_.set_flag("scale_decoder_outputs", scaled);
    std::vector<std::string> aliases{"encoder.embed_tokens.weight", "decoder.embed_tokens.weight"};
    const bool tied = request_.settle_tied_head({"shared.weight", aliases[0], aliases[1]}, true);
    if (tied) aliases.emplace_back(kHeadName);
    Model& model = builder_.model();
    // Transformers 5 calls every T5 tied, and PEFT then shares the trained rows of embedding and head unless their ids
    // differ. So a separate head also trains the padding token's row, and both stacks are named one by one.
    const int32_t pad_id = config_.token_id("pad_token_id", 0, vocab_size_);
    const ModelBuilder::PeftView both_stacks{{"encoder.embed_tokens", "decoder.embed_tokens"}, {}};
    const Embedding shared = table("shared", tied ? ModelBuilder::PeftView() : both_stacks);
    model.parameters[shared.table].aliases = aliases;

    const BlockId encoder = add_stack("encoder", layers, shared, std::nullopt);
    const BlockId encoded = builder_.block(final_norm(encoder, norm("encoder.final_layer_norm"), dropout_));
    const BlockId decoder = add_stack("decoder", decoder_layers, shared, encoded);
    const Normalization last_norm = norm("decoder.final_layer_norm");
    const Head head{tied ? shared : table(kHeadModule, {{}, {pad_id}}), vocab_size_,
                    scaled ? 1 / std::sqrt(width_) : 1};
    builder_.last_block(final_norm(decoder, last_norm, dropout_), head);

    model.inputs = {true, vocab_size_, std::nullopt, config_.token_id("decoder_start_token_id", pad_id, vocab_size_),
                    pad_id};
    // Transformers' default attention lets UMT5's decoder see ahead.
    if (type_ == "umt5") model.loading = {.class_name = "", .needs_eager_attention = true, .needs_untying = !scaled};
    model.first_decoder_block = encoded + 1;
    model.width = width_;
    model.leftovers = {"decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"};
    config_.set_number("decoder_start_token_id", model.inputs.decoder_start_id);
    config_.set_class(concat(type_ == "umt5" ? "U" : "", multilingual_ ? "M" : "", "T5ForConditionalGeneration"));
    return builder_.finish();
  }

 private:
  /// An encoder, or given its output, a decoder. Returns the last layer.
  BlockId add_stack(const std::string& name, int64_t layers, const Embedding& shared, std::optional<BlockId> encoded) {
    const Side side = encoded ? Side::kDecoder : Side::kEncoder;
    const auto embed = [side, shared, rate = dropout_](const BlockCall& call) {
      return ops::dropout(call.tape, shared(call, call.batch.tokens(side).ids), rate);
    };
    BlockId stream = builder_.block({{}, embed, shared.parameters()});
    std::vector<BlockId> biases(type_ == "umt5" ? layers : 1);
    for (size_t index = 0; index < biases.size(); ++index) {
      biases[index] = add_position_bias(concat(name, ".block.", index), !encoded);
    }
    for (int64_t index = 0; index < layers; ++index) {
      const std::string prefix = concat(name, ".block.", index, ".layer.");
      std::vector sublayers{attention_within(prefix + "0.", side, biases[index % biases.size()])};
      if (encoded) sublayers.push_back(attention_to_encoder(prefix + "1.", *encoded));
      sublayers.push_back(dense_layers(prefix + (encoded ? "2." : "1.")));
      stream = builder_.block(pre_norm_layer(stream, sublayers, dropout_));
    }
    return stream;
  }

  /// All layers of a stack may read this block's output, so the table's gradient is summed like any activation's.
  BlockId add_position_bias(const std::string& layer, bool bidirectional) {
    const int64_t count = config_.size("relative_attention_num_buckets", 32);
    const int64_t max_distance = config_.size("relative_attention_max_distance", 128);
    if (count < 4) config_.refuse("relative_attention_num_buckets", "it must be at least 4");
    if (max_distance <= count / 2) {
      config_.refuse("relative_attention_max_distance", "it must be more than half the number of buckets");
    }
    const ParameterId id = builder_.parameter(layer + ".layer.0.SelfAttention.relative_attention_bias.weight",
                                              {count, heads_}, Role::kVector, {for_inputs(width_)});
    return builder_.block(
        {{}, [id, buckets = position_buckets(count, max_distance, bidirectional)](const BlockCall& call) {
           return ops::bias_by_distance(call.tape, call.weight(id), upload(buckets, call.weight(id).value.device()));
         }});
  }

  Sublayer attention_within(const std::string& prefix, Side side, BlockId bias) {
    const std::string module = prefix + "SelfAttention.";
    return self_attention(
        builder_, {.norm = norm(prefix + "layer_norm"),
                   .query_key_value = linear({query(module), to_heads(module + "k"), to_heads(module + "v")}, width_),
                   .out = from_heads(module),
                   .spec = attention_spec(/*causal=*/side == Side::kDecoder),
                   .head_size = head_size_,
                   .side = side,
                   .bias = bias});
  }

  Sublayer attention_to_encoder(const std::string& prefix, BlockId encoded) {
    const std::string module = prefix + "EncDecAttention.";
    return cross_attention(builder_, {.norm = norm(prefix + "layer_norm"),
                                      .query = linear({query(module)}, width_),
                                      .key_value = linear({to_heads(module + "k"), to_heads(module + "v")}, width_),
                                      .out = from_heads(module),
                                      .spec = attention_spec(/*causal=*/false),
                                      .head_size = head_size_,
                                      .encoder = encoded});
  }

  /// T5 does not scale its scores; the queries start smaller instead.
  ops::AttentionSpec attention_spec(bool causal) const {
    return {.heads = heads_, .key_heads = heads_, .causal = causal, .scale = 1, .dropout_rate = dropout_};
  }

  ModelBuilder::Module query(const std::string& module) const {
    return {module + "q", heads_ * head_size_, for_inputs(width_ * head_size_)};
  }

  ModelBuilder::Module to_heads(const std::string& name) const {
    return {name, heads_ * head_size_, for_inputs(width_)};
  }

  Linear from_heads(const std::string& module) {
    return linear({{module + "o", width_, for_inputs(heads_ * head_size_)}}, heads_ * head_size_);
  }

  Sublayer dense_layers(const std::string& prefix) {
    const std::string module = prefix + "DenseReluDense.";
    std::vector<ModelBuilder::Module> up{{module + (gated_ ? "wi_0" : "wi"), hidden_, for_inputs(width_)}};
    if (gated_) up.push_back({module + "wi_1", hidden_, for_inputs(width_)});
    return feed_forward({norm(prefix + "layer_norm"), linear(up, width_),
                         linear({{module + "wo", width_, for_inputs(hidden_), /*quantizable=*/false}}, hidden_),
                         activation_, dropout_});
  }

  double for_inputs(int64_t inputs) const { return initial_factor_ / std::sqrt(inputs); }

  Linear linear(const std::vector<ModelBuilder::Module>& modules, int64_t inputs) {
    return builder_.linear(modules, inputs, ModelBuilder::Form::kPlain);
  }

  Embedding table(const std::string& module, ModelBuilder::PeftView view) {
    return builder_.embedding(module, vocab_size_, width_, {initial_factor_}, std::move(view));
  }

  Normalization norm(const std::string& module) { return builder_.rms_norm(module, width_, epsilon_, initial_factor_); }

  ModelRequest& request_;
  ModelConfig& config_;
  ModelBuilder builder_;
  std::string type_;
  bool multilingual_;
  int64_t vocab_size_, width_, heads_, head_size_, hidden_;
  double dropout_, epsilon_, initial_factor_;
  bool gated_;
  ops::Activation activation_;
};

}  // namespace

Model describe_t5(ModelRequest& request) {
  return T5Builder(request).build();
}

}  // namespace ckpt
