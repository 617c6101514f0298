// Direct preference optimization (Rafailov and others, 2023), with the sigmoid loss and TRL's names for its metrics.
// Sequences 2i and 2i + 1 of a batch are the chosen and the rejected answer of pair i.

#include <ATen/ATen.h>

#include "device/transfer.h"
#include "objectives/log_probs.h"
#include "objectives/objective.h"
#include "ops/cross_entropy.h"

namespace ckpt {
namespace {

/// [labels]: the sequence that each belongs to.
std::vector<int32_t> sequences_of_labels(const PackedBatch& batch) {
  std::vector<int32_t> sequences;
  for (int32_t sequence = 0; sequence < batch.sequences(); ++sequence) {
    sequences.resize(batch.label_offsets[sequence + 1], sequence);
  }
  return sequences;
}

class Dpo final : public Objective {
 public:
  explicit Dpo(double beta) : beta_(beta) {}

  int64_t count(const PackedBatch& batch) const override { return batch.sequences() / 2; }
  bool needs_reference() const override { return true; }

  std::vector<std::string> metric_names() const override {
    return {"rewards/chosen",     "rewards/rejected", "rewards/margins",
            "rewards/accuracies", "logps/chosen",     "logps/rejected"};
  }

  std::string headline_metric() const override { return "rewards/accuracies"; }

  ops::Value loss(const LossCall& call) const override {
    return ops::head_and_loss(call.tape, call.hidden, call.head, {call.labels.positions, call.labels.ids, call.weight},
                              [&](const at::Tensor& label_losses) { return loss_of(call.batch, label_losses); });
  }

 private:
  ops::LossAndDerivatives loss_of(const PackedBatch& batch, const at::Tensor& label_losses) const {
    const c10::Device device = label_losses.device();
    // Both are [pairs, chosen and rejected].
    const at::Tensor log_probs = sequence_log_probs(label_losses, batch.label_offsets).view({-1, 2});
    const at::Tensor rewards = (log_probs - upload(batch.reference_log_probs, device).view({-1, 2})).mul_(beta_);
    const at::Tensor margins = rewards.narrow(1, 0, 1) - rewards.narrow(1, 1, 1);
    const at::Tensor figures =
        at::cat({at::softplus(-margins), rewards, margins, margins.gt(0).to(at::kFloat), log_probs}, 1);

    // By the cross-entropy of a chosen label. That of a rejected label has the other sign.
    const at::Tensor slopes = at::sigmoid(-margins).mul_(beta_);
    return {figures.sum(0),
            at::cat({slopes, -slopes}, 1).flatten().index_select(0, upload(sequences_of_labels(batch), device))};
  }

  double beta_;
};

}  // namespace

std::unique_ptr<Objective> make_dpo(const TrainSettings& train) {
  return std::make_unique<Dpo>(train.dpo_beta);
}

}  // namespace ckpt
