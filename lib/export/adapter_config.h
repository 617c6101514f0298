#pragma once

#include "config/settings.h"
#include "models/model.h"
#include "models/model_config.h"

// PEFT's adapter_config.json.

namespace ckpt {

inline constexpr const char* kAdapterConfigFile = "adapter_config.json";

struct AdapterConfig {
  LoraSettings lora;
  std::string base;  ///< An absolute folder or a Hub id; empty if it names none.
  std::string revision;
  std::vector<int32_t> token_ids;  ///< The tokens whose rows it trains.
};

/// InputError that names the key for any variant of LoRA that computes something else than ours.
AdapterConfig read_adapter_config(const ModelConfig& config);

/// The file's text, with a base that no longer depends on the working directory.
std::string with_absolute_base(const ModelConfig& config);

/// InputError unless the config trains the rows of just those tables and tokens that `model` does.
void require_same_token_rows(const ModelConfig& config, const Model& model);

/// `base` and `commit` may be empty.
std::string write_adapter_config(const Model& model, const LoraSettings& lora, const std::string& base,
                                 const std::string& commit);

}  // namespace ckpt
