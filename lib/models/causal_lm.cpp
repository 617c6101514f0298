#include "models/causal_lm.h"

#include "base/text.h"

namespace ckpt {

int32_t read_padding_id(const ModelConfig& config, int32_t fallback, int64_t vocab_size) {
  constexpr const char* kKey = "pad_token_id";
  const int32_t id = config.is_null(kKey) ? -1 : config.token_id(kKey, fallback, vocab_size);
  if (id >= vocab_size)
    config.refuse(kKey, concat("its default, ", id, ", is outside the vocabulary; set it to an id or to null"));
  return id;
}

CausalLm::CausalLm(ModelRequest& request, const Defaults& defaults)
    : builder(request),
      prefix(request.text_prefix),
      vocab_size(request.settle_vocab_size(request.config, defaults.vocab_size)),
      width(request.config.size("hidden_size", defaults.width)),
      position_limit(request.config.size("max_position_embeddings", defaults.position_limit)),
      padding_id(read_padding_id(request.config, defaults.padding_id, vocab_size)),
      deviation(request.config.number("initializer_range", 0.02)),
      request_(request),
      tied_(request.settle_tied_head({prefix + "embed_tokens.weight"}, defaults.tied)) {}

BlockId CausalLm::embed(double scale) {
  tokens_ = builder.embedding(prefix + "embed_tokens", vocab_size, width, {deviation});
  if (tied_) builder.tie(tokens_.table, kHeadName);
  return builder.block({{}, [tokens = tokens_, padding = padding_id, scale](const BlockCall& call) {
                          return ops::scaled(call.tape, tokens(call, call.batch.decoder.ids, padding), scale);
                        }});
}

std::string CausalLm::layer_prefix(int64_t layer) const {
  return concat(prefix, "layers.", layer, '.');
}

Sublayer CausalLm::gated_mlp(const std::string& layer, const Normalization& norm, int64_t hidden,
                             ops::Activation activation, bool biased) {
  const std::string module = layer + "mlp.";
  return feed_forward(
      {norm, linear({matrix(module + "gate_proj", hidden), matrix(module + "up_proj", hidden)}, width, biased),
       linear({matrix(module + "down_proj", width)}, hidden, biased), activation});
}

Model CausalLm::finish(BlockId stream, const Normalization& last_norm, const std::string& class_name, double soft_cap) {
  const Head head{.table = tied_ ? tokens_ : builder.embedding(kHeadModule, vocab_size, width, {deviation}),
                  .vocab_size = vocab_size,
                  .soft_cap = soft_cap};
  builder.last_block(final_norm(stream, last_norm, 0), head);
  Model& model = builder.model();
  model.inputs = {false, vocab_size, position_limit};
  model.width = width;
  model.leftovers.emplace_back("*.rotary_emb.inv_freq");
  if (!request_.is_within_multimodal()) request_.config.set_class(class_name);
  return builder.finish();
}

}  // namespace ckpt
