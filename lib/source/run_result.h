#pragma once

#include "checkpoint/checkpoint.h"
#include "source/stored_model.h"

namespace ckpt {

/// What `model.from` or `--model` names: a Hub id, or the folder of a model, an adapter, a run or a checkpoint. A
/// finished run stands for its final model, and any other for its newest checkpoint. A checkpoint is seen as its
/// export.
StoredModel open_model(const std::string& source, const std::string& revision);

/// The checkpoint that a folder is, or the newest of the run that it is or whose final model it holds. Its tensors are
/// verified as they are read.
std::optional<Checkpoint> checkpoint_behind(const std::filesystem::path& folder);

/// Whether it goes when a run's folder is deleted.
bool belongs_to_a_run(const StoredModel& model);

}  // namespace ckpt
