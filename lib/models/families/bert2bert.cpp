// Transformers' EncoderDecoderModel with a BERT on each side.

#include <ATen/ATen.h>

#include <cmath>

#include "base/text.h"
#include "models/attention_layers.h"
#include "models/size_limits.h"
#include "ops/dropout.h"
#include "ops/embedding.h"

namespace ckpt {
namespace {

using Form = ModelBuilder::Form;

constexpr const char* kPredictions = "decoder.cls.predictions.";

/// What a lone BERT's files call a parameter: with or without "bert.", and in old files with gamma and beta.
std::vector<std::string> names_in_one_bert(const std::string& name) {
  std::string bare = name.substr(name.find('.') + 1);
  if (bare.starts_with("bert.")) bare.erase(0, bare.find('.') + 1);
  std::vector<std::string> names{bare, "bert." + bare};
  if (const size_t norm = bare.rfind("LayerNorm."); norm != std::string::npos) {
    bare = bare.substr(0, norm) + (bare.ends_with(".weight") ? "LayerNorm.gamma" : "LayerNorm.beta");
    names.insert(names.end(), {bare, "bert." + bare});
  }
  return names;
}

/// One side's config.
struct Bert {
  Bert(ModelRequest& request, const char* key) {
    ModelConfig config = request.config.section(key);
    if (config.text("model_type", "") != "bert") config.refuse("model_type", "both sides must be bert");
    if (config.text("position_embedding_type", "absolute") != "absolute") {
      config.refuse("position_embedding_type", "only absolute positions are supported");
    }
    vocab_size = request.settle_vocab_size(config, 30522);
    width = config.size("hidden_size", 768);
    hidden = config.size("intermediate_size", 3072);
    heads = config.size("num_attention_heads", 12);
    if (width % heads != 0)
      config.refuse("num_attention_heads", concat("it must divide hidden_size, which is ", width));
    layers = layer_count(config, "num_hidden_layers", 12);
    positions = config.size("max_position_embeddings", 512);
    token_types = config.size("type_vocab_size", 2);
    padding_id = config.token_id("pad_token_id", 0, vocab_size);
    deviation = config.number("initializer_range", 0.02);
    epsilon = config.number("layer_norm_eps", 1e-12);
    dropout = request.dropout_rate(config, "hidden_dropout_prob", 0.1);
    attention_dropout = request.dropout_rate(config, "attention_probs_dropout_prob", 0.1);
    activation = named_activation(config.text("hidden_act", "gelu"), config, "hidden_act");
    if (key == std::string_view("decoder")) {
      if (!config.flag("tie_word_embeddings", true))
        config.refuse("tie_word_embeddings", "only a tied head is supported");
      config.set_flag("is_decoder", true);
      config.set_flag("add_cross_attention", true);
    }
    request.config.set_section(key, config);
  }

  ops::AttentionSpec attention_spec(bool causal) const {
    return {.heads = heads,
            .key_heads = heads,
            .causal = causal,
            .scale = 1 / std::sqrt(width / heads),
            .dropout_rate = attention_dropout};
  }

  int64_t vocab_size, width, hidden, heads, layers, positions, token_types;
  int32_t padding_id;
  double deviation, epsilon, dropout, attention_dropout;
  ops::Activation activation;
};

class Bert2BertBuilder {
 public:
  explicit Bert2BertBuilder(ModelRequest& request)
      : request_(request),
        config_(request.config),
        builder_(request, request.from_two_berts ? names_in_one_bert : ModelBuilder::Aliases()),
        encoder_(request, "encoder"),
        decoder_(request, "decoder") {}

