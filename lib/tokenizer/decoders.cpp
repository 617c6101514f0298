#include "tokenizer/decoders.h"

#include <charconv>
#include <optional>
#include <unordered_map>

#include "base/replace.h"
#include "tokenizer/alphabets.h"
#include "tokenizer/unicode.h"

namespace ckpt::tokenizer {

std::string with_tidy_spaces(std::string text) {
  for (const std::string_view spaced : {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
    if (text.find(spaced) != std::string::npos) text = replace_all(text, spaced, replace_all(spaced, " ", ""));
  }
  return text;
}

namespace decoders {
namespace {

using Tokens = std::vector<std::string>;

std::optional<char> byte_of_piece(const std::string& token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  const bool is_hex = std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5];
  return is_hex ? std::optional(static_cast<char>(byte)) : std::nullopt;
}

/// One stray byte spoils a whole run of byte pieces, as it does in Transformers.
void end_run(std::string& bytes, Tokens& tokens) {
  if (!unicode::is_valid(bytes)) {
    tokens.insert(tokens.end(), bytes.size(), "\uFFFD");
  } else if (!bytes.empty()) {
    tokens.push_back(bytes);
  }
  bytes.clear();
}

/// A token with a character that spells no byte, such as an added one, is plain text.
std::string bytes_of_token(const std::string& token) {
  static const auto byte_of_character = [] {
    std::unordered_map<int32_t, char> bytes;
    for (size_t byte = 0; byte < kByteLevelCharacters.size(); ++byte) {
      bytes[kByteLevelCharacters[byte]] = static_cast<char>(byte);
    }
    return bytes;
  }();
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const auto [code, size] = unicode::first_character(rest);
    const auto found = byte_of_character.find(code);
    if (found == byte_of_character.end()) return token;
    bytes += found->second;
    rest.remove_prefix(size);
  }
  return bytes;
}

}  // namespace

Decoder byte_fallback() {
  return [](Tokens& tokens) {
    Tokens decoded;
    std::string run;
    for (std::string& token : tokens) {
      if (const auto byte = byte_of_piece(token)) {
        run += *byte;
      } else {
        end_run(run, decoded);
        decoded.push_back(std::move(token));
      }
    }
    end_run(run, decoded);
    tokens = std::move(decoded);
  };
}

Decoder byte_level() {
  return [](Tokens& tokens) {
    std::string bytes;
    for (const std::string& token : tokens) bytes += bytes_of_token(token);
    tokens.assign(1, unicode::replace_invalid(bytes));
  };
}

Decoder each_token(Normalizer rewrite) {
  return [rewrite = std::move(rewrite)](Tokens& tokens) {
    for (std::string& token : tokens) token = rewrite(token);
  };
}

Decoder fuse() {
  return [](Tokens& tokens) {
    std::string text;
    for (const std::string& token : tokens) text += token;
    tokens.assign(1, text);
  };
}

Decoder metaspace(std::string mark, bool drop_in_first) {
  return [mark = std::move(mark), drop_in_first](Tokens& tokens) {
    for (size_t index = 0; index < tokens.size(); ++index) {
      tokens[index] = replace_all(tokens[index], mark, index == 0 && drop_in_first ? "" : " ");
    }
  };
}

Decoder spaces_between() {
  return [](Tokens& tokens) {
    for (size_t index = 1; index < tokens.size(); ++index) tokens[index - 1] += ' ';
  };
}

Decoder strip(std::string content, size_t start, size_t stop) {
  return each_token([content = std::move(content), start, stop](std::string_view token) {
    for (size_t count = 0; count < start && token.starts_with(content); ++count) token.remove_prefix(content.size());
    for (size_t count = 0; count < stop && token.ends_with(content); ++count) token.remove_suffix(content.size());
    return std::string(token);
  });
}

Decoder word_piece(std::string prefix, bool cleanup) {
  return [prefix = std::move(prefix), cleanup](Tokens& tokens) {
    for (size_t index = 0; index < tokens.size(); ++index) {
      std::string& token = tokens[index];
      if (index > 0) token = token.starts_with(prefix) ? token.substr(prefix.size()) : ' ' + token;
      if (cleanup) token = replace_all(with_tidy_spaces(token), " do not", " don't");
    }
  };
}

}  // namespace decoders
}  // namespace ckpt::tokenizer
