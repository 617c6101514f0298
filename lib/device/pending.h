#pragma once

#include <functional>
#include <utility>

namespace ckpt {

/// A copy or an exchange that runs beside the computation. Its tensors must live until it has been waited for.
class Pending {
 public:
  Pending() = default;
  explicit Pending(std::function<void()> finish) : finish_(std::move(finish)) {}

  /// Work that is queued from now on comes after it. On a GPU the stream waits, not the host.
  void wait() {
    if (const auto finish = std::exchange(finish_, nullptr)) finish();
  }

 private:
  std::function<void()> finish_;
};

}  // namespace ckpt
