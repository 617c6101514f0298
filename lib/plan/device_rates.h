#pragma once

#include <optional>
#include <string>

#include "config/settings.h"

namespace ckpt {

struct Work;

/// What a device gets done in a second.
struct DeviceRates {
  double flops, memory_bytes, launches, host_link_bytes, rank_link_bytes;
  double network_bytes =
      25e9;  ///< For each rank: half of a 400 Gbit/s port, since a chain of sums waits for half its hops.
  double disk_bytes = 2e9;

  double seconds(const Work& work) const;
};

/// Fixed rates, by which the planner compares policies: a plan must not depend on a measurement.
DeviceRates nominal_rates(const TrainSettings& train);

/// In bf16, for a GPU by the name that its driver gives it, or a short one. Empty for a card that is not known.
/// InputError if it is known to lack that precision.
std::optional<DeviceRates> rates_of_card(const std::string& name, Precision precision = Precision::kBf16);

/// "H200, H100 NVL, ...", for messages.
std::string known_cards();

/// Measured now.
DeviceRates rates_of_this_cpu(const TrainSettings& train);

}  // namespace ckpt
