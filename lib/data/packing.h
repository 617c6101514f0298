#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/model_inputs.h"

namespace ckpt {

class Dataset;

/// Sequences end to end, with no padding.
struct PackedSequences {
  std::vector<int32_t> ids;      ///< [tokens]
  std::vector<int32_t> offsets;  ///< [sequences + 1], from 0. No sequence is empty.
};

/// One micro-batch. This is the only place where labels are shifted.
struct PackedBatch {
  PackedSequences encoder;                   ///< Both vectors are empty for a decoder-only model.
  PackedSequences decoder;                   ///< The decoder's input.
  std::vector<int32_t> label_positions;      ///< [labels], ascending: the decoder tokens whose output is scored.
  std::vector<int32_t> label_ids;            ///< [labels]: what each must predict. Ignored labels are left out.
  std::vector<int32_t> label_offsets = {0};  ///< [sequences + 1]: where each sequence's labels start.
  /// [sequences], for an objective that needs them: the log-probability of each sequence's labels under the weights
  /// that the run began with.
  std::vector<float> reference_log_probs = {};

  int64_t sequences() const { return std::ssize(label_offsets) - 1; }
  int64_t tokens() const { return static_cast<int64_t>(encoder.ids.size() + decoder.ids.size()); }
};

/// A row gives one sequence, or if it is a preference, the chosen and then the rejected one.
PackedBatch pack(const Dataset& dataset, std::span<const int64_t> rows, const ModelInputs& model);

}  // namespace ckpt
