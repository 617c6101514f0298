#pragma once

#include "export/export_base.h"
#include "export/export_folder.h"

// The parts of a multimodal model that training leaves alone: its towers, and the files that prepare their inputs.

namespace ckpt {

FileContents processor_files(const ModelFiles& files);

/// Appends the base's tensors that the model carries, and its processor's files. InputError at once if a tensor could
/// not be read later.
void add_carried_parts(const Model& model, ExportBase& base, ModelExport& exported);

}  // namespace ckpt
