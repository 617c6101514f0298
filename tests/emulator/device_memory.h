#pragma once

#include <c10/core/Allocator.h>

#include "device/counting_allocator.h"

namespace ckpt::emulator {

/// The allocator of tensors on the emulated GPU. Each starts as NaN and ends at a page that may not be touched. As in
/// LibTorch's caching allocator, a freed block is handed out again at once, for later work on the same stream.
c10::Allocator& device_allocator();

/// Counts as LibTorch does, in units of 512 bytes.
ByteCounter& device_bytes();

/// For host tensors that are made pinned.
c10::Allocator& pinned_allocator();

void pin(void* start, size_t bytes);
void unpin(void* start);
bool is_pinned(const void* address);

}  // namespace ckpt::emulator
