#include "optim/optimizer.h"

namespace ckpt {

std::unique_ptr<Optimizer> make_optimizer(const Settings& settings) {
  return make_adamw(settings);
}

}  // namespace ckpt
