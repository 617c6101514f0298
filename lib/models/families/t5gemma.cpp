// T5Gemma, whose two stacks are Gemma 2's and may differ in width. And T5Gemma 2, whose stacks are Gemma 3's and share
// an embedding, whose decoder merges self- and cross-attention, and whose encoder has a vision tower beside it.

#include <cmath>

#include "base/text.h"
#include "models/causal_lm.h"
#include "models/gemma_stack.h"
#include "ops/dropout.h"

namespace ckpt {
namespace {

constexpr const char* kDecoder = "model.decoder.";
constexpr const char* kHead = "lm_head.out_proj";

class T5GemmaBuilder {
 public:
  explicit T5GemmaBuilder(ModelRequest& request)
      : request_(request),
        config_(request.config),
        builder_(request),
        is_t5gemma2_(config_.text("model_type", "") == "t5gemma2"),
        encoder_prefix_(is_t5gemma2_ ? "model.encoder.text_model." : "model.encoder."),
        encoder_config_(is_t5gemma2_ ? config_.section("encoder").section("text_config") : config_.section("encoder")),
        decoder_config_(config_.section("decoder")),
        vocab_size_(settle_vocab_size()),
        dropout_(request.dropout_rate(config_, "dropout_rate", 0)),
        attention_dropout_(request.dropout_rate(config_, "attention_dropout", 0)),
        encoder_(builder_, encoder_config_, {is_t5gemma2_, Side::kEncoder, dropout_, attention_dropout_}),
        decoder_(builder_, decoder_config_, {is_t5gemma2_, Side::kDecoder, dropout_, attention_dropout_}),
        pad_id_(decoder_config_.token_id("pad_token_id", 0, vocab_size_)) {}

  Model build() {
    if (is_t5gemma2_) request_.renamings = {{encoder_prefix_, {"model.encoder.", encoder_prefix_}}};
    if (is_t5gemma2_ && encoder_.width != decoder_.width) {
      decoder_config_.refuse("hidden_size", concat("it must be the encoder's, ", encoder_.width));
    }
    const std::string tied_to = concat(is_t5gemma2_ ? encoder_prefix_ : kDecoder, "embed_tokens.weight");
    const bool tied = request_.settle_tied_head({tied_to}, true, concat(kHead, ".weight"));
    if (is_t5gemma2_ && !tied)
      config_.refuse("tie_word_embeddings", "T5Gemma 2 has one table; use a model that ties it");
    const int32_t start_id = decoder_config_.token_id("bos_token_id", 2, vocab_size_);

    const Tokens sources = declare_tokens(encoder_prefix_, encoder_, encoder_config_);
    const BlockId encoded = add_encoder(sources);
    // With added tokens under LoRA, PEFT ties the head's trained rows to the encoder's, unless their ids differ. So the
    // decoder's table also trains the padding token's row.
    const ModelBuilder::PeftView with_head{{concat(kDecoder, "embed_tokens"), kHead}, {pad_id_}};
    const Tokens targets =
        is_t5gemma2_ ? share_with_decoder(sources)
                     : declare_tokens(kDecoder, decoder_, decoder_config_, tied ? with_head : ModelBuilder::PeftView());
    const BlockId decoded = add_decoder(targets, encoded);
    const Normalization last_norm = decoder_.norm(concat(kDecoder, "norm"));
    if (tied) builder_.tie(targets.table.table, concat(kHead, ".weight"));
    const Head head{.table = tied ? targets.table
                                  : builder_.embedding(kHead, vocab_size_, decoder_.width,
                                                       {decoder_.deviation / std::sqrt(vocab_size_)}),
                    .vocab_size = vocab_size_,
                    .soft_cap = decoder_.logit_cap};
    builder_.last_block(final_norm(decoded, last_norm, dropout_), head);

    Model& model = builder_.model();
    model.inputs = {true, vocab_size_, std::min(encoder_.position_limit, decoder_.position_limit), start_id, pad_id_};
    model.inputs.has_decoder_tokenizer = true;
    model.first_decoder_block = encoded + 1;
    model.width = decoder_.width;
    for (BlockId block = 0; block <= encoded; ++block) model.blocks[block].width = encoder_.width;
    if (is_t5gemma2_) {
      model.carries = [](const std::string& name) {
        return name.starts_with("model.encoder.vision_tower.") ||
               name.starts_with("model.encoder.multi_modal_projector.");
      };
    }
    config_.set_number("decoder_start_token_id", start_id);
    config_.set_class(is_t5gemma2_ ? "T5Gemma2ForConditionalGeneration" : "T5GemmaForConditionalGeneration");
    return builder_.finish();
  }

 private:
  struct Tokens {
    Embedding table;
    int32_t padding_id;
    /// T5Gemma 2 has a row of its own for the token that ends an image. Text does not train it.
    std::optional<ParameterId> image_end = std::nullopt;
    int32_t image_end_id = 0;
  };

