#pragma once

#include "models/model.h"
#include "models/model_config.h"

namespace ckpt {

/// A stack's number of layers, from that key.
int64_t layer_count(const ModelConfig& config, const char* key, int64_t fallback);

/// For a family whose heads need not add up to its width. `key` is the one that gives the number of heads.
void require_attention_width(const ModelConfig& config, const char* key, int64_t heads, int64_t head_size);

/// With this, no count of a model's elements or bytes can overflow.
void require_parameter_count(const Model& model);

}  // namespace ckpt
