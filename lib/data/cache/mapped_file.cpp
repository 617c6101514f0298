#include "data/cache/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/durable_file.h"
#include "base/error.h"

namespace ckpt::data {

std::optional<MappedFile> MappedFile::open(const std::filesystem::path& path, size_t bytes) {
  const Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (descriptor.number() < 0 || ::fstat(descriptor.number(), &status) != 0) return std::nullopt;
  if (!S_ISREG(status.st_mode) || static_cast<size_t>(status.st_size) != bytes) return std::nullopt;
  MappedFile file;
  if (bytes == 0) return file;
  void* start = ::mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor.number(), 0);
  if (start == MAP_FAILED) throw RunError("cannot map ", path, ": ", std::generic_category().message(errno));
  file.start_ = std::shared_ptr<void>(start, [bytes](void* mapping) { ::munmap(mapping, bytes); });
  file.bytes_ = bytes;
  return file;
}

bool page_in(std::span<const std::byte> mapped) {
  constexpr int kPopulateRead = 22;  // MADV_POPULATE_READ, which the headers of older systems lack.
  if (mapped.empty()) return true;
  const size_t into_page = reinterpret_cast<uintptr_t>(mapped.data()) % static_cast<size_t>(::getpagesize());
  std::byte* page = const_cast<std::byte*>(mapped.data()) - into_page;
  return ::madvise(page, into_page + mapped.size(), kPopulateRead) == 0 || (errno != EFAULT && errno != EHWPOISON);
}

}  // namespace ckpt::data
