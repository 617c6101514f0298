#pragma once

#include <cstdint>

#include "base/host_device.h"

namespace ckpt {

/// A Philox counter on the way in, 128 random bits on the way out.
struct RandomWords {
  uint32_t x = 0, y = 0, z = 0, w = 0;
};

enum class RandomPurpose : uint8_t { kInitialWeights = 1, kDataOrder = 2, kDropout = 3, kSampling = 4 };

/// Names one stream of random bits. Nothing is consumed: the same key and counter always give the same bits, so
/// a run's whole random state is its seed and its position.
struct RandomKey {
  uint32_t low = 0, high = 0;

  static RandomKey root(uint64_t seed, RandomPurpose purpose) {
    return RandomKey{static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32)}.child(
        static_cast<uint64_t>(purpose));
  }

  /// Philox 4x32 with seven rounds, the fewest that pass BigCrush (Salmon et al., SC 2011).
  CKPT_HOST_DEVICE RandomWords bits(RandomWords counter) const {
    uint32_t key0 = low;
    uint32_t key1 = high;
#ifdef __CUDA_ARCH__
#pragma unroll
#elif !defined(__CUDACC__)
#pragma GCC unroll 7
#endif
    for (int round = 0; round < 7; ++round) {
      const uint64_t first = uint64_t{0xD2511F53} * counter.x;
      const uint64_t second = uint64_t{0xCD9E8D57} * counter.z;
      counter = {static_cast<uint32_t>(second >> 32) ^ counter.y ^ key0, static_cast<uint32_t>(second),
                 static_cast<uint32_t>(first >> 32) ^ counter.w ^ key1, static_cast<uint32_t>(first)};
      key0 += 0x9E3779B9;
      key1 += 0xBB67AE85;
    }
    return counter;
  }

  CKPT_HOST_DEVICE RandomWords bits(uint64_t index) const {
    return bits({static_cast<uint32_t>(index), static_cast<uint32_t>(index >> 32), 0, 0});
  }

  /// An independent key for one step, micro-batch, block and so on. Its counter is one that `bits` is never given.
  RandomKey child(uint64_t index) const {
    const RandomWords words = bits({static_cast<uint32_t>(index), static_cast<uint32_t>(index >> 32), ~0U, ~0U});
    return {words.x, words.y};
  }
};

}  // namespace ckpt
