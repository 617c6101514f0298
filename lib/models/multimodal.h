#pragma once

#include "models/family.h"

// Models that are published as a text model beside vision or audio towers. The text model is trained under the names
// that it has in the whole, and an export carries the rest along.

namespace ckpt {

bool is_multimodal(const ModelConfig& config);

/// Calls `describe` with the `text_config` in the place of the request's config, and then puts that back in the whole.
Model describe_text_model(ModelRequest& request, Model (*describe)(ModelRequest&));

}  // namespace ckpt
