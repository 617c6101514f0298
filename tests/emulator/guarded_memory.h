#pragma once

#include <cstddef>

namespace ckpt::emulator {

/// That many bytes, rounded up to 16, which end at a page that may not be touched. Another such page lies before their
/// first page, and under AddressSanitizer the gap to it is forbidden too. They are never unmapped.
char* map_between_guards(size_t bytes);

/// Sets every bit, which reads as NaN in any floating-point type and as -1 in an integer.
void fill_with_nan(void* start, size_t bytes);

}  // namespace ckpt::emulator
