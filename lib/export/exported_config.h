#pragma once

#include <string>

#include "weights/tensor_spec.h"

namespace ckpt {

/// The config.json of a model whose weights are stored as `type`, in the spellings that Transformers 4 and 5 read
/// alike, and without the paths of the machine that saved its base. `config_json` describes a supported model.
std::string exported_config(const std::string& config_json, StoredType type);

}  // namespace ckpt
