#include "tokenizer/merge_table.h"

#include <algorithm>
#include <stdexcept>
#include <unordered_set>

#include "base/text.h"

namespace ckpt::tokenizer {
namespace {

constexpr int32_t kNone = -1;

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

MergeTable::MergeTable(BpeVocabulary vocabulary) : pieces_(std::move(vocabulary.pieces)), id_of_piece_(pieces_.size()) {
  for (int32_t id = 0; id < std::ssize(pieces_); ++id) id_of_piece_[pieces_[id]] = id;
  const auto required_id = [&](const std::string& piece) {
    if (const auto id = id_of(piece)) return *id;
    throw std::invalid_argument(concat("a merge needs \"", piece, "\", which is not in the vocabulary"));
  };
  merges_.reserve(vocabulary.merges.size());
  int32_t rank = 0;
  for (const auto& [left, right] : vocabulary.merges) {
    merges_[pair_key(required_id(left), required_id(right))] = {rank++, required_id(left + right)};
  }
}

std::optional<int32_t> MergeTable::id_of(std::string_view piece) const {
  const auto found = id_of_piece_.find(piece);
  return found == id_of_piece_.end() ? std::nullopt : std::optional(found->second);
}

/// A linked list of symbols and a heap of possible merges keep a long word at n log n.
void MergeTable::merge(std::vector<int32_t>& ids, size_t first) const {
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

BpeVocabulary with_implied_merges(std::vector<std::string> pieces) {
  BpeVocabulary vocabulary{.pieces = std::move(pieces), .merges = {}};
  const std::unordered_set<std::string_view> known(vocabulary.pieces.begin(), vocabulary.pieces.end());
  for (const std::string_view piece : vocabulary.pieces) {
    for (size_t cut = 1; cut < piece.size(); ++cut) {
      if (known.contains(piece.substr(0, cut)) && known.contains(piece.substr(cut))) {
        vocabulary.merges.emplace_back(piece.substr(0, cut), piece.substr(cut));
      }
    }
  }
  return vocabulary;
}

}  // namespace ckpt::tokenizer
