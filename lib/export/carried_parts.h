#pragma once

#include "export/export_base.h"
#include "export/export_folder.h"

// The parts of a multimodal model that training leaves alone: its towers, and the files that prepare their inputs.

namespace ckpt {

FileContents processor_files(const ModelFiles& files);

/// Those in the base's files. InputError now, rather than during an export, if one cannot be read.
std::vector<TensorSpec> carried_tensors(const Model& model, ExportBase& base);

/// Appends those, and the processor's files.
void add_carried_parts(const Model& model, ExportBase& base, ModelExport& exported);

}  // namespace ckpt
