#include "optim/optimizer.h"

namespace ckpt {

std::unique_ptr<Optimizer> make_optimizer(const Settings& settings) {
  return settings.optimizer.name == OptimizerName::kAdafactor ? make_adafactor(settings) : make_adamw(settings);
}

}  // namespace ckpt
