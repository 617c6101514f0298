#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ckpt::tokenizer {

/// The step that cuts a word into the pieces of a vocabulary.
class SubwordModel {
 public:
  virtual ~SubwordModel() = default;

  /// The spelling of each token, by id.
  virtual const std::vector<std::string>& pieces() const = 0;

  /// What stands for text that no piece covers. Nothing if every text can be spelt.
  virtual std::optional<int32_t> unknown_id() const { return std::nullopt; }

  /// Whether a word may start with one piece such as `>>deu<<`.
  virtual bool takes_language_tag() const { return false; }

  /// Appends the ids of a word that is not empty.
  virtual void encode(std::string_view word, std::vector<int32_t>& ids) const = 0;
};

}  // namespace ckpt::tokenizer
