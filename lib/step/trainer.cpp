#include "step/trainer.h"

#include <ATen/ATen.h>

#include <numeric>

#include "engine/executor.h"
#include "engine/float_pieces.h"
#include "optim/adamw.h"

namespace ckpt {
namespace {

using ops::FlatState;

constexpr std::array kSavedBuffers{&FlatState::values, &FlatState::remainders, &FlatState::first_moments,
                                   &FlatState::second_moments};

StoreOptions store_options(const std::vector<bool>& trainable, const Settings& settings, const Policy& policy) {
  return {.compute_type = settings.train.precision == Precision::kBf16 ? at::kBFloat16 : at::kFloat,
          .trainable = trainable,
          .moment_type = settings.optimizer.state_precision == StatePrecision::kBf16 ? at::kBFloat16 : at::kFloat,
          .accumulates = policy.micro_batch_size < settings.train.batch_size,
          .offload = policy.offload,
          .keep_gathered = policy.keep_gathered};
}

/// Calls `use(shard number, buffer)` for all that a checkpoint holds.
void for_each_saved(const std::vector<Shard>& shards, const std::function<void(size_t, ops::FlatBuffer)>& use) {
  for (size_t index = 0; index < shards.size(); ++index) {
    const FlatState& state = shards[index].state;
    for (const ops::FlatBuffer buffer : kSavedBuffers) {
      if (state.gradients.defined() && (state.*buffer).defined()) use(index, buffer);
    }
  }
}

}  // namespace

struct Trainer::Parts {
  Parts(const Model& described, const std::vector<bool>& trainable, Settings resolved, const Policy& chosen,
        Collectives& job)
      : model(described),
        settings(std::move(resolved)),
        policy(chosen),
        ranks(job),
        store(model, ranks, store_options(trainable, settings, policy)),
        offload(policy.offload == Offload::kAll
                    ? std::make_unique<ActivationOffload>(ranks.device(), policy.offloaded_activation_bytes)
                    : nullptr),
        executor(model, store, policy.recompute, offload.get()) {}

  at::Tensor zeros(int64_t count, at::ScalarType type = at::kFloat) const {
    return at::zeros({count}, at::TensorOptions(type).device(ranks.device()));
  }

  DeviceBatch upload(const PackedBatch& batch, double label_weight) const {
    return ckpt::upload(batch, label_weight, settings.train.label_smoothing, ranks.device());
  }

  /// Sums the micro-batches' gradients in the store. `finish` gets each one's loss, and returns the gradients' norm.
  StepResult run_step(std::span<const PackedBatch> micro_batches, int64_t step,
                      const std::function<at::Tensor(const at::Tensor&)>& finish) {
    const c10::InferenceMode no_autograd;
    StepResult result;
    for (const PackedBatch& batch : micro_batches) {
      result.tokens += batch.tokens();
      result.label_tokens += std::ssize(batch.label_ids);
    }
    const double label_weight = 1 / static_cast<double>(result.label_tokens);
    const RandomKey key = RandomKey::root(settings.train.seed, RandomPurpose::kDropout).child(step);
    const auto count = static_cast<int>(micro_batches.size());

    const at::Tensor losses = zeros(count);
    for (int first = 0; first < count; first += ranks.size()) {
      store.begin_round({std::min(ranks.size(), count - first), first == 0, first + ranks.size() >= count});
      if (const int own = first + ranks.rank(); own < count) {
        losses[own].copy_(executor.train(upload(micro_batches[own], label_weight), key.child(own)));
      } else {
        executor.stand_by(/*training=*/true);
      }
      store.end_round();
    }
    ranks.all_sum(losses).wait();
    const at::Tensor norm = finish(losses);

    const std::vector<float> figures = read_back<float>(at::cat({losses, norm.view(1)}));
    result.loss = std::accumulate(figures.begin(), figures.end() - 1, 0.0) * label_weight;
    result.grad_norm = figures.back();
    return result;
  }

