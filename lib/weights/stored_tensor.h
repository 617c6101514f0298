#pragma once

#include <span>

#include "base/durable_file.h"
#include "weights/safetensors_format.h"

namespace ckpt {

/// Few enough to stay in the processor's cache between being read and being widened or compared.
inline constexpr int64_t kBufferElements = int64_t{1} << 16;

/// Reads a tensor's elements from `first` on in row-major order, however they lie in the file, through a small buffer.
/// The range must be inside the tensor.
void read_elements(const InputFile& file, const HeaderEntry& entry, StoredType type, int64_t first,
                   std::span<float> out);

}  // namespace ckpt
