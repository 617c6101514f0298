#pragma once

#include "checkpoint/checkpoint.h"
#include "config/base_copy.h"
#include "source/stored_model.h"

// Making and finding a run's own copy of what it started from; see config/base_copy.h.

namespace ckpt {

/// A checkpoint always goes with its run's copy. A fresh start takes a copy only for want of the original.
std::optional<std::filesystem::path> usable_start_copy(const Settings& settings, const Checkpoint* checkpoint);

/// The copy of its base that lies beside a run's adapter, wherever the run has been moved.
std::optional<std::filesystem::path> base_copy_beside(const std::filesystem::path& adapter);

/// What a run keeps. Either may be null.
struct StartModels {
  const StoredModel* base = nullptr;
  const StoredModel* adapter = nullptr;
};

/// InputError if keeping those would replace a folder that no run wrote, or a copy that a finished model may need.
void require_place_for_copies(const StartModels& models, const Settings& settings);

/// Makes the copies that are not there yet, and removes those of an earlier attempt that started from something else.
void keep_start_copies(const StartModels& models, const Settings& settings);

}  // namespace ckpt