  const Model& model;
  Settings settings;
  Policy policy;
  Collectives& ranks;
  ParameterStore store;
  std::unique_ptr<ActivationOffload> offload;
  Executor executor;
  std::vector<Shard> snapshot;
};

Trainer::Trainer(const Model& model, const std::vector<bool>& trainable, const Settings& settings, const Policy& policy,
                 Collectives& ranks)
    : parts_(std::make_unique<Parts>(model, trainable, settings, policy, ranks)) {
  observe([&ranks](const Visit& /*visit*/) { ++ranks.activity().progress; });
}

Trainer::~Trainer() = default;

StepResult Trainer::step(std::span<const PackedBatch> micro_batches, StepNumber number, double learning_rate,
                         const std::function<void()>& before_update) {
  return parts_->run_step(micro_batches, number.step, [&](const at::Tensor& losses) {
    if (before_update) before_update();
    // A loss can overflow while its gradient does not. Times zero it is then NaN, which holds the update back.
    at::Tensor norm = parts_->store.gradient_norm().add_(losses.mul(0).sum());
    adamw_step(parts_->store, norm, parts_->settings, number.update, learning_rate);
    return norm;
  });
}

StepResult Trainer::try_step(std::span<const PackedBatch> micro_batches, int64_t step) {
  return parts_->run_step(micro_batches, step,
                          [&](const at::Tensor& /*losses*/) { return parts_->store.gradient_norm(); });
}

std::vector<double> Trainer::losses(std::span<const PackedBatch> batches) {
  const c10::InferenceMode no_autograd;
  const at::Tensor losses = parts_->zeros(std::ssize(batches));
  if (const int own = parts_->ranks.rank(); own < std::ssize(batches)) {
    losses[own].copy_(parts_->executor.evaluate(parts_->upload(batches[own], 0)));
  } else {
    parts_->executor.stand_by(/*training=*/false);
  }
  parts_->ranks.all_sum(losses).wait();
  const std::vector<float> figures = read_back<float>(losses);
  return {figures.begin(), figures.end()};
}

std::vector<std::vector<double>> Trainer::share(const std::vector<double>& figures) {
  Collectives& ranks = parts_->ranks;
  if (ranks.size() == 1) return {figures};
  const at::Tensor all = parts_->zeros(ranks.size() * std::ssize(figures), at::kDouble);
  all.chunk(ranks.size())[ranks.rank()].copy_(at::tensor(figures, at::kDouble));
  ranks.all_sum(all).wait();
  const std::vector<double> flat = read_back<double>(all);
  std::vector<std::vector<double>> by_rank;
  for (auto first = flat.begin(); first != flat.end(); first += std::ssize(figures)) {
    by_rank.emplace_back(first, first + std::ssize(figures));
  }
  return by_rank;
}

std::unique_ptr<Generator> Trainer::generator() {
  return std::make_unique<Generator>(parts_->model, parts_->store, parts_->policy.splits_generation, parts_->ranks);
}

ElementRange Trainer::owned(ParameterId id) const {
  return parts_->store.owned(id);
}

void Trainer::write(ParameterId id, StatePart part, int64_t first, std::span<const float> piece) {
  parts_->store.write(id, part, first, piece);
}

void Trainer::read(StateCopy copy, ParameterId id, StatePart part, int64_t first, std::span<float> piece) const {
  parts_->store.read(copy == StateCopy::kLive ? parts_->store.shards() : parts_->snapshot, id, part, first, piece);
}

void Trainer::reserve_snapshot() {
  std::vector<Shard> snapshot = parts_->store.shards();
  for_each_saved(snapshot, [&](size_t index, ops::FlatBuffer buffer) {
    at::Tensor& tensor = snapshot[index].state.*buffer;
    // A copy from host to host gains nothing from pinning.
    tensor = backend_of(tensor.device()).host_zeros(tensor.numel(), tensor.scalar_type());
  });
  parts_->snapshot = std::move(snapshot);
}

void Trainer::take_snapshot() {
  const std::vector<Shard>& live = parts_->store.shards();
  // In a stream of its own, so that it does not queue behind the next step's kernels.
  CopyStream(device(), CopyStream::Direction::kToHost).then([&] {
    for_each_saved(live, [&](size_t index, ops::FlatBuffer buffer) {
      copy_bytes(parts_->snapshot[index].state.*buffer, live[index].state.*buffer);
    });
  });
}

int64_t Trainer::snapshot_bytes() const {
  const std::vector<Shard>& live = parts_->store.shards();
  size_t bytes = 0;
  for_each_saved(live, [&](size_t index, ops::FlatBuffer buffer) { bytes += (live[index].state.*buffer).nbytes(); });
  return static_cast<int64_t>(bytes);
}

void Trainer::observe(std::function<void(const Visit&)> observer) {
  parts_->executor.observe(std::move(observer));
}

c10::Device Trainer::device() const {
  return parts_->ranks.device();
}

StateBytes Trainer::state_on_device() const {
  return parts_->store.memory().on_device;
}

StateBytes Trainer::state_on_host() const {
  return parts_->store.memory().on_host;
}

int64_t Trainer::offloaded_activation_bytes() const {
  return parts_->offload ? parts_->offload->most_bytes_used() : 0;
}

}  // namespace ckpt
