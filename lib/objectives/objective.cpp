#include "objectives/objective.h"

namespace ckpt {

std::unique_ptr<Objective> make_objective(const TrainSettings& train) {
  return train.objective == ObjectiveName::kDpo ? make_dpo(train) : make_sft(train);
}

}  // namespace ckpt
