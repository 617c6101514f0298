#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/settings.h"
#include "data/packing.h"

namespace ckpt {

namespace ops {
class Tape;
struct Head;
struct Labels;
struct Value;
}  // namespace ops

/// What one micro-batch's loss is computed from.
struct LossCall {
  ops::Tape& tape;
  const ops::Value& hidden;  ///< [decoder tokens, width]: the model's final hidden states.
  const ops::Head& head;
  const ops::Labels& labels;  ///< On the device.
  const PackedBatch& batch;
  double weight;  ///< One over the whole step's `count`.
};

/// What training minimises: the part of the last block that follows the model's hidden states.
class Objective {
 public:
  virtual ~Objective() = default;

  /// How many things a batch's loss is a sum over. The loss of a step or an evaluation is the mean over all of them.
  virtual int64_t count(const PackedBatch& batch) const = 0;

  /// Whether a batch must have its `reference_log_probs`.
  virtual bool needs_reference() const { return false; }

  /// Figures that are summed and averaged like the loss, and logged under these names.
  virtual std::vector<std::string> metric_names() const { return {}; }

  /// The one among them that the log shows for an evaluation, if any.
  virtual std::string headline_metric() const { return ""; }

  /// The batch's summed loss and then its metrics, as 1 + metrics fp32 elements on the device. The backward step is
  /// that of `weight` times the loss.
  virtual ops::Value loss(const LossCall& call) const = 0;
};

/// The one that train.objective names.
std::unique_ptr<Objective> make_objective(const TrainSettings& train);

std::unique_ptr<Objective> make_sft(const TrainSettings& train);
std::unique_ptr<Objective> make_dpo(const TrainSettings& train);

}  // namespace ckpt
