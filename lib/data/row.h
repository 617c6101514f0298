#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace ckpt::data {

struct PairRow {
  std::string source, target;
};

struct TextRow {
  std::string text;
};

/// The numbers are as the file has them: not yet checked against the vocabulary.
struct TokenRow {
  std::vector<int64_t> input_ids;
  std::optional<std::vector<int64_t>> labels;
};

/// What a file format hands to the encoder.
using Row = std::variant<PairRow, TextRow, TokenRow>;

}  // namespace ckpt::data
