#pragma once

#include <functional>

#include "models/model_config.h"
#include "ops/kernels/window.h"

// The config keys of attention that Llama and all its descendants share.

namespace ckpt {

struct Heads {
  int64_t count;
  int64_t key_count;  ///< As a default, 0 stands for `count`.
  int64_t size;       ///< As a default, 0 stands for the width divided by `count`.

  int64_t width() const { return count * size; }
  int64_t key_width() const { return key_count * size; }
};

Heads read_heads(const ModelConfig& config, const Heads& defaults, int64_t width);

/// By layer, whether `layer_types` gives it full attention and not the `other` kind.
std::vector<bool> full_attention_layers(const ModelConfig& config, int64_t layers, const std::string& other,
                                        const std::function<bool(int64_t layer)>& is_full_by_default);

/// `sliding_window`, or 0 for none.
int64_t window_size(const ModelConfig& config, int64_t fallback);

/// A token sees itself and those before it, `size` in all. It is unlimited if `size` is 0 or no row can be longer.
kernels::Window causal_window(int64_t size, int64_t position_limit);

/// 0 for none.
double soft_cap(const ModelConfig& config, const char* key, double fallback);

}  // namespace ckpt
