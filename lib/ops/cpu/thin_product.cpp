#include "ops/kernels/thin_product.h"

#include <algorithm>

#include "ops/cpu/vectorized.h"
#include "ops/kernels/types.h"

namespace ckpt::kernels {
namespace {

/// Twelve sums and four operands fill AVX's sixteen registers.
constexpr int kTileRows = 4;
constexpr int kTileColumns = 3;

/// A tile that reaches past the end repeats the last row or column.
CKPT_VECTORIZED_WITH_FMA void multiply_columns(const ThinProduct& args, int64_t first_column) {
  const int64_t steps = args.depth / kVectorWidth;
  const auto column_at = [&](int index) { return std::min(first_column + index, args.columns - 1); };
  const Lanes* columns[kTileColumns];
  for (int index = 0; index < kTileColumns; ++index)
    columns[index] = reinterpret_cast<const Lanes*>(args.matrix) + column_at(index) * steps;

  const auto* next = reinterpret_cast<const char*>(columns[kTileColumns - 1] + steps);
  for (int64_t first_row = 0; first_row < args.row_count; first_row += kTileRows) {
    const auto row_at = [&](int index) { return std::min(first_row + index, args.row_count - 1); };
    const Lanes* rows[kTileRows];
    for (int index = 0; index < kTileRows; ++index)
      rows[index] = reinterpret_cast<const Lanes*>(args.rows) + row_at(index) * steps;
    // The first few tiles ask for the next columns, so that memory is read while they compute.
    const int64_t ahead = first_row < kTileRows * kTileColumns ? first_row / kTileRows * steps : 0;

    Lanes sums[kTileRows * kTileColumns] = {};
    for (int64_t step = 0; step < steps; ++step) {
      __builtin_prefetch(next + (ahead + step) * sizeof(Lanes));
#pragma GCC unroll 12
      for (int index = 0; index < kTileRows * kTileColumns; ++index) {
        sums[index] += rows[index / kTileColumns][step] * columns[index % kTileColumns][step];
      }
    }
#pragma GCC unroll 12
    for (int index = 0; index < kTileRows * kTileColumns; ++index) {
      const Lanes sum = sums[index];
      args.out[row_at(index / kTileColumns) * args.columns + column_at(index % kTileColumns)] =
          ((sum[0] + sum[4]) + (sum[2] + sum[6])) + ((sum[1] + sum[5]) + (sum[3] + sum[7]));
    }
  }
}

}  // namespace

void run(const ThinProduct& args) {
#pragma omp parallel for schedule(static)
  for (int64_t first = 0; first < args.columns; first += kTileColumns) multiply_columns(args, first);
}

}  // namespace ckpt::kernels
