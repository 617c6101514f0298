#pragma once

#include <functional>

#include "comm/channel.h"
#include "step/trainer.h"

namespace ckpt {

/// Some rank cannot read its rows. The training state is whole, and all ranks can still save it together.
class UnreadableRows : public RunError {
 public:
  using RunError::RunError;
};

/// Runs `read` on every rank. If it throws a RunError on any, all throw UnreadableRows. Unlike `Channel::together`, a
/// success costs one small sum on the device and no visit to the store, so it suits every step.
void read_jointly(Trainer& trainer, Channel& ranks, const std::function<void()>& read);

}  // namespace ckpt
