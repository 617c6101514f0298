#pragma once

#include <set>
#include <string>

#include "load/hardware.h"

namespace ckpt {

/// Compares those of a run's `kernels` that have never passed on this kind of card with their twins. RunError if one
/// differs. Call it before the run's state is allocated.
void require_sound_kernels(const std::set<std::string>& kernels, const Hardware& hardware);

}  // namespace ckpt
