#pragma once

#include "config/settings.h"

// Every "auto" becomes a value once, when a run starts. A resume takes the recorded values instead.

namespace ckpt {

/// Device, precision, threads and recomputation. InputError if the device or precision asked for is not there.
void resolve_hardware(Settings& settings);

/// The batch split into the fewest equal parts that stay within a token budget even if all rows are the longest.
void resolve_micro_batch(TrainSettings& train, int64_t longest_row_tokens);

/// Gives each "auto" that affects rounding the value that the run has had so far.
void adopt_recorded(TrainSettings& train, const TrainSettings& recorded);

}  // namespace ckpt
