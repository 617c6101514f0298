#include "export/carried_parts.h"

#include <algorithm>

namespace ckpt {

FileContents processor_files(const ModelFiles& files) {
  FileContents found;
  for (const char* name : {"preprocessor_config.json", "processor_config.json", "video_preprocessor_config.json"}) {
    if (files.has(name)) found[name] = files.read(name);
  }
  return found;
}

void add_carried_parts(const Model& model, ExportBase& base, ModelExport& exported) {
  const std::shared_ptr<const WeightFiles> files = model.carries ? base.weight_files() : nullptr;
  if (!files) return;
  const size_t own = exported.tensors.size();
  std::vector<std::string> names;
  for (const TensorSpec& tensor : files->tensors()) {
    if (!model.carries(tensor.name)) continue;
    std::vector<float> first(std::min<int64_t>(1, tensor.elements()));
    files->read(tensor.name, 0, first);
    names.push_back(tensor.name);
    exported.tensors.push_back(tensor);
  }
  exported.source = [files, own, names, of_model = std::move(exported.source)](size_t tensor, int64_t first,
                                                                               std::span<float> out) {
    tensor < own ? of_model(tensor, first, out) : files->read(names[tensor - own], first, out);
  };
  exported.files.merge(processor_files(*base.model_files()));
}

}  // namespace ckpt
