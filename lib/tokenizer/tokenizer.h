#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hub/model_files.h"

namespace ckpt {

inline constexpr const char* kToolUseTemplateFile = "additional_chat_templates/tool_use.jinja";

/// What a tokenizer's files say about conversations.
struct ChatSettings {
  std::string chat_template;                        ///< Jinja; empty if the model has none.
  std::string tool_use_template;                    ///< Takes its place for conversations with tools; mostly empty.
  std::map<std::string, std::string> named_tokens;  ///< Variables of both, such as "eos_token".
};

/// The languages of a translation, by their codes in the tokenizer, such as "deu_Latn". Either may be empty.
struct Languages {
  std::string source, target;
};

/// The tokens by which a multilingual model knows the language of a text. One is empty if nothing names it.
struct LanguageTokens {
  std::optional<int32_t> source, target;
  bool follow_text = false;  ///< They come after the end token, and not before the text.
};

/// Text to token ids and back, with the ids that Transformers' AutoTokenizer gives. Safe to share between threads.
class Tokenizer {
 public:
  /// Null if the folder has no tokenizer files. `added_tokens` get the ids that Transformers' `add_tokens` gives them.
  /// `languages` take the place of those that the files name.
  static std::unique_ptr<Tokenizer> load(const ModelFiles& folder, const std::vector<std::string>& added_tokens = {},
                                         const Languages& languages = {});
  virtual ~Tokenizer() = default;

  /// As `add_special_tokens=False`: no start or end token is added. `text` is valid UTF-8.
  virtual std::vector<int32_t> encode(std::string_view text) const = 0;

  /// The same for an encoder-decoder's target, which some tokenizers cut differently.
  virtual std::vector<int32_t> encode_target(std::string_view text) const { return encode(text); }

  /// Special tokens are spelt out.
  virtual std::string decode(std::span<const int32_t> ids) const = 0;

  /// As `skip_special_tokens=True`.
  virtual std::string decode_without_special(std::span<const int32_t> ids) const = 0;

  /// The token that this tokenizer puts before a text, if it adds one.
  virtual std::optional<int32_t> start_id() const = 0;
  virtual std::optional<int32_t> end_id() const = 0;
  virtual std::optional<int32_t> pad_id() const = 0;

  /// Whether Transformers puts the end token after a text.
  virtual bool appends_end_token() const { return true; }

  /// Empty for a tokenizer that has no such tokens.
  virtual std::optional<LanguageTokens> language_tokens() const { return std::nullopt; }

  /// Marian's tags such as ">>deu<<", one of which starts a source if the model writes several languages. Empty for a
  /// tokenizer that reads no such tag.
  virtual std::optional<std::vector<std::string>> language_tags() const { return std::nullopt; }

  /// What stands for text that the vocabulary cannot spell, if there is such text.
  virtual std::optional<int32_t> unknown_id() const = 0;

  /// Whether the token is cut out of a text before the rest is split, so that its neighbours never merge with it.
  virtual bool is_added_token(int32_t id) const = 0;

  virtual const ChatSettings& chat_settings() const = 0;

  /// As `len(tokenizer)`: one more than the highest id, added tokens included.
  virtual int64_t size() const = 0;

  /// A hash of the files that it was read from. Tokens that `load` added are not in it.
  virtual std::string files_hash() const = 0;
};

}  // namespace ckpt
