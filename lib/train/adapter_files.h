#pragma once

#include "config/settings.h"
#include "models/model.h"

// LoRA adapters as PEFT stores them.

namespace ckpt {

inline constexpr const char* kAdapterConfigFile = "adapter_config.json";

std::string adapter_config(const Model& model, const ModelSettings& settings, const std::string& base_commit);

/// Sets `lora` from the folder's adapter, and the base model too if the adapter names one.
void adopt_adapter_config(const std::filesystem::path& folder, ModelSettings& settings);

/// The folder's weights for the model's adapters, and `others` for the rest. All sources here go by ParameterId.
FloatSource adapter_weights(const Model& model, const std::filesystem::path& folder, FloatSource others);

/// Squared sizes, over all merged matrices.
struct MergeLoss {
  double update = 0;    ///< Of what the adapters add.
  double rounding = 0;  ///< Of what storing the sums in that type changes.
};

/// `source` with each adapter's product added to its matrix, in fp32. For one thread at a time.
FloatSource merged_weights(const Model& model, FloatSource source, StoredType type, MergeLoss& loss);

}  // namespace ckpt
