#pragma once

#include <map>

#include "device/host_memory.h"
#include "models/model.h"

namespace ckpt {

/// Keeps blocks' inputs in host memory between the two passes.
class ActivationOffload {
 public:
  /// A block, and a round of the wave.
  using Key = std::pair<BlockId, size_t>;

  /// A rehearsal may give 0 bytes, and then asks how many were needed.
  ActivationOffload(c10::Device device, int64_t bytes);

  /// The device's copy is let go at the next call, when its download has had a block's time.
  void put(Key key, at::Tensor input);
  void release_last();

  /// Starts bringing it back, if it is here.
  void prefetch(Key key);

  /// Undefined if it is not here.
  at::Tensor take(Key key);

  int64_t most_bytes_used() const { return most_used_; }

 private:
  struct Entry {
    at::Tensor on_host, on_device;
    Pending copy;
  };

  c10::Device device_;
  at::Tensor memory_;  ///< Bytes, handed out from the start in each wave.
  CopyStream down_, up_;
  std::map<Key, Entry> entries_;
  std::optional<Key> leaving_;
  int64_t used_ = 0, most_used_ = 0;
};

}  // namespace ckpt
