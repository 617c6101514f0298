#include "tokenizer/sentencepiece_bpe.h"

#include <stdexcept>

#include "base/replace.h"
#include "base/text.h"
#include "tokenizer/spacing.h"
#include "tokenizer/unicode.h"

namespace ckpt::tokenizer {
namespace {

std::string byte_piece(size_t byte) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  return concat("<0x", kDigits[byte / 16], kDigits[byte % 16], '>');
}

/// One stray byte spoils a whole run of byte pieces, as it does in Transformers.
std::string text_of_run(const std::string& bytes) {
  if (unicode::is_valid(bytes)) return bytes;
  std::string text;
  for (size_t count = 0; count < bytes.size(); ++count) text += "\uFFFD";
  return text;
}

}  // namespace

SentencePieceBpe::SentencePieceBpe(BpeVocabulary vocabulary, SentencePieceBpeOptions options)
    : table_(std::move(vocabulary)), options_(options) {
  for (size_t byte = 0; byte < id_of_byte_.size(); ++byte) {
    const std::string piece = byte_piece(byte);
    const auto id = table_.id_of(piece);
    if (!id) throw std::invalid_argument(concat("it lacks the piece ", piece, ", which \"byte_fallback\" needs"));
    id_of_byte_[byte] = *id;
    byte_of_piece_[piece] = static_cast<char>(byte);
  }
}

std::string SentencePieceBpe::normalize(std::string_view text) const {
  std::string result(options_.normalizer_adds_mark && !text.empty() ? kWordMark : "");
  return result.append(options_.normalizer_marks_spaces ? replace_all(text, " ", kWordMark) : text);
}

void SentencePieceBpe::encode(std::string_view text, bool starts_text, std::vector<int32_t>& ids) const {
  const size_t first = ids.size();
  const bool wants_mark =
      options_.prefix == WordMarkPrefix::kAlways || (options_.prefix == WordMarkPrefix::kFirst && starts_text);
  if (wants_mark && !text.starts_with(' ') && !text.starts_with(kWordMark)) append_character(kWordMark, ids);
  while (!text.empty()) {
    const std::string_view character = text.substr(0, unicode::first_character(text).size);
    append_character(character == " " ? kWordMark : character, ids);
    text.remove_prefix(character.size());
  }
  table_.merge(ids, first);
}

void SentencePieceBpe::append_character(std::string_view character, std::vector<int32_t>& ids) const {
  if (const auto id = table_.id_of(character)) {
    ids.push_back(*id);
  } else {
    for (const unsigned char byte : character) ids.push_back(id_of_byte_[byte]);
  }
}

std::string SentencePieceBpe::join(std::span<const std::string_view> tokens) const {
  std::string text;
  std::string run;
  for (const std::string_view token : tokens) {
    if (const auto byte = byte_of_piece_.find(std::string(token)); byte != byte_of_piece_.end()) {
      run += byte->second;
    } else {
      text += text_of_run(std::exchange(run, "")) + replace_all(token, kWordMark, " ");
    }
  }
  text += text_of_run(run);
  return options_.strip_first_space && text.starts_with(' ') ? text.substr(1) : text;
}

}  // namespace ckpt::tokenizer
