// Supervised fine-tuning: the mean cross-entropy of the labelled tokens.

#include "objectives/objective.h"
#include "ops/cross_entropy.h"

namespace ckpt {
namespace {

class Sft final : public Objective {
 public:
  explicit Sft(double label_smoothing) : label_smoothing_(label_smoothing) {}

  int64_t count(const PackedBatch& batch) const override { return std::ssize(batch.label_ids); }

  ops::Value loss(const LossCall& call) const override {
    return ops::head_and_loss(call.tape, call.hidden, call.head,
                              {call.labels.positions, call.labels.ids, call.weight, label_smoothing_});
  }

 private:
  double label_smoothing_;
};

}  // namespace

std::unique_ptr<Objective> make_sft(const TrainSettings& train) {
  return std::make_unique<Sft>(train.label_smoothing);
}

}  // namespace ckpt
