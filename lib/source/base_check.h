#pragma once

#include "source/model_source.h"

namespace ckpt {

/// A hash of a few thousand elements of each of a model's weights. Any training changes those, and reading them takes
/// no time.
std::string base_fingerprint(const Model& model, ModelSource& source);

/// Why the weights that `find_fingerprint` reads are not those that a run began with; empty if they are.
std::string fault_of_starting_weights(const RunRecord& record, const std::function<std::string()>& find_fingerprint);

/// If a resume names its model differently than the checkpoint does, InputError unless it is the same model elsewhere.
void require_same_base(const Checkpoint& checkpoint, const Settings& recorded, const Settings& settings);

}  // namespace ckpt
