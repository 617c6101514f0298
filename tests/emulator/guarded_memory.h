#pragma once

#include <cstddef>

namespace ckpt::emulator {

/// That many bytes of NaN, padded to a multiple of 16, which end at a page that may not be touched. Another such page
/// lies before their first page. Under AddressSanitizer both gaps are forbidden too. They are never unmapped.
char* map_between_guards(size_t bytes);

/// Whether nothing has been written to the padding of such memory.
bool is_padding_intact(const char* start, size_t bytes);

/// Sets every bit, which reads as NaN in any floating-point type and as -1 in an integer.
void fill_with_nan(void* start, size_t bytes);

}  // namespace ckpt::emulator
