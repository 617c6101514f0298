// BART and its kin: mBART, Marian, and M2M100, which is also NLLB.

#include <ATen/ATen.h>

#include <array>
#include <cmath>

#include "base/error.h"
#include "models/attention_layers.h"
#include "models/size_limits.h"
#include "ops/dropout.h"
#include "ops/embedding.h"

namespace ckpt {
namespace {

enum class Kind : uint8_t { kBart, kMBart, kMarian, kM2M100 };

/// What sets one apart from the others, and its defaults in Transformers.
struct Variant {
  Kind kind;
  std::string_view model_type;
  const char* class_name;
  bool pre_norm;          ///< Each sublayer's norm comes first, and one more ends a stack.
  bool learns_positions;  ///< And then normalises the embedding. Otherwise positions are sinusoids.
  int64_t vocab_size;
  int32_t pad_id, end_id;
};

constexpr auto kVariants = std::to_array<Variant>({
    {Kind::kBart, "bart", "BartForConditionalGeneration", false, true, 50265, 1, 2},
    {Kind::kMBart, "mbart", "MBartForConditionalGeneration", true, true, 50265, 1, 2},
    {Kind::kMarian, "marian", "MarianMTModel", false, false, 58101, 58100, 0},
    {Kind::kM2M100, "m2m_100", "M2M100ForConditionalGeneration", true, false, 128112, 1, 2},
});

constexpr int64_t kUnusedPositions = 2;  ///< A learned table starts with these rows.
constexpr double kEpsilon = 1e-5;

/// The files of a model that was saved without its head have no prefix.
std::vector<std::string> bare_name(const std::string& name) {
  return name.starts_with("model.") ? std::vector{name.substr(name.find('.') + 1)} : std::vector<std::string>();
}

/// One stack's sizes.
struct Stack {
  Stack(const ModelConfig& config, Side of_side, int64_t width)
      : side(of_side),
        name(side == Side::kEncoder ? "encoder" : "decoder"),
        layers(layer_count(config, (name + "_layers").c_str(), 12)),
        heads(config.size((name + "_attention_heads").c_str(), 16)),
        hidden(config.size((name + "_ffn_dim").c_str(), 4096)) {
    if (width % heads != 0)
      config.refuse((name + "_attention_heads").c_str(), concat("it must divide d_model, which is ", width));
  }

  Side side;
  std::string name;
  int64_t layers, heads, hidden;
};

class BartBuilder {
 public:
  explicit BartBuilder(ModelRequest& request)
      : request_(request),
        config_(request.config),
        builder_(request, bare_name),
        variant_(*std::ranges::find(kVariants, config_.text("model_type", ""), &Variant::model_type)),
        vocab_size_(request.settle_vocab_size(config_, variant_.vocab_size)),
        width_(config_.size("d_model", 1024)),
        positions_(config_.size("max_position_embeddings", 1024)),
        pad_id_(config_.token_id("pad_token_id", variant_.pad_id, vocab_size_)),
        deviation_(config_.number("init_std", 0.02)),
        embedding_scale_(config_.flag("scale_embedding", is(Kind::kM2M100)) ? std::sqrt(width_) : 1),
        dropout_(request.dropout_rate(config_, "dropout", 0.1)),
        attention_dropout_(request.dropout_rate(config_, "attention_dropout", is(Kind::kM2M100) ? 0.1 : 0)),
        activation_dropout_(request.dropout_rate(config_, "activation_dropout", 0)),
        activation_(named_activation(config_.text("activation_function", is(Kind::kM2M100) ? "relu" : "gelu"), config_,
                                     "activation_function")) {}

