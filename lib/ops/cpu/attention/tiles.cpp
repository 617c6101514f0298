#include "ops/cpu/attention/tiles.h"

namespace ckpt::kernels::cpu_attention {
namespace {

constexpr size_t kCacheLineBytes = 64;

}  // namespace

std::vector<QueryChunk> query_chunks(std::span<const int32_t> query_offsets) {
  std::vector<QueryChunk> chunks;
  for (int sequence = 0; sequence + 1 < std::ssize(query_offsets); ++sequence) {
    const int length = query_offsets[sequence + 1] - query_offsets[sequence];
    for (int first = 0; first < length; first += kCpuAttentionChunk) {
      chunks.push_back({sequence, {first, std::min(kCpuAttentionChunk, length - first)}});
    }
  }
  return chunks;
}

Buffer::Buffer(int rows, int least_columns) : columns_(static_cast<int>(round_up(least_columns, kProductColumns))) {
  const size_t bytes = sizeof(float) * rows * columns_;
  size_t space = bytes + kCacheLineBytes;
  storage_ = std::make_unique<float[]>(space / sizeof(float));
  void* start = storage_.get();
  start_ = static_cast<float*>(std::align(kCacheLineBytes, bytes, start, space));
}

void Buffer::load(const Head& head, Positions positions) const {
  for (int index = 0; index < positions.count; ++index) {
    std::copy_n(head.row(positions.first + index), head.size, row(index));
  }
}

void Buffer::load_transposed(const Head& head, Positions positions, float factor) const {
  // Four rows at a time, so that each store is a vector.
  constexpr int kRows = 4;
  int first = 0;
  for (; first + kRows <= positions.count; first += kRows) {
    const float* from = head.row(positions.first + first);
#pragma omp simd
    for (int column = 0; column < head.size; ++column) {
      for (int index = 0; index < kRows; ++index) {
        row(column)[first + index] = factor * from[index * head.stride + column];
      }
    }
  }
  for (int index = first; index < positions.padded(); ++index) {
    for (int column = 0; column < head.size; ++column) {
      row(column)[index] = index < positions.count ? factor * head.row(positions.first + index)[column] : 0.0F;
    }
  }
}

void Buffer::add_to(const Head& head, Positions positions, float factor) const {
  for (int index = 0; index < positions.count; ++index) {
    const float* from = row(index);
    float* to = head.row(positions.first + index);
#pragma omp simd
    for (int column = 0; column < head.size; ++column) to[column] += factor * from[column];
  }
}

}  // namespace ckpt::kernels::cpu_attention
