#pragma once

namespace ckpt::kernels {

/// A query sees the key at its own position, and at most so many before and after it.
struct Window {
  /// Longer than any sequence, and yet safe to add to a position.
  static constexpr int kUnlimited = 1 << 28;

  int before = kUnlimited;
  int after = kUnlimited;

  bool limited() const { return before != kUnlimited || after != kUnlimited; }
};

}  // namespace ckpt::kernels