  Model build() {
    const Stack encoder(config_, Side::kEncoder, width_);
    const Stack decoder(config_, Side::kDecoder, width_);
    const int32_t start_id = decoder_start_id();
    std::vector<std::string> table_names;
    for (const char* module : {"shared", "encoder.embed_tokens", "decoder.embed_tokens"}) {
      table_names.insert(table_names.end(), {concat("model.", module, ".weight"), concat(module, ".weight")});
    }
    require_one_table(table_names);
    Model& model = builder_.model();
    const Embedding shared = builder_.embedding("model.shared", vocab_size_, width_, {deviation_});
    model.parameters[shared.table].aliases = table_names;
    model.parameters[shared.table].aliases.emplace_back(kHeadName);

    BlockId encoded = add_layers(encoder, shared, std::nullopt);
    if (variant_.pre_norm) encoded = builder_.block(final_norm(encoded, norm("model.encoder.layer_norm"), 0));
    add_head(add_layers(decoder, shared, encoded), shared);

    model.inputs = {true, vocab_size_, positions_, start_id, pad_id_, is(Kind::kMBart)};
    model.first_decoder_block = encoded + 1;
    model.width = width_;
    model.leftovers = {"*coder.version"};
    if (!variant_.learns_positions) model.leftovers.emplace_back("*coder.embed_positions.*");
    warn_of_layer_drop();
    config_.set_number("decoder_start_token_id", start_id);
    if (!config_.has("eos_token_id")) config_.set_number("eos_token_id", variant_.end_id);
    if (is(Kind::kMarian)) config_.set_number("decoder_vocab_size", vocab_size_);
    config_.set_class(variant_.class_name);
    return builder_.finish();
  }

 private:
  bool is(Kind kind) const { return variant_.kind == kind; }

  /// mBART's decoder starts with its target's last token, which for the first mBART is the language.
  int32_t decoder_start_id() const {
    const Tokenizer* tokenizer = is(Kind::kMBart) ? request_.tokenizer() : nullptr;
    const std::optional<LanguageTokens> languages = tokenizer != nullptr ? tokenizer->language_tokens() : std::nullopt;
    if (languages && languages->follow_text && languages->target && *languages->target < vocab_size_)
      return *languages->target;
    return config_.token_id("decoder_start_token_id", is(Kind::kMarian) ? pad_id_ : variant_.end_id, vocab_size_);
  }

  void require_one_table(const std::vector<std::string>& table_names) {
    if (is(Kind::kMarian) && !config_.flag("share_encoder_decoder_embeddings", true)) {
      config_.refuse("share_encoder_decoder_embeddings",
                     "only a model with one vocabulary for both sides is supported");
    }
    if (!config_.flag("tie_word_embeddings", true)) {
      config_.refuse("tie_word_embeddings", "only a model whose head is its embedding is supported");
    }
    if (!request_.settle_tied_head(table_names, true)) {
      throw InputError("model.from: the weights' ", kHeadName,
                       " differs from their embedding, though this family has one ",
                       "table for both; save the model again without the one that is wrong");
    }
  }

  void warn_of_layer_drop() {
    for (const char* key : {"encoder_layerdrop", "decoder_layerdrop"}) {
      if (request_.dropout || config_.dropout_rate(key, is(Kind::kM2M100) ? 0.05 : 0) == 0) continue;
      builder_.model().training_warnings = {
          concat("the model's ", key, " asks to skip layers at random, and every layer is always run here; ",
                 "set model.dropout, for example to 0.1, to train with that rate alone")};
    }
  }

  /// Marian's depend on the whole width, and M2M100's end at exactly a ten-thousandth.
  std::vector<float> sinusoid_frequencies() const {
    const int64_t count = is(Kind::kMarian) ? (width_ + 1) / 2 : width_ / 2;
    const double span =
        is(Kind::kMarian) ? static_cast<double>(width_) / 2 : static_cast<double>(std::max<int64_t>(count - 1, 1));
    std::vector<float> frequencies(count);
    for (int64_t index = 0; index < count; ++index) {
      frequencies[index] = static_cast<float>(std::pow(10000.0, -static_cast<double>(index) / span));
    }
    return frequencies;
  }

  BlockId add_embedding(const Stack& stack, const Embedding& shared) {
    const std::string prefix = concat("model.", stack.name, '.');
    const auto words = [shared, side = stack.side, pad_id = pad_id_, scale = embedding_scale_](const BlockCall& call) {
      return ops::scaled(call.tape, shared(call, call.batch.tokens(side).ids, pad_id), scale);
    };
    Block block{{}, {}, shared.parameters()};
    if (variant_.learns_positions) {
      const ParameterId table = builder_.parameter(prefix + "embed_positions.weight",
                                                   {positions_ + kUnusedPositions, width_}, Role::kTable, {deviation_});
      block.forward = [words, table, side = stack.side, first_norm = norm(prefix + "layernorm_embedding"),
                       rate = dropout_](const BlockCall& call) {
        const ops::Value what = words(call);
        const ops::Value where =
            ops::embedding(call.tape, call.weight(table), call.batch.tokens(side).positions.add(kUnusedPositions));
        return ops::dropout(call.tape, first_norm(call, what, where).normed, rate);
      };
    } else {
      block.forward = [words, side = stack.side, frequencies = sinusoid_frequencies(),
                       first = is(Kind::kM2M100) ? pad_id_ + 1 : 0, rate = dropout_](const BlockCall& call) {
        const ops::Value what = words(call);
        const at::Tensor where =
            ops::sinusoids(call.batch.tokens(side).positions.add(first), upload(frequencies, what.data.device()),
                           what.data.size(1), what.data.scalar_type());
        return ops::dropout(call.tape, ops::dropout_add(call.tape, what, {where, {}}, 0), rate);
      };
    }
    return builder_.block(std::move(block));
  }

