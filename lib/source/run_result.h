#pragma once

#include "source/stored_model.h"

namespace ckpt {

/// What `model.from` or `--model` names: a Hub id, or the folder of a model, an adapter, a run or a checkpoint. A
/// finished run stands for its final model, and any other for its newest checkpoint. A checkpoint is seen as its
/// export.
StoredModel open_model(const std::string& source, const std::string& revision);

/// Whether it goes when a run's folder is deleted.
bool belongs_to_a_run(const StoredModel& model);

}  // namespace ckpt
