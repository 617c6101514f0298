#include "export/carried_parts.h"

#include <algorithm>

namespace ckpt {
namespace {

/// Where processors kept their chat template before chat_template.jinja.
constexpr const char* kOlderTemplateFile = "chat_template.json";

}  // namespace

FileContents processor_files(const ModelFiles& files) {
  FileContents found;
  for (const char* name :
       {"preprocessor_config.json", "processor_config.json", "video_preprocessor_config.json", kOlderTemplateFile}) {
    if (files.has(name)) found[name] = files.read(name);
  }
  return found;
}

std::vector<TensorSpec> carried_tensors(const Model& model, ExportBase& base) {
  const std::shared_ptr<const WeightFiles> files = model.carries ? base.weight_files() : nullptr;
  if (!files) return {};
  std::vector<TensorSpec> tensors;
  for (const TensorSpec& tensor : files->tensors()) {
    if (!model.carries(tensor.name)) continue;
    std::vector<float> first(std::min<int64_t>(1, tensor.elements()));
    files->read(tensor.name, 0, first);  // It throws for a type that is not floating point.
    tensors.push_back(tensor);
  }
  return tensors;
}

void add_carried_parts(const Model& model, ExportBase& base, ModelExport& exported) {
  const std::vector<TensorSpec> carried = carried_tensors(model, base);
  if (carried.empty()) return;
  exported.source = [files = base.weight_files(), own = exported.tensors.size(), carried,
                     of_model = std::move(exported.source)](size_t tensor, int64_t first, std::span<float> out) {
    tensor < own ? of_model(tensor, first, out) : files->read(carried[tensor - own].name, first, out);
  };
  exported.tensors.insert(exported.tensors.end(), carried.begin(), carried.end());
  exported.files.merge(processor_files(*base.model_files()));
  // A processor would prefer it to the trained one.
  if (exported.files.contains("chat_template.jinja")) exported.files.erase(kOlderTemplateFile);
}

}  // namespace ckpt
