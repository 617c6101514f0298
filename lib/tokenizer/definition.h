#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "hub/model_folder.h"
#include "tokenizer/added_tokens.h"
#include "tokenizer/subword_model.h"

namespace ckpt::tokenizer {

/// What a model's tokenizer files say, taken together.
struct Definition {
  std::unique_ptr<SubwordModel> model;
  std::vector<AddedToken> added_tokens;  ///< In the order in which they get their ids. Of repeats, the first counts.
  std::string start_token;               ///< Empty if none is put before a text.
  std::string end_token;
  std::vector<std::filesystem::path> files;
};

/// Reads the files with AutoTokenizer's precedence; empty if there are none.
std::optional<Definition> read_definition(const ModelFolder& folder);

}  // namespace ckpt::tokenizer
