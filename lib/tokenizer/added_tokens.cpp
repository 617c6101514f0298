#include "tokenizer/added_tokens.h"

#include "tokenizer/unicode.h"

namespace ckpt::tokenizer {
namespace {

std::vector<std::string> contents_of(const std::vector<AddedToken>& tokens) {
  std::vector<std::string> contents;
  contents.reserve(tokens.size());
  for (const AddedToken& token : tokens) contents.push_back(token.content);
  return contents;
}

bool touches_word(std::string_view before, std::string_view after) {
  return (!before.empty() && unicode::is_word_character(unicode::last_character(before).code)) ||
         (!after.empty() && unicode::is_word_character(unicode::first_character(after).code));
}

}  // namespace

AddedTokenSplitter::AddedTokenSplitter(std::vector<AddedToken> tokens)
    : tokens_(std::move(tokens)), trie_(contents_of(tokens_)) {}

std::vector<AddedTokenSplitter::Segment> AddedTokenSplitter::split(std::string_view text) const {
  std::vector<Segment> segments;
  size_t plain_start = 0;
  size_t space_end = 0;  // Of the white space that was last swallowed, so that tokens in it need not search it again.
  for (size_t position = 0; position < text.size();) {
    const size_t start = position++;
    const AddedToken* token = nullptr;
    trie_.for_each_prefix(text.substr(start), [&](int32_t index, size_t size) {
      token = &tokens_[index];
      position = start + size;
    });
    if (token == nullptr) continue;
    const std::string_view after = text.substr(position);
    if (token->single_word && touches_word(text.substr(0, start), after)) continue;

    // A token that starts with a space may lie in what the one before it swallowed.
    const std::string_view plain = text.substr(plain_start, start - std::min(start, plain_start));
    segments.push_back({token->strip_left ? unicode::without_trailing_space(plain) : plain, token->id});
    if (token->strip_right && position > space_end) {
      space_end = text.size() - unicode::without_leading_space(after).size();
    }
    plain_start = token->strip_right ? space_end : position;
  }
  segments.push_back({text.substr(plain_start), std::nullopt});
  return segments;
}

}  // namespace ckpt::tokenizer
