#pragma once

#include <memory>

#include "config/settings.h"
#include "engine/optimizer_state.h"

namespace at {
class Tensor;
}

namespace ckpt {

class ParameterStore;

/// A rule for updating weights. It holds no tensors: a ParameterStore holds the state that it declares.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  virtual OptimizerState state() const = 0;

  /// Makes update number `step` (from 1), with the gradients clipped by their global `norm`, an fp32 scalar on the
  /// device. If the norm is not finite, nothing changes. All ranks call it together, and no bit of the result may
  /// depend on where the shards are cut.
  virtual void update(ParameterStore& store, const at::Tensor& norm, int64_t step, double learning_rate) const = 0;
};

/// The one that optimizer.name names.
std::unique_ptr<Optimizer> make_optimizer(const Settings& settings);

std::unique_ptr<Optimizer> make_adamw(const Settings& settings);
std::unique_ptr<Optimizer> make_adafactor(const Settings& settings);

}  // namespace ckpt
