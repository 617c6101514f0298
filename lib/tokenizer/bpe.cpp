#include "tokenizer/bpe.h"

#include <algorithm>
#include <stdexcept>

#include "base/text.h"
#include "tokenizer/alphabets.h"
#include "tokenizer/unicode.h"

namespace ckpt::tokenizer {
namespace {

constexpr int32_t kNone = -1;

/// The characters of up to two bytes, which include all that a byte-level vocabulary is spelt with.
constexpr int32_t kTabledCodes = 0x800;

struct Symbol {
  int32_t id, previous, next;  ///< The id is kNone once the symbol has merged into the one before it.
};

struct Candidate {
  int32_t rank, left, left_id, right_id, merged_id;

  bool operator>(const Candidate& other) const { return std::pair(rank, left) > std::pair(other.rank, other.left); }
};

uint64_t pair_key(int32_t left, int32_t right) {
  return uint64_t{static_cast<uint32_t>(left)} << 32U | static_cast<uint32_t>(right);
}

}  // namespace

Bpe::Bpe(std::vector<std::string> pieces, const Merges& merges, const BpeOptions& options)
    : pieces_(std::move(pieces)), options_(options), id_of_piece_(pieces_.size()) {
  for (int32_t id = 0; id < std::ssize(pieces_); ++id) id_of_piece_[pieces_[id]] = id;
  for (int32_t code = 0; code < kTabledCodes; ++code) id_of_code_.push_back(id_of(unicode::to_utf8(code)));
  const auto required_id = [&](const std::string& piece, const char* user = "a merge") {
    if (const auto id = id_of(piece)) return *id;
    throw std::invalid_argument(concat(user, " needs \"", piece, "\", which is not in the vocabulary"));
  };
  merges_.reserve(merges.size());
  int32_t rank = 0;
  for (const auto& [left, right] : merges) {
    merges_[pair_key(required_id(left), required_id(right))] = {rank++, required_id(left + right)};
  }
  if (options.byte_fallback) {
    for (size_t byte = 0; byte < 256; ++byte) {
      auto id = id_of(byte_piece(byte));
      // An ASCII character that is a piece never falls back. Gemma 2 has the tab in place of its byte.
      if (!id && byte < 0x80) id = id_of_code_[byte];
      if (!id) throw missing_byte_piece(byte);
      id_of_byte_.push_back(*id);
    }
  } else if (!options.unknown_token.empty()) {
    unknown_id_ = required_id(options.unknown_token, "its unk_token");
  }
}

void Bpe::encode(std::string_view word, std::vector<int32_t>& ids) const {
  if (const auto id = options_.ignore_merges ? id_of(word) : std::nullopt) {
    ids.push_back(*id);
    return;
  }
  const size_t first = ids.size();
  bool follows_unknown = false;
  unicode::for_each_character(word, [&](int32_t code, std::string_view bytes) {
    const auto id = code < kTabledCodes ? id_of_code_[code] : id_of(bytes);
    if (id) {
      ids.push_back(*id);
    } else if (options_.byte_fallback) {
      for (const unsigned char byte : bytes) ids.push_back(id_of_byte_[byte]);
    } else if (unknown_id_ && !(options_.fuse_unknown && follows_unknown)) {
      ids.push_back(*unknown_id_);
    }
    follows_unknown = !id;
  });
  merge(ids, first);
}

std::optional<int32_t> Bpe::id_of(std::string_view piece) const {
  const auto found = id_of_piece_.find(piece);
  return found == id_of_piece_.end() ? std::nullopt : std::optional(found->second);
}

/// A linked list of symbols and a heap of possible merges keep a long word at n log n.
void Bpe::merge(std::vector<int32_t>& ids, size_t first) const {
  const auto count = static_cast<int32_t>(ids.size() - first);
  if (count < 2) return;
  // Kept between words, which are too short to pay for two allocations each.
  thread_local std::vector<Symbol> symbols;
  thread_local std::vector<Candidate> heap;
  symbols.clear();
  heap.clear();
  for (int32_t index = 0; index < count; ++index) symbols.push_back({ids[first + index], index - 1, index + 1});
  symbols.back().next = kNone;

  const auto propose = [&](int32_t left) {
    if (left == kNone || symbols[left].next == kNone) return;
    const int32_t left_id = symbols[left].id;
    const int32_t right_id = symbols[symbols[left].next].id;
    const auto found = merges_.find(pair_key(left_id, right_id));
    if (found == merges_.end()) return;
    heap.push_back({found->second.rank, left, left_id, right_id, found->second.id});
    std::ranges::push_heap(heap, std::greater{});
  };
  for (int32_t left = 0; left < count; ++left) propose(left);

  while (!heap.empty()) {
    std::ranges::pop_heap(heap, std::greater{});
    const Candidate best = heap.back();
    heap.pop_back();
    Symbol& merged = symbols[best.left];
    // An earlier merge may have taken one of the two.
    if (merged.id != best.left_id || merged.next == kNone || symbols[merged.next].id != best.right_id) continue;
    Symbol& right = symbols[merged.next];
    merged = {best.merged_id, merged.previous, right.next};
    right.id = kNone;
    if (merged.next != kNone) symbols[merged.next].previous = best.left;
    propose(merged.previous);
    propose(best.left);
  }
  ids.resize(first);
  for (int32_t index = 0; index != kNone; index = symbols[index].next) ids.push_back(symbols[index].id);
}

}  // namespace ckpt::tokenizer