  /// An encoder, or given its output, a decoder. Returns the last layer.
  BlockId add_layers(const Stack& stack, const Embedding& shared, std::optional<BlockId> encoded) {
    BlockId stream = add_embedding(stack, shared);
    for (int64_t index = 0; index < stack.layers; ++index) {
      const std::string prefix = concat("model.", stack.name, ".layers.", index, '.');
      std::vector sublayers{attention_within(stack, prefix + "self_attn")};
      if (encoded) sublayers.push_back(attention_to_encoder(stack, prefix + "encoder_attn", *encoded));
      sublayers.push_back(
          feed_forward({norm(prefix + "final_layer_norm"), linear(prefix, {"fc1"}, width_, stack.hidden),
                        linear(prefix, {"fc2"}, stack.hidden, width_), activation_, activation_dropout_}));
      stream = builder_.block((variant_.pre_norm ? pre_norm_layer : post_norm_layer)(stream, sublayers, dropout_));
    }
    return stream;
  }

  Sublayer attention_within(const Stack& stack, const std::string& module) {
    return self_attention(builder_,
                          {.norm = norm(module + "_layer_norm"),
                           .query_key_value = linear(module, {".q_proj", ".k_proj", ".v_proj"}, width_, width_),
                           .out = linear(module, {".out_proj"}, width_, width_),
                           .spec = attention_spec(stack, /*causal=*/stack.side == Side::kDecoder),
                           .head_size = width_ / stack.heads,
                           .side = stack.side});
  }

  Sublayer attention_to_encoder(const Stack& stack, const std::string& module, BlockId encoded) {
    return cross_attention(builder_, {.norm = norm(module + "_layer_norm"),
                                      .query = linear(module, {".q_proj"}, width_, width_),
                                      .key_value = linear(module, {".k_proj", ".v_proj"}, width_, width_),
                                      .out = linear(module, {".out_proj"}, width_, width_),
                                      .spec = attention_spec(stack, /*causal=*/false),
                                      .head_size = width_ / stack.heads,
                                      .encoder = encoded});
  }

  ops::AttentionSpec attention_spec(const Stack& stack, bool causal) const {
    return {.heads = stack.heads,
            .key_heads = stack.heads,
            .causal = causal,
            .scale = 1 / std::sqrt(width_ / stack.heads),
            .dropout_rate = attention_dropout_};
  }

  void add_head(BlockId decoded, const Embedding& shared) {
    Block last{{decoded}, [](const BlockCall& call) { return call.stream(); }};
    if (variant_.pre_norm) last = final_norm(decoded, norm("model.decoder.layer_norm"), 0);
    Head head{shared, vocab_size_};
    if (!is(Kind::kM2M100)) {
      head.bias = builder_.by_token("final_logits_bias", {1, vocab_size_}, Role::kVector, {});
      builder_.model().parameters[*head.bias].inert = true;
    }
    builder_.last_block(std::move(last), head);
  }

  Linear linear(const std::string& prefix, std::initializer_list<const char*> names, int64_t inputs, int64_t outputs) {
    std::vector<ModelBuilder::Module> modules;
    for (const char* name : names) modules.push_back({prefix + name, outputs, deviation_});
    return builder_.linear(modules, inputs, ModelBuilder::Form::kBiased);
  }

  Normalization norm(const std::string& module) { return builder_.layer_norm(module, width_, kEpsilon); }

  ModelRequest& request_;
  ModelConfig& config_;
  ModelBuilder builder_;
  Variant variant_;
  int64_t vocab_size_, width_, positions_;
  int32_t pad_id_;
  double deviation_, embedding_scale_, dropout_, attention_dropout_, activation_dropout_;
  ops::Activation activation_;
};

}  // namespace

Model describe_bart(ModelRequest& request) {
  return BartBuilder(request).build();
}

}  // namespace ckpt
