#pragma once

#include <optional>

#include "config/settings.h"
#include "models/model.h"
#include "models/model_config.h"
#include "ops/kernels/activation.h"
#include "tokenizer/tokenizer.h"
#include "weights/weight_files.h"

namespace ckpt {

inline constexpr const char* kHeadModule = "lm_head";
inline constexpr const char* kHeadName = "lm_head.weight";
inline constexpr const char* kPlainTextPrefix = "model.";

/// Weight files may name a tensor otherwise than Transformers names its module, which is the name that PEFT uses.
struct Renaming {
  std::string module_prefix;
  std::vector<std::string> file_prefixes;  ///< Published models have the first, and so do exports.
};

/// What a family describes its model from.
struct ModelRequest {
  ModelConfig config;
  std::optional<double> dropout = std::nullopt;  ///< Overrides every rate but LoRA's.
  const WeightFiles* files = nullptr;            ///< If given, they have the last word on whether the head is tied.
  const LoraSettings* lora = nullptr;
  bool quantizes = false;      ///< Whether the projections are held in NF4.
  int64_t tokenizer_size = 0;  ///< Set if tokens were added, so that the vocabulary grows to hold them.
  std::vector<int32_t> trained_token_ids = {};  ///< Under LoRA, the tokens whose rows are trained too.
  bool from_two_berts = false;                  ///< The weights come from two encoders' files, with no cross-attention.
  std::function<const Tokenizer*()> tokenizer = [] { return nullptr; };  ///< It is loaded only if a family asks.
  std::string text_prefix = kPlainTextPrefix;  ///< Of a decoder's modules. A multimodal model has a longer one.
  std::vector<Renaming> renamings = {};

  bool is_within_multimodal() const { return text_prefix != kPlainTextPrefix; }

  /// What files may call the tensor that has this name in Transformers, beginning with its name in an export.
  std::vector<std::string> spellings(const std::string& name) const;

  double dropout_rate(const ModelConfig& from, const char* key, double fallback) const {
    return dropout.value_or(from.dropout_rate(key, fallback));
  }

  /// The result is written back to the config.
  int64_t settle_vocab_size(ModelConfig& in, int64_t fallback) const;

  /// Whether the head is the embedding, which goes by any of these names. Configs of models with a separate head
  /// often say that it is, so a stored head that differs unties it. The answer is written back to the config.
  bool settle_tied_head(const std::vector<std::string>& embedding_names, bool fallback,
                        const std::string& head_name = kHeadName);
};

/// Reads one of Transformers' activation names, which came from that key.
kernels::Activation named_activation(const std::string& name, const ModelConfig& config, const char* key);

/// Chooses the family by `model_type`.
Model describe_model(ModelRequest& request);

// Each family reads its whole config before it builds a layer: GCC 12 frees parts of an aggregate twice if an
// exception leaves its initialiser.
Model describe_t5(ModelRequest& request);
Model describe_bart(ModelRequest& request);
Model describe_gpt2(ModelRequest& request);
Model describe_llama(ModelRequest& request);
Model describe_gemma(ModelRequest& request);
Model describe_gemma4(ModelRequest& request);
Model describe_t5gemma(ModelRequest& request);
Model describe_qwen3_5(ModelRequest& request);
Model describe_bert2bert(ModelRequest& request);

/// The config of an encoder-decoder made of two BERTs, with the decoder's tokens as its tokenizer gives them.
ModelConfig join_two_berts(const ModelConfig& encoder, const ModelConfig& decoder, int32_t start_id, int32_t end_id);

}  // namespace ckpt
