#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <utility>

namespace ckpt {

/// Memory for large CPU tensors, of which little more is ever mapped than was once in use at one time.
///
/// Every step allocates about what the last one freed, and a fresh page costs a fault, so freed blocks are kept, joined
/// with their neighbours and given out again by best fit. When none is large enough, free pages go back to the system
/// to make up for the new ones. So holes never add up, whatever the sizes. Any thread may call it.
class Arena {
 public:
  static constexpr size_t kAlignment = 64;

  /// The most that stays mapped once so many bytes have been in use at one time, besides the pages that blocks in use
  /// only partly fill.
  static constexpr size_t ceiling_for(size_t peak_bytes) { return peak_bytes + peak_bytes / 20 + (size_t{32} << 20); }

  Arena() = default;
  ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  /// `bytes` is a multiple of kAlignment. std::bad_alloc if the system has no more.
  void* allocate(size_t bytes);
  void release(void* block, size_t bytes);

  size_t mapped_bytes() const;

 private:
  void map(size_t bytes);
  void unmap_down_to(size_t bytes);
  void add_free(std::byte* start, size_t bytes);
  void remove_free(std::byte* start, size_t bytes);

  mutable std::mutex mutex_;
  std::map<std::byte*, size_t> free_by_start_;  ///< To their sizes. No two touch.
  std::set<std::pair<size_t, std::byte*>> free_by_size_;
  size_t used_ = 0, peak_ = 0, mapped_ = 0;
};

}  // namespace ckpt