  /// The config has it in up to four places.
  int64_t settle_vocab_size() {
    const int64_t fallback = is_t5gemma2_ ? 262208 : 256000;
    const int64_t size = request_.settle_vocab_size(decoder_config_, fallback);
    if (request_.settle_vocab_size(encoder_config_, fallback) != size) {
      encoder_config_.refuse("vocab_size",
                             concat("both sides share one tokenizer, so it must be the decoder's, ", size));
    }
    ModelConfig encoder = config_.section("encoder");
    if (is_t5gemma2_) encoder.set_section("text_config", encoder_config_);
    if (encoder.has("vocab_size")) encoder.set_number("vocab_size", size);
    config_.set_section("encoder", is_t5gemma2_ ? encoder : encoder_config_);
    config_.set_section("decoder", decoder_config_);
    config_.set_number("vocab_size", size);
    return size;
  }

  Tokens declare_tokens(const std::string& prefix, const GemmaStack& stack, const ModelConfig& config,
                        ModelBuilder::PeftView view = {}) {
    Tokens tokens{
        builder_.embedding(prefix + "embed_tokens", vocab_size_, stack.width, {stack.deviation}, std::move(view)),
        read_padding_id(config, 0, vocab_size_)};
    if (!is_t5gemma2_) return tokens;
    tokens.image_end = builder_.buffer(prefix + "embed_tokens.eoi_embedding", {stack.width}, Role::kTable, {});
    tokens.image_end_id = static_cast<int32_t>(config_.section("encoder").count("eoi_token_index", 256000));
    return tokens;
  }

  Tokens share_with_decoder(const Tokens& tokens) {
    builder_.tie(tokens.table.table, concat(kDecoder, "embed_tokens.weight"));
    builder_.tie(tokens.image_end.value(), concat(kDecoder, "embed_tokens.eoi_embedding"));
    return tokens;
  }

  BlockId embed(const Tokens& tokens, Side side, int64_t width) {
    Block block{{}, {}, tokens.table.parameters()};
    if (tokens.image_end) block.borrowed.push_back(*tokens.image_end);
    block.forward = [tokens, side, width, rate = dropout_](const BlockCall& call) {
      const at::Tensor& ids = call.batch.tokens(side).ids;
      ops::Value rows = ops::scaled(call.tape, tokens.table(call, ids, tokens.padding_id), std::sqrt(width));
      if (tokens.image_end) {
        const at::Tensor row = call.weight(*tokens.image_end).value.narrow(0, 0, width);
        rows = ops::with_row_for_token(call.tape, rows, ids, tokens.image_end_id, row);
      }
      return ops::dropout(call.tape, rows, rate);
    };
    return builder_.block(std::move(block));
  }

  BlockId add_encoder(const Tokens& tokens) {
    BlockId stream = embed(tokens, Side::kEncoder, encoder_.width);
    encoder_.add_rope_blocks();
    for (int64_t layer = 0; layer < encoder_.layers(); ++layer) {
      const std::string prefix = concat(encoder_prefix_, "layers.", layer, '.');
      const Sublayer attention = self_attention(builder_, encoder_.attention(prefix, "pre_self_attn_layernorm", layer));
      stream = builder_.block(pre_norm_layer(
          stream, {encoder_.with_branch_norm(attention, prefix + "post_self_attn_layernorm"), encoder_.mlp(prefix)},
          dropout_));
    }
    return builder_.block(final_norm(stream, encoder_.norm(encoder_prefix_ + "norm"), dropout_));
  }

  /// Returns the last layer.
  BlockId add_decoder(const Tokens& tokens, BlockId encoded) {
    BlockId stream = embed(tokens, Side::kDecoder, decoder_.width);
    decoder_.add_rope_blocks();
    for (int64_t layer = 0; layer < decoder_.layers(); ++layer) {
      const std::string prefix = concat(kDecoder, "layers.", layer, '.');
      const SelfAttention parts = decoder_.attention(prefix, "pre_self_attn_layernorm", layer);
      const Sublayer attention =
          is_t5gemma2_ ? merged_attention(builder_, parts, encoded) : self_attention(builder_, parts);
      std::vector sublayers{decoder_.with_branch_norm(attention, prefix + "post_self_attn_layernorm")};
      if (!is_t5gemma2_) sublayers.push_back(decoder_.attention_to_encoder(prefix, encoded, encoder_.width));
      sublayers.push_back(decoder_.mlp(prefix));
      stream = builder_.block(pre_norm_layer(stream, sublayers, dropout_));
    }
    return stream;
  }

  ModelRequest& request_;
  ModelConfig& config_;
  ModelBuilder builder_;
  bool is_t5gemma2_;
  std::string encoder_prefix_;
  ModelConfig encoder_config_, decoder_config_;
  int64_t vocab_size_;
  double dropout_, attention_dropout_;
  GemmaStack encoder_, decoder_;
  int32_t pad_id_;
};

}  // namespace

Model describe_t5gemma(ModelRequest& request) {
  return T5GemmaBuilder(request).build();
}

}  // namespace ckpt
