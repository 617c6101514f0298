#pragma once

#include <optional>

#include "hub/model_files.h"
#include "tokenizer/added_tokens.h"
#include "tokenizer/pipeline.h"
#include "tokenizer/tokenizer.h"

namespace ckpt::tokenizer {

/// How a translation's languages are marked.
struct LanguageMarks {
  Languages codes, tokens;  ///< Such as "de" and "__de__".
  bool follow_text = false;
};

/// What a model's tokenizer files say, taken together.
struct Definition {
  std::string class_name;  ///< In Transformers 5, such as "T5Tokenizer".
  Pipeline pipeline;
  std::string
      steps_json;  ///< The steps that the class built, in the form of tokenizer.json. Empty if it ran the file's.
  std::vector<AddedToken> added_tokens;  ///< In the order in which they get their ids.
  std::string start_token;               ///< Empty if none is put before a text.
  std::string appended_token;            ///< What Transformers puts after a text; mostly empty.
  std::string end_token;
  std::string pad_token;
  std::optional<LanguageMarks> languages;  ///< For a class that has language codes.
  bool tidy_spaces = false;                ///< `clean_up_tokenization_spaces`.
  ChatSettings chat;
  std::string files_hash;
  std::string settings_json;  ///< The settings of all files, and the class's default tokens, as one object.
};

/// Whether there are files that a tokenizer could be read from.
bool has_vocabulary(const ModelFiles& folder);

/// Reads the files with AutoTokenizer's precedence; empty if there are none.
/// `new_tokens` follow the files' own added tokens, as Transformers' `add_tokens` puts them.
std::optional<Definition> read_definition(const ModelFiles& folder, const std::vector<std::string>& new_tokens,
                                          const Languages& languages);

/// Gives each distinct added token its id: that of the piece spelt the same, or else the next free one. Returns every
/// token's spelling, by id.
std::vector<std::string> number_added_tokens(Definition& definition);

/// The text by which an added token is found.
std::string spelling_of(const AddedToken& token, const Definition& definition);

}  // namespace ckpt::tokenizer
