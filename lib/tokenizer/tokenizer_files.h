#pragma once

#include <map>

#include "base/hash.h"
#include "hub/model_files.h"
#include "tokenizer/added_tokens.h"
#include "tokenizer/json_fields.h"
#include "tokenizer/tokenizer.h"

namespace ckpt::tokenizer {

/// Opens a model's tokenizer files, and holds the settings and added tokens that are spread over them.
class TokenizerFiles {
 public:
  explicit TokenizerFiles(const ModelFiles& folder) : folder_(folder) {}

  /// Gathers tokenizer_config.json, the two older files that its `added_tokens_decoder` supersedes, and
  /// tokenizer.json.
  void read_settings();

  bool has(const char* name) const { return folder_.has(name); }

  /// Throws std::invalid_argument if there is no such file.
  std::string open(const char* name);

  /// Of the contents of the files opened so far.
  std::string hash() const { return hasher_.hex(); }

  /// The file that an error is about: the last one opened or blamed.
  const std::string& current() const { return current_; }
  void blame(const char* name) { current_ = name; }

  /// tokenizer.json; null if there is none.
  const SortedJson& pipeline() const { return pipeline_; }
  const SortedJson& settings() const { return settings_; }

  /// What the settings and config.json say that the tokenizer is. Either may be empty.
  struct DeclaredKind {
    std::string class_name, model_type;
  };
  DeclaredKind declared_kind();

  /// The settings as one tokenizer_config.json, whose special tokens are plain strings.
  SortedJson flat_settings() const;

  void set_default(const char* key, const SortedJson& value) { settings_.emplace(key, value); }
  void set_default_extra_tokens(const std::vector<AddedToken>& tokens) { default_extra_tokens_ = tokens; }

  /// The text of a token such as "eos_token"; empty if it is not set.
  std::string named_token(const char* key) const;

  /// As in Transformers, chat_template.jinja counts before the templates in tokenizer_config.json.
  ChatSettings chat_settings();

  /// The named tokens, then the extra ones.
  std::vector<AddedToken> special_tokens() const;

  /// In the order of their ids, perhaps with repeats. A class that builds its own pipeline skips the tokens of
  /// tokenizer.json if the settings list any.
  std::vector<AddedToken> added_tokens(bool runs_pipeline) const;

 private:
  SortedJson open_json_or(const char* name, SortedJson fallback);
  std::vector<AddedToken> named_tokens() const;

  const ModelFiles& folder_;
  Hasher hasher_;
  std::string current_;
  SortedJson settings_;
  SortedJson pipeline_;
  std::map<int64_t, AddedToken> numbered_tokens_;  ///< Those of the settings.
  std::vector<AddedToken> default_extra_tokens_;
};

}  // namespace ckpt::tokenizer
