#pragma once

#include <cstdint>

/// The limits that docs/limits.md states. Each lies well above real use, and where the work needed just to look at a
/// request, before any plan can refuse it, is still short and small.
namespace ckpt::limits {

/// Of steps and rows that are only counted, and so cost nothing.
inline constexpr int64_t kMostCounted = 1'000'000'000'000;

/// Of a batch that no data set bounds.
inline constexpr int64_t kMostBatchRows = int64_t{1} << 24;

/// In a micro-batch, and in the beams of all the prompts that are continued together. Even a rehearsal lists them.
inline constexpr int64_t kMostTokensAtOnce = int64_t{1} << 25;

inline constexpr int64_t kMostBeams = 1024;

/// Of each size in a model's config. Generation passes token ids as floats, which are exact this far.
inline constexpr int64_t kLargestDimension = int64_t{1} << 24;
inline constexpr int64_t kMostLayers = 4096;
inline constexpr int64_t kMostParameters = int64_t{1} << 42;

inline constexpr int64_t kMostConfigBytes = int64_t{64} << 20;
inline constexpr int64_t kMostModelFileBytes = int64_t{512} << 20;
inline constexpr int kDeepestModelJson = 128;

/// Of prompts that come from a pipe, which need never end.
inline constexpr int64_t kMostPipedBytes = int64_t{512} << 20;
inline constexpr int64_t kMostPipedLines = int64_t{1} << 24;

}  // namespace ckpt::limits
