#include "device/arena.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <vector>

namespace ckpt {
namespace {

/// The kernel aligns a mapping of whole huge pages, and faults each in at a stroke.
constexpr size_t kHugePageBytes = size_t{2} << 20;

}  // namespace

Arena::~Arena() {
  unmap_down_to(0);
}

void* Arena::allocate(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  auto fit = free_by_size_.lower_bound({bytes, nullptr});
  if (fit == free_by_size_.end()) {
    const size_t fresh = (bytes + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
    unmap_down_to(ceiling_for(std::max(peak_, used_ + bytes)) - fresh);
    map(fresh);
    fit = free_by_size_.lower_bound({bytes, nullptr});
  }
  const auto [size, start] = *fit;
  remove_free(start, size);
  // The kernel puts a new mapping below the last, so a rest at the lower end can join the next one.
  add_free(start, size - bytes);
  used_ += bytes;
  peak_ = std::max(peak_, used_);
  return start + (size - bytes);
}

void Arena::release(void* block, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  used_ -= bytes;
  add_free(static_cast<std::byte*>(block), bytes);
}

size_t Arena::mapped_bytes() const {
  const std::scoped_lock lock(mutex_);
  return mapped_;
}

void Arena::map(size_t bytes) {
  // Under `ulimit`, it must be a tensor that finds no room, since some libraries crash if they find none.
  constexpr size_t kHeadroomBytes = size_t{32} << 20;
  void* start = mmap(nullptr, kHeadroomBytes + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  munmap(start, kHeadroomBytes);
  void* pages = static_cast<std::byte*>(start) + kHeadroomBytes;
  madvise(pages, bytes, MADV_HUGEPAGE);
  mapped_ += bytes;
  add_free(static_cast<std::byte*>(pages), bytes);
}

/// The smallest blocks go first, since they are the least likely to fit anything.
void Arena::unmap_down_to(size_t bytes) {
  if (mapped_ <= bytes) return;
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const std::vector blocks(free_by_size_.lower_bound({page, nullptr}), free_by_size_.end());
  for (const auto& [size, start] : blocks) {
    if (mapped_ <= bytes) return;
    const size_t head = (page - reinterpret_cast<uintptr_t>(start) % page) % page;
    const size_t pages = (size - head) / page * page;
    if (pages == 0 || munmap(start + head, pages) != 0) continue;
    mapped_ -= pages;
    remove_free(start, size);
    add_free(start, head);
    add_free(start + head + pages, size - head - pages);
  }
}

void Arena::add_free(std::byte* start, size_t bytes) {
  if (bytes == 0) return;
  if (const auto next = free_by_start_.find(start + bytes); next != free_by_start_.end()) {
    bytes += next->second;
    remove_free(next->first, next->second);
  }
  if (const auto later = free_by_start_.lower_bound(start); later != free_by_start_.begin()) {
    if (const auto [before, size] = *std::prev(later); before + size == start) {
      remove_free(before, size);
      start = before;
      bytes += size;
    }
  }
  free_by_start_.emplace(start, bytes);
  free_by_size_.emplace(bytes, start);
}

void Arena::remove_free(std::byte* start, size_t bytes) {
  free_by_start_.erase(start);
  free_by_size_.erase({bytes, start});
}

}  // namespace ckpt