  Model build() {
    if (encoder_.width != decoder_.width) {
      config_.section("decoder").refuse("hidden_size",
                                        concat("it must equal the encoder's, which is ", encoder_.width));
    }
    if (config_.flag("tie_encoder_decoder", false)) config_.refuse("tie_encoder_decoder", "that is not supported");
    if (!config_.has("decoder_start_token_id"))
      config_.refuse("decoder_start_token_id", "it must be; BERT's is that of [CLS]");
    const int32_t start_id = config_.token_id("decoder_start_token_id", 0, decoder_.vocab_size);
    const int32_t pad_id = config_.token_id("pad_token_id", decoder_.padding_id, decoder_.vocab_size);
    config_.set_number("pad_token_id", pad_id);
    Model& model = builder_.model();

    const BlockId encoded = add_stack(encoder_, "encoder.", std::nullopt).first;
    const auto [decoded, words] = add_stack(decoder_, "decoder.bert.", encoded);
    add_head(decoded, words);

    model.inputs = {true, std::min(encoder_.vocab_size, decoder_.vocab_size),
                    std::min(encoder_.positions, decoder_.positions), start_id, pad_id};
    model.first_decoder_block = encoded + 1;
    model.width = encoder_.width;
    model.leftovers = {"*embeddings.position_ids", "cls.*", "pooler.*", "bert.pooler.*"};
    config_.set_flag("is_encoder_decoder", true);
    config_.set_class("EncoderDecoderModel");
    return builder_.finish();
  }

 private:
  /// An encoder, or given its output, a decoder. Returns the last layer and the word table.
  std::pair<BlockId, Embedding> add_stack(const Bert& bert, const std::string& prefix, std::optional<BlockId> encoded) {
    const Side side = encoded ? Side::kDecoder : Side::kEncoder;
    const auto table = [&](const char* kind, int64_t rows) {
      return builder_.parameter(concat(prefix, "embeddings.", kind, "_embeddings.weight"), {rows, bert.width},
                                Role::kTable, {bert.deviation});
    };
    // PEFT does not know that the decoder's embedding is also its head.
    const std::string module = prefix + "embeddings.word_embeddings";
    const ModelBuilder::PeftView with_head{{module, "decoder.cls.predictions.decoder"}, {}};
    const Embedding words = builder_.embedding(module, bert.vocab_size, bert.width, {bert.deviation},
                                               encoded ? with_head : ModelBuilder::PeftView());
    const ParameterId positions = table("position", bert.positions);
    const ParameterId types = table("token_type", bert.token_types);
    const Normalization first_norm = norm(bert, prefix + "embeddings.LayerNorm");
    if (!encoded) add_pooler();
    BlockId stream = builder_.block(
        {{}, [=](const BlockCall& call) {
           const DeviceTokens& tokens = call.batch.tokens(side);
           const ops::Value what = words(call, tokens.ids, bert.padding_id);
           const ops::Value type = ops::embedding(call.tape, call.weight(types), at::zeros_like(tokens.ids));
           const ops::Value where = ops::embedding(call.tape, call.weight(positions), tokens.positions);
           return ops::dropout(call.tape, first_norm(call, ops::dropout_add(call.tape, what, type, 0), where).normed,
                               bert.dropout);
         }});

    for (int64_t index = 0; index < bert.layers; ++index) {
      const std::string name = concat(prefix, "encoder.layer.", index, '.');
      std::vector sublayers{attention_within(bert, name + "attention.", side)};
      if (encoded) sublayers.push_back(attention_to_encoder(bert, name + "crossattention.", *encoded));
      sublayers.push_back(feed_forward(
          {norm(bert, name + "output.LayerNorm"),
           builder_.linear({{name + "intermediate.dense", bert.hidden, bert.deviation}}, bert.width, Form::kBiased),
           builder_.linear({{name + "output.dense", bert.width, bert.deviation}}, bert.hidden, Form::kBiased),
           bert.activation}));
      stream = builder_.block(post_norm_layer(stream, sublayers, bert.dropout));
    }
    return {stream, words};
  }

  Sublayer attention_within(const Bert& bert, const std::string& prefix, Side side) {
    return self_attention(builder_,
                          {.norm = norm(bert, prefix + "output.LayerNorm"),
                           .query_key_value = square_linear(bert, prefix, {"self.query", "self.key", "self.value"}),
                           .out = square_linear(bert, prefix, {"output.dense"}),
                           .spec = bert.attention_spec(/*causal=*/side == Side::kDecoder),
                           .head_size = bert.width / bert.heads,
                           .side = side});
  }

