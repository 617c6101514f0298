#include "tokenizer/prefix_trie.h"

#include <algorithm>
#include <numeric>
#include <queue>

namespace ckpt::tokenizer {

PrefixTrie::PrefixTrie(std::span<const std::string> keys) : nodes_(1), labels_(1, '\0') {
  std::vector<int32_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int32_t left, int32_t right) { return keys[left] < keys[right]; });

  // The keys below a node are one stretch of `order`, and share their first `depth` bytes.
  struct Subtree {
    size_t begin, end, depth;
  };
  std::queue<Subtree> waiting({{0, order.size(), 0}});
  for (size_t node = 0; node < nodes_.size(); ++node, waiting.pop()) {
    auto [next, end, depth] = waiting.front();
    while (next < end && keys[order[next]].size() == depth) nodes_[node].key_index = order[next++];
    nodes_[node].first_child = static_cast<uint32_t>(nodes_.size());
    while (next < end) {
      const size_t begin = next;
      const char label = keys[order[begin]][depth];
      while (next < end && keys[order[next]][depth] == label) ++next;
      waiting.push({begin, next, depth + 1});
      labels_ += label;
      nodes_.emplace_back();
      ++nodes_[node].child_count;
    }
  }
}

}  // namespace ckpt::tokenizer
