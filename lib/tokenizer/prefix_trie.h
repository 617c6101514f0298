#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ckpt::tokenizer {

/// Finds which of a fixed list of strings a text starts with.
class PrefixTrie {
 public:
  /// Of equal keys, the last counts. An empty key never matches.
  explicit PrefixTrie(std::span<const std::string> keys);

  /// Calls `visit(key_index, key_size)` for each key that `text` starts with, shortest first.
  template <typename Visit>
  void for_each_prefix(std::string_view text, const Visit& visit) const {
    const Node* node = nodes_.data();
    for (size_t depth = 0; depth < text.size(); ++depth) {
      const size_t child = std::string_view(labels_.data() + node->first_child, node->child_count).find(text[depth]);
      if (child == std::string_view::npos) return;
      node = &nodes_[node->first_child + child];
      if (node->key_index >= 0) visit(node->key_index, depth + 1);
    }
  }

 private:
  struct Node {
    uint32_t first_child = 0;
    uint32_t child_count = 0;
    int32_t key_index = -1;
  };

  std::vector<Node> nodes_;  ///< Breadth first from the root, so that siblings lie together.
  std::string labels_;       ///< For each node, the byte that leads to it.
};

}  // namespace ckpt::tokenizer
