#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ckpt {

/// When a beam search that has `num_beams` finished sequences ends: Transformers' false, true and "never".
enum class EarlyStopping : uint8_t { kWhenGainIsUnlikely, kAtOnce, kWhenGainIsImpossible };

/// Names, meanings and defaults are those of Transformers' GenerationConfig. `max_length` and `min_length` count all
/// of the decoder's tokens, the prompt or start token included, and give way to their `_new_tokens` twins.
struct GenerationSettings {
  std::vector<int32_t> eos_token_ids;
  std::optional<int64_t> max_new_tokens, max_length;
  std::optional<int64_t> min_new_tokens, min_length;
  int64_t num_beams = 1;
  double length_penalty = 1;
  EarlyStopping early_stopping = EarlyStopping::kWhenGainIsUnlikely;
  double repetition_penalty = 1;
  int64_t no_repeat_ngram_size = 0;
  std::vector<std::vector<int32_t>> bad_words_ids;  ///< Sequences that are never completed. None is empty.
  std::optional<int32_t> forced_bos_token_id;       ///< Follows the decoder's first token.
  std::vector<int32_t> forced_eos_token_ids;  ///< One of them is the last token of an output of the greatest length.
  bool renormalize_logits = false;            ///< Beams are ranked by probabilities that leave out what is banned.
  bool do_sample = false;
  double temperature = 1;
  int64_t top_k = 50;  ///< 0 keeps every token.
  double top_p = 1;
  uint64_t seed = 0;
};

/// What the user asked for. Giving `temperature`, `top_k` or `top_p` turns sampling on, except that a temperature of
/// 0 turns it off.
struct GenerationOverrides {
  std::optional<int64_t> max_new_tokens, num_beams, top_k;
  std::optional<double> temperature, top_p;
  uint64_t seed = 0;
};

inline constexpr const char* kGenerationConfigFile = "generation_config.json";

/// A model's generation_config.json. Both are empty if it has none.
struct GenerationConfig {
  std::string text;
  std::string origin;  ///< For messages.
};

/// Reads that file or, without one, the same keys from the model's own config, as Transformers does. Logs one warning
/// that lists the keys that would matter to Transformers and are ignored here.
GenerationSettings read_generation_settings(const GenerationConfig& file, const std::string& model_config_json,
                                            const GenerationOverrides& overrides);

/// Drops a least length that even the longest of the answers falls short of, as a summariser's may in another task.
void allow_short_answers(int64_t longest_answer, GenerationSettings& settings);

/// What a model's training means for its generation.
struct TrainedLimits {
  std::optional<int32_t> end_id;                      ///< The token that it has learnt to end an answer with.
  int64_t new_tokens = 0;                             ///< Enough for its answers.
  int64_t prompt_tokens = 0;                          ///< What the decoder holds before them.
  int64_t longest_answer = 0;                         ///< 0 if that is not known.
  std::optional<int32_t> language_id = std::nullopt;  ///< The token of its targets' language.
  bool starts_with_language = false;                  ///< That is the decoder's start token, and not its first output.
};

/// The generation_config.json of an export: the base's settings, which also write in that language, stop at that token
/// and allow that length.
std::string trained_generation_config(const GenerationConfig& base, const std::string& model_config_json,
                                      const TrainedLimits& trained);

}  // namespace ckpt
