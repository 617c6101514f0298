#pragma once

#include <cstdint>

namespace ckpt {

/// The parts of a parameter's state that outlive a step. Outside the ParameterStore, each is fp32.
enum class StatePart : uint8_t { kWeights, kFirstMoment, kSecondMoment };

}  // namespace ckpt
