#include "ops/kernels/fp8.h"

#include "ops/cuda/common.cuh"

namespace ckpt::kernels {
namespace {

constexpr int kSearchThreads = 1024;
constexpr int kSearchLoads = 4;

/// It goes from the end to the start. The end is what the L2 cache still holds of a matrix that was just written, and
/// the start is what the rounding will read first.
__global__ void __launch_bounds__(kSearchThreads, ptx::kResidentThreads / kSearchThreads)
    largest_magnitudes(LargestMagnitudes args) {
  __shared__ float slots[kWarpSize];
  const int64_t stride = int64_t{gridDim.x} * kSearchThreads * kVectorWidth;
  float largest = 0;
  for (int64_t first = args.elements - (global_thread() + 1) * kVectorWidth; first >= 0;
       first -= kSearchLoads * stride) {
    uint4 loaded[kSearchLoads]{};
#pragma unroll
    for (int load = 0; load < kSearchLoads; ++load) {
      if (first >= load * stride) loaded[load] = Vector::load_packed(args.input + first - load * stride);
    }
#pragma unroll
    for (const uint4 packed : loaded) {
      const Vector values = Vector::unpack(packed);
#pragma unroll
      for (const float value : values.at) largest = fmaxf(largest, fabsf(value));
    }
  }
  largest = lane_max(exchange_between_warps(lane_max(largest), 0.0F, slots));
  if (threadIdx.x == 0) args.parts[blockIdx.x] = largest;
  if (blockIdx.x == 0 && threadIdx.x >= gridDim.x && threadIdx.x < kMagnitudeParts) args.parts[threadIdx.x] = 0;
}

// A thread rounds 16 rows by 8 columns, which it can transpose in its own registers. A warp has 64 by 64 elements, and
// a block 128 by 128.
constexpr int kRoundThreads = 128;
constexpr int kBlockSide = 128;

/// Byte `column` of each of four words.
__device__ uint32_t gather_bytes(uint32_t first, uint32_t second, uint32_t third, uint32_t fourth, int column) {
  const uint32_t pairs = column < 2 ? 0x5140 : 0x7362;
  return ptx::permute_bytes(ptx::permute_bytes(first, second, pairs), ptx::permute_bytes(third, fourth, pairs),
                            column % 2 == 0 ? 0x5410 : 0x7632);
}

template <Fp8Format kFormat>
__global__ void __launch_bounds__(kRoundThreads) round_to_fp8(RoundToFp8 args) {
  const int lane = threadIdx.x % kWarpSize;
  const int warp = threadIdx.x / kWarpSize;
  const int column_blocks = ceil_div(args.columns, kBlockSide);
  const int first_row = blockIdx.x / column_blocks * kBlockSide + (warp / 2 * 4 + lane / 8) * kFp8Unit;
  const int column = blockIdx.x % column_blocks * kBlockSide + (warp % 2 * 8 + lane % 8) * kVectorWidth;
  const int rows = column < args.columns ? args.rows - first_row : 0;
  const int64_t first = int64_t{first_row} * args.columns + column;
  uint4 loaded[kFp8Unit]{};
#pragma unroll
  for (int row = 0; row < kFp8Unit; ++row) {
    if (row < rows) loaded[row] = Vector::load_packed(args.input + first + row * args.columns);
  }

  static_assert(kMagnitudeParts == kWarpSize * kVectorWidth);
  const Vector parts = Vector::load(args.parts + lane * kVectorWidth);
  float largest = 0;
  for (const float part : parts.at) largest = fmaxf(largest, part);
  const float scale = fp8_scale(lane_max(largest), kFormat);
  if (global_thread() == 0) *args.inverse_scale = 1 / scale;
  if (rows <= 0) return;

  uint32_t words[2][kFp8Unit];  // The left and the right four columns of each row.
#pragma unroll
  for (int row = 0; row < kFp8Unit; ++row) {
    Vector values = Vector::unpack(loaded[row]);
#pragma unroll
    for (float& value : values.at) value *= scale;
#pragma unroll
    for (int side = 0; side < 2; ++side)
      words[side][row] = ptx::pack_fp8<kFormat == Fp8Format::kE5m2>(&values.at[4 * side]);
    if (args.plain != nullptr && row < rows) {
      *reinterpret_cast<uint64_t*>(args.plain + first + row * args.columns) =
          uint64_t{words[1][row]} << 32 | words[0][row];
    }
  }
  if (args.transposed == nullptr) return;
  const int64_t padded_rows = ceil_div(args.rows, kFp8Unit) * kFp8Unit;
#pragma unroll
  for (int index = 0; index < kVectorWidth; ++index) {
    const uint32_t* side = words[index / 4];
    const auto from_row = [&](int row) {
      return gather_bytes(side[row], side[row + 1], side[row + 2], side[row + 3], index % 4);
    };
    *reinterpret_cast<uint4*>(args.transposed + (column + index) * padded_rows + first_row) = {
        from_row(0), from_row(4), from_row(8), from_row(12)};
  }
}

}  // namespace

void launch(const LargestMagnitudes& args, GpuStream stream) {
  const int64_t blocks = ceil_div(args.elements, kSearchLoads * kSearchThreads * kVectorWidth);
  launch_kernel(largest_magnitudes, std::min<int64_t>(blocks, kMagnitudeParts), kSearchThreads, stream, args);
}

void launch(const RoundToFp8& args, GpuStream stream) {
  launch_kernel(args.format == Fp8Format::kE4m3 ? round_to_fp8<Fp8Format::kE4m3> : round_to_fp8<Fp8Format::kE5m2>,
                ceil_div(args.rows, kBlockSide) * ceil_div(args.columns, kBlockSide), kRoundThreads, stream, args);
}

}  // namespace ckpt::kernels