  Sublayer attention_to_encoder(const Bert& bert, const std::string& prefix, BlockId encoded) {
    const ParameterId first = builder_.model().parameters.size();
    const CrossAttention parts{.norm = norm(bert, prefix + "output.LayerNorm"),
                               .query = square_linear(bert, prefix, {"self.query"}),
                               .key_value = square_linear(bert, prefix, {"self.key", "self.value"}),
                               .out = square_linear(bert, prefix, {"output.dense"}),
                               .spec = bert.attention_spec(/*causal=*/false),
                               .head_size = bert.width / bert.heads,
                               .encoder = encoded};
    if (request_.from_two_berts) may_be_missing_from(first);
    return cross_attention(builder_, parts);
  }

  Linear square_linear(const Bert& bert, const std::string& prefix, std::initializer_list<const char*> names) {
    std::vector<ModelBuilder::Module> modules;
    for (const char* name : names) modules.push_back({prefix + name, bert.width, bert.deviation});
    return builder_.linear(modules, bert.width, Form::kBiased);
  }

  void add_pooler() {
    std::vector<Parameter>& parameters = builder_.model().parameters;
    const ParameterId first = parameters.size();
    builder_.linear({{"encoder.pooler.dense", encoder_.width, encoder_.deviation}}, encoder_.width, Form::kBiased,
                    false);
    for (ParameterId id = first; id < parameters.size(); ++id) parameters[id].inert = true;
  }

  void add_head(BlockId decoded, const Embedding& words) {
    const std::string prefix = kPredictions;
    std::vector<Parameter>& parameters = builder_.model().parameters;
    const ParameterId first = parameters.size();
    const Linear transform = builder_.linear({{prefix + "transform.dense", decoder_.width, decoder_.deviation}},
                                             decoder_.width, Form::kBiased, false);
    const Normalization last_norm = norm(decoder_, prefix + "transform.LayerNorm");
    const ParameterId bias = builder_.by_token(prefix + "bias", {decoder_.vocab_size}, Role::kVector, {});
    // A BERT that was saved for another task has no such head.
    if (request_.from_two_berts) may_be_missing_from(first);
    parameters[words.table].aliases.push_back(prefix + "decoder.weight");
    parameters[bias].aliases.push_back(prefix + "decoder.bias");
    const auto transformed = [=, kind = decoder_.activation](const BlockCall& call) {
      return last_norm(call, ops::activation(call.tape, transform(call, call.stream()), kind, false, 0)).normed;
    };
    builder_.last_block({{decoded}, transformed}, {words, decoder_.vocab_size, 1, bias});
  }

  void may_be_missing_from(ParameterId first) {
    for (Parameter& parameter : std::span(builder_.model().parameters).subspan(first)) {
      if (parameter.stored == Stored::kAlways) parameter.stored = Stored::kMaybe;
    }
  }

  Normalization norm(const Bert& bert, const std::string& module) {
    return builder_.layer_norm(module, bert.width, bert.epsilon);
  }

  ModelRequest& request_;
  ModelConfig& config_;
  ModelBuilder builder_;
  Bert encoder_, decoder_;
};

}  // namespace

Model describe_bert2bert(ModelRequest& request) {
  return Bert2BertBuilder(request).build();
}

ModelConfig join_two_berts(const ModelConfig& encoder, const ModelConfig& decoder, int32_t start_id, int32_t end_id) {
  ModelConfig config(R"({"model_type": "encoder-decoder"})",
                     "the configs of model.encoder_from and model.decoder_from");
  config.set_section("encoder", encoder);
  config.set_section("decoder", decoder);
  config.set_number("decoder_start_token_id", start_id);
  config.set_number("eos_token_id", end_id);
  return config;
}

}  // namespace ckpt
