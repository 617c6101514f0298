#pragma once

#include <string>

namespace ckpt {

/// The JSON Schema (draft 7) of a config file, indented. It covers each key, but no rule that ties keys together.
std::string config_schema();

}  // namespace ckpt
