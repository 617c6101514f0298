#pragma once

struct CUstream_st;  // NOLINT(readability-identifier-naming): CUDA's name

namespace ckpt {

/// A cudaStream_t, without CUDA's headers.
using GpuStream = CUstream_st*;

}  // namespace ckpt
