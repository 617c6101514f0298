#include "tokenizer/byte_level_bpe.h"

#include <queue>
#include <stdexcept>

#include "base/text.h"
#include "tokenizer/unicode.h"

namespace ckpt::tokenizer {
namespace {

constexpr int32_t kNone = -1;

/// GPT-2's words: a contraction; letters, digits or symbols with the space before them; or white space.
std::string word_expression() {
  constexpr std::string_view kSpace = R"(\t-\r\x{85}\p{Z})";  // PCRE2's \s also takes U+180E, which is not a space.
  return concat(R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\p{L}\p{N})", kSpace, "]+|[", kSpace, "]+(?![^", kSpace,
                "])|[", kSpace, "]+");
}

/// Such a byte is spelt as itself; the others take the characters from U+0100 on, in order.
bool is_visible_in_latin1(int32_t byte) {
  return (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
}

uint64_t pair_key(int32_t left, int32_t right) {
  return uint64_t{static_cast<uint32_t>(left)} << 32U | static_cast<uint32_t>(right);
}

}  // namespace

ByteLevelBpe::ByteLevelBpe(BpeVocabulary vocabulary, bool add_prefix_space)
    : pieces_(std::move(vocabulary.pieces)), words_(word_expression()), add_prefix_space_(add_prefix_space) {
  std::unordered_map<std::string_view, int32_t> id_of_piece(pieces_.size());
  for (int32_t id = 0; id < std::ssize(pieces_); ++id) id_of_piece[pieces_[id]] = id;

  int32_t next_stand_in = 0x100;
  for (int32_t byte = 0; byte < std::ssize(id_of_byte_); ++byte) {
    const int32_t character = is_visible_in_latin1(byte) ? byte : next_stand_in++;
    byte_of_character_[character] = static_cast<char>(byte);
    const auto found = id_of_piece.find(unicode::to_utf8(character));
    id_of_byte_[byte] = found == id_of_piece.end() ? kNone : found->second;
  }

  const auto id_of = [&](const std::string& piece) {
    const auto found = id_of_piece.find(piece);
    if (found != id_of_piece.end()) return found->second;
    throw std::invalid_argument(concat("a merge needs \"", piece, "\", which is not in the vocabulary"));
  };
  merges_.reserve(vocabulary.merges.size());
  int32_t rank = 0;
  for (const auto& [left, right] : vocabulary.merges) {
    merges_[pair_key(id_of(left), id_of(right))] = {rank++, id_of(left + right)};
  }
}

void ByteLevelBpe::encode(std::string_view text, std::vector<int32_t>& ids) const {
  if (add_prefix_space_ && !text.starts_with(' ')) {
    encode(' ' + std::string(text), ids);
    return;
  }
  for (const std::string_view word : words_.split(text)) encode_word(word, ids);
}

const ByteLevelBpe::Merge* ByteLevelBpe::find_merge(int32_t left, int32_t right) const {
  const auto found = merges_.find(pair_key(left, right));
  return found == merges_.end() ? nullptr : &found->second;
}

/// A linked list of symbols and a heap of possible merges keep a long word at n log n.
void ByteLevelBpe::encode_word(std::string_view word, std::vector<int32_t>& ids) const {
  struct Symbol {
    int32_t id, previous, next;  // The id is kNone once the symbol has merged into the one before it.
  };
  std::vector<Symbol> symbols;
  symbols.reserve(word.size());
  for (const char byte : word) {
    const int32_t id = id_of_byte_[static_cast<unsigned char>(byte)];
    const auto position = static_cast<int32_t>(symbols.size());
    if (id != kNone) symbols.push_back({id, position - 1, position + 1});
  }
  if (symbols.empty()) return;
  symbols.back().next = kNone;

  const auto merge_at = [&](int32_t left) {
    const bool has_pair = left != kNone && symbols[left].next != kNone;
    return has_pair ? find_merge(symbols[left].id, symbols[symbols[left].next].id) : nullptr;
  };
  using RankAndPosition = std::pair<int32_t, int32_t>;
  std::priority_queue<RankAndPosition, std::vector<RankAndPosition>, std::greater<>> candidates;
  const auto propose = [&](int32_t left) {
    if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left);
  };
  for (int32_t left = 0; left < std::ssize(symbols); ++left) propose(left);

  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;  // An earlier merge took one of the two.
    Symbol& merged = symbols[left];
    Symbol& right = symbols[merged.next];
    merged = {merge->id, merged.previous, right.next};
    right.id = kNone;
    if (merged.next != kNone) symbols[merged.next].previous = left;
    propose(merged.previous);
    propose(left);
  }
  for (int32_t position = 0; position != kNone; position = symbols[position].next) ids.push_back(symbols[position].id);
}

std::string ByteLevelBpe::bytes_of(std::string_view token) const {
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const auto [code, size] = unicode::first_character(rest);
    const auto found = byte_of_character_.find(code);
    if (found == byte_of_character_.end()) return std::string(token);  // An added token is plain text.
    bytes += found->second;
    rest.remove_prefix(size);
  }
  return bytes;
}

std::string ByteLevelBpe::join(std::span<const std::string_view> tokens) const {
  std::string bytes;
  for (const std::string_view token : tokens) bytes += bytes_of(token);
  return unicode::replace_invalid(bytes);
}

}  // namespace ckpt::tokenizer
