#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

namespace ckpt::data {

/// A file mapped for reading. Copies share the mapping.
class MappedFile {
 public:
  /// Nothing unless the file can be opened and has just that size.
  static std::optional<MappedFile> open(const std::filesystem::path& path, size_t bytes);

  template <typename Item>
  std::span<const Item> items() const {
    return {static_cast<const Item*>(start_.get()), bytes_ / sizeof(Item)};
  }

 private:
  std::shared_ptr<const void> start_;
  size_t bytes_ = 0;
};

/// Brings part of a mapping into memory. False where touching it would kill the process with SIGBUS: the disk fails,
/// or the file has been cut short, or removed from another machine. Always true before Linux 5.14.
bool page_in(std::span<const std::byte> mapped);

}  // namespace ckpt::data
