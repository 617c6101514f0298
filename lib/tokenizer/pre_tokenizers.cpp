#include "tokenizer/pre_tokenizers.h"

#include <optional>

#include "tokenizer/alphabets.h"
#include "tokenizer/bert_characters.h"
#include "tokenizer/unicode.h"

namespace ckpt::tokenizer::pre_tokenizers {
namespace {

/// A contraction; letters, digits or symbols with the space before them; or white space.
constexpr std::string_view kGpt2Word = R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

void split_at_spaces(std::string_view text, bool isolate_punctuation, const WordSink& sink) {
  auto word_start = text.begin();
  unicode::for_each_character(text, [&](int32_t code, std::string_view bytes) {
    const bool stands_alone = isolate_punctuation && bert::is_punctuation(code);
    if (!stands_alone && !unicode::is_space(code)) return;
    if (word_start != bytes.begin()) sink({word_start, bytes.begin()});
    if (stands_alone) sink(bytes);
    word_start = bytes.end();
  });
  if (word_start != text.end()) sink({word_start, text.end()});
}

}  // namespace

PreTokenizer bert() {
  return [](std::string_view text, bool /*starts_text*/, const WordSink& sink) {
    split_at_spaces(text, /*isolate_punctuation=*/true, sink);
  };
}

PreTokenizer byte_level(bool add_prefix_space, bool use_regex) {
  const auto words = use_regex ? std::optional(WordPattern(kGpt2Word)) : std::nullopt;
  return [add_prefix_space, words](std::string_view text, bool /*starts_text*/, const WordSink& sink) {
    std::string spaced;
    if (add_prefix_space && !text.starts_with(' ')) text = spaced.append(" ").append(text);
    if (words) {
      words->split(text, [&](std::string_view word, bool /*is_match*/) { sink(in_byte_level_characters(word)); });
    } else {
      sink(in_byte_level_characters(text));
    }
  };
}

PreTokenizer metaspace(std::string mark, PrependScheme scheme, bool split) {
  return [mark = std::move(mark), scheme, split](std::string_view text, bool starts_text, const WordSink& sink) {
    const bool wants_mark = scheme == PrependScheme::kAlways || (scheme == PrependScheme::kFirst && starts_text);
    std::string word = wants_mark && !text.starts_with(' ') && !text.starts_with(mark) ? mark : "";
    for (size_t position = 0; position < text.size(); ++position) {
      const char byte = text[position];
      const bool is_mark = byte == ' ' || (byte == mark.front() && text.substr(position).starts_with(mark));
      if (split && is_mark && !word.empty()) {
        sink(word);
        word.clear();
      }
      if (byte == ' ') {
        word += mark;
      } else {
        word += byte;
      }
    }
    sink(word);
  };
}

PreTokenizer split(WordPattern pattern) {
  return [pattern = std::move(pattern)](std::string_view text, bool /*starts_text*/, const WordSink& sink) {
    pattern.split(text, [&](std::string_view word, bool /*is_match*/) { sink(word); });
  };
}

PreTokenizer split_and_drop(WordPattern pattern, bool keep_matches) {
  return
      [pattern = std::move(pattern), keep_matches](std::string_view text, bool /*starts_text*/, const WordSink& sink) {
        pattern.split(text, [&](std::string_view word, bool is_match) {
          if (is_match == keep_matches) sink(word);
        });
      };
}

PreTokenizer split_after(WordPattern pattern) {
  return [pattern = std::move(pattern)](std::string_view text, bool /*starts_text*/, const WordSink& sink) {
    auto word_start = text.begin();
    pattern.split(text, [&](std::string_view part, bool is_match) {
      if (!is_match) return;
      sink({word_start, part.end()});
      word_start = part.end();
    });
    if (word_start != text.end()) sink({word_start, text.end()});
  };
}

PreTokenizer whitespace_split() {
  return [](std::string_view text, bool /*starts_text*/, const WordSink& sink) {
    split_at_spaces(text, /*isolate_punctuation=*/false, sink);
  };
}

}  // namespace ckpt::tokenizer::pre_tokenizers
