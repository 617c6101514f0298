#include "objectives/objective.h"

namespace ckpt {

std::unique_ptr<Objective> make_objective(const TrainSettings& train) {
  return make_sft(train);
}

}  // namespace ckpt
