#include "emulator/guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "base/arithmetic.h"
#include "emulator/card.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace ckpt::emulator {

char* map_between_guards(size_t bytes) {
  static const size_t page = sysconf(_SC_PAGESIZE);
  const size_t used = round_up(bytes, 16);
  const size_t whole_pages = round_up(bytes, page);
  void* mapped = mmap(nullptr, whole_pages + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) fault("the host has no memory left to stand in for the card's");
  char* first_page = static_cast<char*>(mapped) + page;
  if (mprotect(first_page, whole_pages, PROT_READ | PROT_WRITE) != 0) fault("the host allows no more mappings");
  fill_with_nan(first_page + whole_pages - used, used);
#ifdef __SANITIZE_ADDRESS__
  ASAN_POISON_MEMORY_REGION(first_page, whole_pages - used);
  ASAN_POISON_MEMORY_REGION(first_page + whole_pages - used + bytes, used - bytes);
#endif
  return first_page + whole_pages - used;
}

[[gnu::no_sanitize_address]] bool is_padding_intact(const char* start, size_t bytes) {
  for (; bytes % 16 != 0; ++bytes) {
    if (static_cast<uint8_t>(start[bytes]) != 0xff) return false;
  }
  return true;
}

void fill_with_nan(void* start, size_t bytes) {
  memset(start, 0xff, bytes);
}

}  // namespace ckpt::emulator
