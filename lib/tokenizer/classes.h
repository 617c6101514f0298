#pragma once

#include "tokenizer/pipeline.h"
#include "tokenizer/tokenizer_files.h"
#include "tokenizer/vocabulary.h"

namespace ckpt::tokenizer {

/// Transformers' class that runs tokenizer.json as it stands.
inline constexpr std::string_view kGenericClass = "TokenizersBackend";

/// One of Transformers' tokenizer classes. All but the generic one take little but the vocabulary from the files, and
/// build their steps themselves.
struct TokenizerClass {
  using Names = std::vector<std::string_view>;

  /// For each stage of tokenizer.json, the steps that the class's files are known to carry. Its own replace them. Any
  /// other step may mean that the vocabulary was made for another class, and is refused.
  struct ReplacedSteps {
    Names normalizer{}, pre_tokenizer{}, decoder{};
  };

  std::string_view name;
  Names model_types;  ///< Those for which it is the default.
  std::vector<std::pair<const char*, const char*>> default_tokens;

  /// From tokenizer.json if `files` has read one, else from the class's own files.
  Vocabulary (*read_vocabulary)(TokenizerFiles& files) = nullptr;

  /// Its normalizer, pre-tokenizer, decoder and model options, in the form of tokenizer.json.
  SortedJson (*describe_steps)(const TokenizerFiles& files, const Vocabulary& vocabulary) = nullptr;
  ReplacedSteps replaced_steps{};

  /// In place of those three, for a class that has no tokenizer.json.
  Pipeline (*make_pipeline)(TokenizerFiles& files) = nullptr;

  const char* start_token_key = nullptr;  ///< The setting that names the token before a text, if `has_own_frame`.
  const char* end_token_key = "eos_token";
  bool has_own_frame = false;  ///< It puts those two around a text, whatever the post-processor says.

  bool resets_special_tokens = false;  ///< It adds them a second time, which resets their options.

  struct LanguageCodes {
    std::string_view wrapper{};  ///< What a code has on both sides in its token.
    bool follow_text = false;
  };
  std::optional<LanguageCodes> language_codes = std::nullopt;

  /// Whether a tokenizer.json can describe it.
  bool has_json_form() const { return make_pipeline == nullptr; }

  /// Whether it runs the steps of the files' tokenizer.json, and builds none.
  bool runs_file(const TokenizerFiles& files) const { return name == kGenericClass && !files.pipeline().is_null(); }
};

/// Reads the settings, picks the class as AutoTokenizer does, and gives the settings its default tokens. Refuses a
/// class that is not in the table.
const TokenizerClass& settle_class(TokenizerFiles& files);
const TokenizerClass& class_named(std::string_view name);

/// Refuses a step of tokenizer.json that is not among the class's `replaced_steps`.
void check_replaced_steps(const TokenizerClass& tokenizer_class, const SortedJson& file);

}  // namespace ckpt::tokenizer
