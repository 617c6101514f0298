#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hub/model_folder.h"

namespace ckpt {

/// Text to token ids and back, with the ids that Transformers' AutoTokenizer gives. Safe to share between threads.
class Tokenizer {
 public:
  /// Null if the folder has no tokenizer files. `added_tokens` get the ids that Transformers' `add_tokens` gives them.
  static std::unique_ptr<Tokenizer> load(const ModelFolder& folder, const std::vector<std::string>& added_tokens = {});
  virtual ~Tokenizer() = default;

  /// As `add_special_tokens=False`: no start or end token is added. `text` is valid UTF-8.
  virtual std::vector<int32_t> encode(std::string_view text) const = 0;

  /// Special tokens are spelt out.
  virtual std::string decode(std::span<const int32_t> ids) const = 0;

  /// As `skip_special_tokens=True`.
  virtual std::string decode_without_special(std::span<const int32_t> ids) const = 0;

  /// The token that this tokenizer puts before a text, if it adds one.
  virtual std::optional<int32_t> start_id() const = 0;
  virtual std::optional<int32_t> end_id() const = 0;
  virtual std::optional<int32_t> pad_id() const = 0;

  /// As `len(tokenizer)`: one more than the highest id, added tokens included.
  virtual int64_t size() const = 0;

  /// The local files that an exported model needs for `from_pretrained` to give this tokenizer, each under the
  /// name that it has in a model folder.
  virtual std::vector<std::filesystem::path> files() const = 0;

  /// By file name, what an export must write in place of or besides `files()` to carry the tokens that `load` added.
  virtual std::map<std::string, std::string> rewritten_files() const = 0;
};

}  // namespace ckpt
