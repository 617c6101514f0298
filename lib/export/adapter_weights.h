#pragma once

#include <atomic>
#include <memory>

#include "models/model.h"
#include "weights/weight_files.h"

// The tensors of a LoRA adapter as PEFT stores them. All sources here go by ParameterId, and are safe on any thread.

namespace ckpt {

/// The file's weights for the model's adapters, and `others` for the rest. `origin` names the file in errors.
FloatSource adapter_weights(const Model& model, std::shared_ptr<const WeightFiles> file, const std::string& origin,
                            FloatSource others);

/// Squared sizes, over all merged matrices.
struct MergeLoss {
  std::atomic<double> update = 0;    ///< Of what the adapters add.
  std::atomic<double> rounding = 0;  ///< Of what storing the sums in that type changes.
};

/// `source` with each adapter's product added to its matrix, in fp32, and trained rows put in their tables. `loss` may
/// be null.
FloatSource merged_weights(const Model& model, FloatSource source, StoredType type, MergeLoss* loss);

}  // namespace ckpt
