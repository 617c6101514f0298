#include "models/size_limits.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace ckpt {

int64_t layer_count(const ModelConfig& config, const char* key, int64_t fallback) {
  const int64_t layers = config.size(key, fallback);
  if (layers > limits::kMostLayers)
    config.refuse(key, concat("the limit is ", limits::kMostLayers, "; use fewer layers"));
  return layers;
}

void require_attention_width(const ModelConfig& config, const char* key, int64_t heads, int64_t head_size) {
  if (heads * head_size <= limits::kLargestDimension) return;
  config.refuse(key, concat("so many heads of size ", head_size, " are wider than the limit of ",
                            limits::kLargestDimension, "; use fewer or smaller heads"));
}

void require_parameter_count(const Model& model) {
  // One tensor's count fits in 64 bits, but the sum need not.
  double total = 0;
  for (const Parameter& parameter : model.parameters) total += static_cast<double>(parameter.tensor.elements());
  if (total <= static_cast<double>(limits::kMostParameters)) return;
  const Parameter& largest = *std::ranges::max_element(
      model.parameters, {}, [](const Parameter& parameter) { return parameter.tensor.elements(); });
  throw InputError("the model has ", format_fixed(total, 0), " parameters, over the limit of ", limits::kMostParameters,
                   ", and its largest tensor is ", largest.tensor.name, "; lower ",
                   largest.stored == Stored::kAsAdapter ? "model.lora.rank" : "the sizes in the model's config");
}

}  // namespace ckpt
