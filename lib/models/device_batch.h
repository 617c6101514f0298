#pragma once

#include <functional>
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

/// Which of a row's cached keys its new token sees.
struct VisibleKeys {
  int own;       ///< At most so many of its latest tokens.
  bool encoder;  ///< All of its prompt's.

  auto operator<=>(const VisibleKeys&) const = default;
};

struct GenerationPass {
  enum class Kind : uint8_t {
    kPrompts,    ///< The first pass.
    kNextToken,  ///< One token a row.
    kRefill,     ///< A whole row once more. See Model::short_context.
  };

  Kind kind;
  std::span<const at::Tensor> states;  ///< By DecodingStateId. A block's are there from its first pass on.
  int64_t first_slot = 0;              ///< Where the decoder's tokens go, unless it is a refill.
  at::Tensor refilled_slots = {};      ///< int64 [tokens]
  /// In a kNextToken pass. With keys of both sides, the slots are those of DecodingState::Slots::kAllTokens.
  std::function<const ops::KeyLists&(VisibleKeys)> key_lists = {};

  /// Puts [decoder tokens, width] in their slots of that state.
  void store(size_t state, const at::Tensor& rows) const;
};

enum class Side : uint8_t { kEncoder, kDecoder };

struct DeviceBatch {
  DeviceTokens encoder, decoder;
  ops::Labels labels;  ///< In generation, only the positions whose logits are wanted.
  std::optional<GenerationPass> generation = std::nullopt;

  const DeviceTokens& tokens(Side side) const { return side == Side::kEncoder ? encoder : decoder; }

  /// If so, the decoder's tokens are one for each row, and have no `sequences`.
  bool is_next_token() const { return generation && generation->kind == GenerationPass::Kind::kNextToken; }
};

DeviceBatch upload(const PackedBatch& batch, c10::Device device);

}  // namespace ckpt
