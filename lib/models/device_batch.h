#pragma once

#include <map>
#include <optional>

#include "data/packing.h"
#include "device/transfer.h"
#include "ops/attention.h"
#include "ops/cross_entropy.h"

namespace ckpt {

/// The packed input of an encoder or a decoder.
struct DeviceTokens {
  at::Tensor ids;        ///< int32 [tokens]
  at::Tensor positions;  ///< int32 [tokens], from 0 in each sequence.
  ops::Sequences sequences;
};

/// One pass of generation. The first takes whole prompts, and each later one a token a row.
struct GenerationPass {
  /// Each attention layer's [slots, key and value], by its first matrix. The first pass makes them.
  std::map<size_t, at::Tensor>* caches;
  int64_t capacity;                                ///< In slots, for self-attention.
  int64_t first_slot;                              ///< Where this pass's tokens go.
  ops::KeyLists own_keys = {}, encoder_keys = {};  ///< After the first pass.

  bool is_first() const { return first_slot == 0; }
};

struct DeviceBatch {
  DeviceTokens encoder, decoder;
  ops::Labels labels;  ///< In generation, only the positions whose logits are wanted.
  std::optional<GenerationPass> generation = std::nullopt;
};

/// `label_weight` is one over the label count of the whole step.
DeviceBatch upload(const PackedBatch& batch, double label_weight, double label_smoothing, c10::Device device);

}  // namespace ckpt
