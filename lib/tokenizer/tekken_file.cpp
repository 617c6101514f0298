#include "tokenizer/tekken_file.h"

#include <unordered_map>

#include "tokenizer/alphabets.h"
#include "tokenizer/base64.h"

namespace ckpt::tokenizer {
namespace {

constexpr size_t kMostSpecialTokens = 100'000;

/// The listed ones, and then fillers for the ids that are set aside.
std::vector<std::string> special_pieces(const SortedJson& file) {
  const SortedJson& listed = field(file, "special_tokens");
  if (!listed.is_array()) throw std::invalid_argument("it is of an early version, which lists no special_tokens");
  std::vector<std::string> pieces(listed.size());
  for (const SortedJson& token : listed) {
    const auto rank = required<size_t>(token, "rank");
    if (rank >= pieces.size() || !pieces[rank].empty()) {
      throw std::invalid_argument("the ranks of its special_tokens have a gap or a repeat");
    }
    pieces[rank] = required<std::string>(token, "token_str");
  }
  const size_t count = value_or(file.at("config"), "default_num_special_tokens", pieces.size());
  if (count < pieces.size() || count > kMostSpecialTokens) {
    refuse("option", concat("default_num_special_tokens: ", count));
  }
  while (pieces.size() < count) pieces.push_back(concat("<SPECIAL_", pieces.size(), '>'));
  return pieces;
}

/// Every way to join two pieces into a third, by the rank of the third and then by that of the first.
Merges merges_by_rank(const std::vector<std::string>& pieces) {
  std::unordered_map<std::string_view, size_t> rank_of(pieces.size());
  for (size_t rank = 0; rank < pieces.size(); ++rank) rank_of[pieces[rank]] = rank;
  Merges merges;
  for (const std::string_view piece : pieces) {
    const auto first = std::ssize(merges);
    for (size_t cut = 1; cut < piece.size(); ++cut) {
      if (rank_of.contains(piece.substr(0, cut)) && rank_of.contains(piece.substr(cut))) {
        merges.emplace_back(piece.substr(0, cut), piece.substr(cut));
      }
    }
    std::ranges::sort(merges.begin() + first, merges.end(), {},
                      [&](const auto& pair) { return rank_of.at(pair.first); });
  }
  return merges;
}

}  // namespace

Vocabulary read_tekken(const SortedJson& file) {
  const SortedJson& config = file.at("config");
  Vocabulary vocabulary{.pieces = special_pieces(file), .word_pattern = required<std::string>(config, "pattern")};
  for (const std::string& piece : vocabulary.pieces) vocabulary.reserved.push_back({.content = piece, .special = true});

  // The file ranks more byte strings than the model has rows for.
  const size_t size = value_or(config, "default_vocab_size", SIZE_MAX);
  std::vector<std::string> ranked;
  for (const SortedJson& entry : file.at("vocab")) {
    if (vocabulary.pieces.size() + ranked.size() >= size) break;
    const auto bytes = from_base64(required<std::string>(entry, "token_bytes"));
    if (!bytes) throw std::invalid_argument(concat("its token_bytes of rank ", ranked.size(), " are not Base64"));
    ranked.push_back(in_byte_level_characters(*bytes));
  }
  if (ranked.size() < 256) throw std::invalid_argument("its vocab is too small to have a piece for each byte");
  vocabulary.merges = merges_by_rank(ranked);
  vocabulary.pieces.insert(vocabulary.pieces.end(), ranked.begin(), ranked.end());
  return vocabulary;
}

}  // namespace ckpt::tokenizer
