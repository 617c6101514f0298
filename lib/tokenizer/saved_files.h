#pragma once

#include <string>
#include <vector>

#include "hub/model_files.h"
#include "tokenizer/tokenizer.h"

namespace ckpt {

/// The tokenizer files of an export: those of `origin`, with `added_tokens`, `languages` and, unless `trained` is null,
/// with its templates in place of the origin's. Transformers 4 and 5 give them the ids of training, whatever
/// config.json lies beside them; a file that is right as it is keeps its bytes. None if the origin has no tokenizer.
FileContents saved_tokenizer_files(const ModelFiles& origin, const std::vector<std::string>& added_tokens,
                                   const ChatSettings* trained, const Languages& languages = {});

}  // namespace ckpt
