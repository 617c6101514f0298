#pragma once

#include <string>

#include "base/error.h"
#include "comm/key_value_store.h"
#include "comm/launch.h"

namespace ckpt {

/// The ranks' first meeting. Returns a name for this attempt that all ranks have and no earlier attempt had, under
/// which they keep their keys: a launcher's store outlives a restart, with all that the last workers left in it.
///
/// A RunError names the ranks that have not come within `seconds`, or says that they disagree on their number.
std::string rendezvous(const KeyValueStore& store, const Launch& launch, double seconds);

/// `ranks` is "rank 3 has" or "ranks 1, 2 have".
RunError not_arrived(const std::string& ranks, double seconds, const std::string& detail = "");

}  // namespace ckpt
