#include "ops/kernels/dropout.h"

#include <array>

#include "ops/cpu/row_dropout.h"
#include "ops/cpu/vectorized.h"

namespace ckpt::kernels {
namespace {

constexpr int64_t kGroupsPerTask = 256;

/// Philox runs across the lanes of a vector, so its words are collected first and spread over elements after.
CKPT_VECTORIZED void write_factors(Dropout dropout, int64_t first_group, int64_t groups, float* out) {
  std::array<RandomWords, kGroupsPerTask> calls;
  for (int64_t group = 0; group < groups; ++group) calls[group] = dropout.key.bits(first_group + group);
  std::array<uint16_t, kGroupsPerTask * kVectorWidth> halves;  // NOLINT(*-member-init): filled on the next line
  memcpy(halves.data(), calls.data(), sizeof(halves));
  for (int64_t index = 0; index < groups * kVectorWidth; ++index) out[index] = dropout.factor(halves[index], 0);
}

/// One row of patches of one head: up to 16 queries by all keys.
CKPT_VECTORIZED void write_patch_row(AttentionDropoutFactors args, int head, int query_patch) {
  const int queries = std::min(16, args.queries - query_patch * 16);
  float* out = args.out + (int64_t{head} * args.queries + query_patch * 16) * args.keys;
  for (int key_patch = 0; key_patch * 16 < args.keys; ++key_patch) {
    // [query][pair of keys]
    std::array<uint32_t, 16 * 8> words{};
    std::array<RandomWords, 32> calls;
    for (int lane = 0; lane < 32; ++lane) {
      calls[lane] = args.dropout.attention_words(args.sequence, head, args.first_query / kDropoutPatch + query_patch,
                                                 args.first_key / kDropoutPatch + key_patch, lane);
    }
    for (int lane = 0; lane < 32; ++lane) {
      const int first = lane / 4 * 8 + lane % 4;
      words[first] = calls[lane].x;
      words[first + 64] = calls[lane].y;
      words[first + 4] = calls[lane].z;
      words[first + 68] = calls[lane].w;
    }
    std::array<uint16_t, 16 * 16> halves;  // NOLINT(*-member-init): filled on the next line
    memcpy(halves.data(), words.data(), sizeof(halves));
    const int keys = std::min(16, args.keys - key_patch * 16);
    for (int query = 0; query < queries; ++query) {
      float* row = out + int64_t{query} * args.keys + key_patch * 16;
      for (int key = 0; key < keys; ++key) row[key] = args.dropout.factor(halves[query * 16 + key], 0);
    }
  }
}

CKPT_VECTORIZED void drop_and_add(const BasicDropoutAdd<float>& args, int64_t first, int64_t count,
                                  const float* factors) {
  const float* branch = args.branch + first;
  float* out = args.out + first;
  if (args.residual == nullptr) {
    for (int64_t index = 0; index < count; ++index) out[index] = branch[index] * factors[index];
  } else {
    const float* residual = args.residual + first;
    for (int64_t index = 0; index < count; ++index) out[index] = branch[index] * factors[index] + residual[index];
  }
}

}  // namespace

const float* RowDropout::factors_of(int64_t row) {
  const int64_t groups = std::ssize(factors_) / kVectorWidth;
  for (int64_t first = 0; dropout_.active() && first < groups; first += kGroupsPerTask) {
    write_factors(dropout_, row * groups + first, std::min(kGroupsPerTask, groups - first),
                  &factors_[first * kVectorWidth]);
  }
  return factors_.data();
}

void run(const BasicDropoutAdd<float>& args) {
  constexpr int kWidth = kGroupsPerTask * kVectorWidth;
#pragma omp parallel if (is_worth_threads(args.elements))
  {
    RowDropout dropout(args.dropout, kWidth);
#pragma omp for nowait
    for (int64_t first = 0; first < args.elements; first += kWidth) {
      drop_and_add(args, first, std::min<int64_t>(kWidth, args.elements - first), dropout.factors_of(first / kWidth));
    }
  }
}

void run(const DropoutFactors& args) {
#pragma omp parallel for
  for (int64_t first = 0; first < args.groups; first += kGroupsPerTask) {
    write_factors(args.dropout, first, std::min(kGroupsPerTask, args.groups - first), args.out + first * kVectorWidth);
  }
}

void run(const AttentionDropoutFactors& args) {
  const int patches = ceil_div(args.queries, 16);
#pragma omp parallel for
  for (int task = 0; task < args.heads * patches; ++task) write_patch_row(args, task / patches, task % patches);
}

}  // namespace ckpt::kernels
