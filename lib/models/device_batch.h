#pragma once

#include <optional>
#include <span>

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
  std::span<const at::Tensor> states;              ///< By DecodingStateId. A block's are there from its first pass on.
  int64_t first_slot;                              ///< Where this pass's decoder tokens go.
  ops::KeyLists own_keys = {}, encoder_keys = {};  ///< After the first pass.

  bool is_first() const { return first_slot == 0; }
};

enum class Side : uint8_t { kEncoder, kDecoder };

struct DeviceBatch {
  DeviceTokens encoder, decoder;
  ops::Labels labels;  ///< In generation, only the positions whose logits are wanted.
  std::optional<GenerationPass> generation = std::nullopt;

  const DeviceTokens& tokens(Side side) const { return side == Side::kEncoder ? encoder : decoder; }
};

DeviceBatch upload(const PackedBatch& batch, c10::Device device);

}  // namespace ckpt
