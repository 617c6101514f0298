// AdamW, in one fused pass over each shard. It never waits for the device.

#include "ops/adamw.h"

#include <cmath>

#include "engine/shard_updates.h"
#include "optim/optimizer.h"

namespace ckpt {
namespace {

kernels::AdamWRule make_rule(const OptimizerSettings& settings, int64_t step, double learning_rate) {
  const auto [beta1, beta2] = settings.betas;
  return {
      .decay_factor = static_cast<float>(1 - learning_rate * settings.weight_decay),
      .first_rate = static_cast<float>(1 - beta1),
      .second_beta = static_cast<float>(beta2),
      .second_rate = static_cast<float>(1 - beta2),
      .step_size = static_cast<float>(learning_rate / (1 - std::pow(beta1, step))),
      .second_unbiasing = static_cast<float>(1 / std::sqrt(1 - std::pow(beta2, step))),
      .epsilon = static_cast<float>(settings.eps),
      .max_norm = static_cast<float>(settings.max_grad_norm),
  };
}

class AdamW final : public Optimizer {
 public:
  explicit AdamW(const Settings& settings) : settings_(settings.optimizer), seed_(settings.train.seed) {}

  OptimizerState state() const override {
    const StoredType type = settings_.state_precision == StatePrecision::kBf16 ? StoredType::kBf16 : StoredType::kFp32;
    return {.sharded = {{"first_moment", type}, {"second_moment", type}}};
  }

  void update(ParameterStore& store, const at::Tensor& norm, int64_t step, double learning_rate) const override {
    const kernels::AdamWRule rule = make_rule(settings_, step, learning_rate);
    const RandomKey rounding = RandomKey::root(seed_, RandomPurpose::kMomentRounding).child(step);
    update_shards(store, [&](const Shard& shard) {
      const FlatGroup& group = store.layout().groups[shard.group];
      const ops::FlatState flat{.values = shard.values.tensor(),
                                .remainders = shard.remainders.tensor(),
                                .gradients = shard.gradients.tensor(),
                                .first_moments = shard.sharded[0].tensor(),
                                .second_moments = shard.sharded[1].tensor(),
                                .decaying_elements = group.decaying,
                                .first_element = shard.first_element};
      ops::adamw_update(flat, rule, norm, rounding.child(group.block));
    });
  }

 private:
  OptimizerSettings settings_;
  int64_t seed_;
};

}  // namespace

std::unique_ptr<Optimizer> make_adamw(const Settings& settings) {
  return std::make_unique<AdamW>(settings);
}

}  // namespace ckpt
