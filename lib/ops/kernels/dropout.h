#pragma once

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "ops/kernels/types.h"

namespace ckpt::kernels {

/// See Dropout::attention_words.
inline constexpr int kDropoutPatch = 16;

/// One use of dropout. Masks are never stored: each Philox call decides eight elements with 15 bits apiece, and
/// the backward pass makes the same calls.
struct Dropout {
  static constexpr uint32_t kLevels = 1U << 15;

  RandomKey key;
  uint32_t threshold = 0;  ///< An element is dropped if its 15 bits are below this.
  float scale = 1;         ///< For kept elements; from the rounded rate, so that the mean is preserved exactly.

  static Dropout at_rate(double rate, RandomKey key) {
    const auto threshold = std::min(static_cast<uint32_t>(std::lround(rate * kLevels)), kLevels - 1);
    return {key, threshold, static_cast<float>(kLevels) / static_cast<float>(kLevels - threshold)};
  }

  CKPT_HOST_DEVICE bool active() const { return threshold != 0; }

  /// `scale` or 0, for the element that owns half number `half` of a random word.
  CKPT_HOST_DEVICE float factor(uint32_t word, int half) const {
    return ((word >> (16 * half)) & (kLevels - 1)) >= threshold ? scale : 0.0F;
  }

  /// The factors of elements [8 * group, 8 * group + 8) of a tensor.
  CKPT_HOST_DEVICE void factors(uint64_t group, float* out) const {
    const RandomWords words = key.bits(group);
    out[0] = factor(words.x, 0);
    out[1] = factor(words.x, 1);
    out[2] = factor(words.y, 0);
    out[3] = factor(words.y, 1);
    out[4] = factor(words.z, 0);
    out[5] = factor(words.z, 1);
    out[6] = factor(words.w, 0);
    out[7] = factor(words.w, 1);
  }

  /// Attention weights are decided in patches of 16 queries by 16 keys, one call for each of a warp's 32 lanes,
  /// laid out as tensor cores lay out a patch: lane l owns queries l / 4 + {0, 8} and keys 2 * (l % 4) + {0, 1, 8, 9}.
  /// Words x and y are its first two keys, z and w its last two; x and z are its first query.
  CKPT_HOST_DEVICE RandomWords attention_words(int sequence, int head, int query_patch, int key_patch, int lane) const {
    return key.bits({static_cast<uint32_t>(head * 32 + lane), static_cast<uint32_t>(key_patch),
                     static_cast<uint32_t>(sequence), static_cast<uint32_t>(query_patch)});
  }

  /// The word that decides one attention weight, with its half number `key_index % 2`.
  CKPT_HOST_DEVICE uint32_t attention_word(int sequence, int head, int query, int key_index) const {
    const RandomWords words =
        attention_words(sequence, head, query / 16, key_index / 16, query % 8 * 4 + key_index % 8 / 2);
    const bool late_query = query % 16 >= 8;
    if (key_index % 16 >= 8) return late_query ? words.w : words.z;
    return late_query ? words.y : words.x;
  }
};

/// Writes the factors out, for the twins.
struct DropoutFactors {
  Dropout dropout;
  float* out;  ///< [groups, 8]
  int64_t groups;
};

/// The same for a rectangle of the attention weights of one sequence.
struct AttentionDropoutFactors {
  Dropout dropout;
  float* out;  ///< [heads, queries, keys]
  int sequence, heads, queries, keys;
  int first_query = 0, first_key = 0;  ///< Multiples of kDropoutPatch.
};

/// out = residual + dropout(branch)
template <typename Element>
struct BasicDropoutAdd {
  Dropout dropout;
  const Element* branch;
  const Element* residual;  ///< Optional.
  Element* out;
  int64_t elements;
};
using DropoutAdd = BasicDropoutAdd<Bf16>;

void run(const DropoutFactors& args);
void run(const AttentionDropoutFactors& args);
void run(const BasicDropoutAdd<float>& args);

void launch(const DropoutFactors& args, GpuStream stream);
void launch(const AttentionDropoutFactors& args, GpuStream stream);
void launch(const DropoutAdd& args, GpuStream stream);

}  // namespace ckpt::kernels
