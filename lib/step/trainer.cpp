#include "step/trainer.h"

#include <ATen/ATen.h>

#include "engine/executor.h"
#include "engine/float_pieces.h"
#include "engine/parameter_store.h"
#include "objectives/log_probs.h"
#include "objectives/objective.h"
#include "optim/optimizer.h"

namespace ckpt {
namespace {

StoreOptions store_options(const std::vector<bool>& trainable, const Optimizer& optimizer, const Settings& settings,
                           const Policy& policy) {
  return {.compute_type = holds_bf16(settings.train.precision) ? at::kBFloat16 : at::kFloat,
          .trainable = trainable,
          .optimizer = optimizer.state(),
          .accumulates = policy.micro_batch_size < settings.train.batch_size,
          .offload = policy.offload,
          .keep_gathered = policy.keep_gathered};
}

/// The tensors that a checkpoint is read from.
std::vector<at::Tensor*> saved_buffers(std::vector<Shard>& shards) {
  std::vector<at::Tensor*> buffers;
  for (Shard& shard : shards) {
    if (!shard.trainable()) continue;
    for (StateBuffer* buffer : shard.updated_buffers()) buffers.push_back(&buffer->data);
    if (shard.replicated.defined()) buffers.push_back(&shard.replicated);
  }
  return buffers;
}

}  // namespace

struct Trainer::Parts {
  Parts(const Model& described, const std::vector<bool>& trainable, Settings resolved, const Policy& chosen,
        Collectives& job)
      : model(described),
        settings(std::move(resolved)),
        policy(chosen),
        ranks(job),
        objective(make_objective(settings.train)),
        optimizer(make_optimizer(settings)),
        saved(ckpt::saved_tensors(model, trainable, optimizer->state())),
        store(model, ranks, store_options(trainable, *optimizer, settings, policy)),
        offload(policy.offload == Offload::kAll
                    ? std::make_unique<ActivationOffload>(ranks.device(), policy.offloaded_activation_bytes)
                    : nullptr),
        executor(model, store, policy.recompute, offload.get()) {
    if (settings.train.precision == Precision::kFp8) executor.train_in_fp8();
  }

  at::Tensor zeros(int64_t count, at::ScalarType type = at::kFloat) const {
    return at::zeros({count}, at::TensorOptions(type).device(ranks.device()));
  }

  /// [batches, the loss and each metric]. Each rank fills the rows of its own batches.
  at::Tensor zero_figures(std::span<const PackedBatch> batches) const {
    const int64_t columns = 1 + std::ssize(objective->metric_names());
    return zeros(std::ssize(batches) * columns).view({std::ssize(batches), columns});
  }

  /// From the elements of such a tensor.
  std::vector<LossSums> sums_of(std::span<const PackedBatch> batches, std::span<const float> figures) const {
    const std::vector<std::string> names = objective->metric_names();
    std::vector<LossSums> sums;
    auto figure = figures.begin();
    for (const PackedBatch& batch : batches) {
      sums.push_back({*figure++, {}, objective->count(batch)});
      for (const std::string& name : names) sums.back().metrics.push_back({name, *figure++});
    }
    return sums;
  }

  /// It refers to the batch.
  Readout loss_of(const PackedBatch& batch, double weight) const {
    return [this, &batch, weight](const BlockCall& call, const ops::Value& hidden) {
      return objective->loss({call.tape, hidden, model.head(call), call.batch.labels, batch, weight});
    };
  }

  /// Sums the micro-batches' gradients in the store. `finish` gets their figures, and returns the gradients' norm.
  StepResult run_step(std::span<const PackedBatch> micro_batches, int64_t step,
                      const std::function<at::Tensor(const at::Tensor&)>& finish) {
    const c10::InferenceMode no_autograd;
    StepResult result;
    int64_t counted = 0;
    for (const PackedBatch& batch : micro_batches) {
      result.tokens += batch.tokens();
      result.label_tokens += std::ssize(batch.label_ids);
      counted += objective->count(batch);
    }
    const double weight = 1 / static_cast<double>(counted);
    const RandomKey key = RandomKey::root(settings.train.seed, RandomPurpose::kDropout).child(step);
    const auto count = static_cast<int>(micro_batches.size());

    const at::Tensor figures = zero_figures(micro_batches);
    for (int first = 0; first < count; first += ranks.size()) {
      store.begin_round({std::min(ranks.size(), count - first), first == 0, first + ranks.size() >= count});
      if (const int own = first + ranks.rank(); own < count) {
        const PackedBatch& batch = micro_batches[own];
        figures[own].copy_(executor.train(upload(batch, ranks.device()), loss_of(batch, weight), key.child(own)));
      } else {
        executor.stand_by(/*training=*/true);
      }
      store.end_round();
    }
    ranks.all_sum(figures).wait();
    const at::Tensor norm = finish(figures);

    const std::vector<float> on_host = read_back<float>(at::cat({figures.flatten(), norm.view(1)}));
    LossSums total;
    for (const LossSums& sums : sums_of(micro_batches, on_host)) total.add(sums);
    result.loss = total.loss * weight;
    result.metrics = total.mean_metrics();
    result.grad_norm = on_host.back();
    return result;
  }

  const Model& model;
  Settings settings;
  Policy policy;
  Collectives& ranks;
  std::unique_ptr<Objective> objective;
  std::unique_ptr<Optimizer> optimizer;
  std::vector<SavedTensor> saved;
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
  return parts_->run_step(micro_batches, number.step, [&](const at::Tensor& figures) {
    if (before_update) before_update();
    // A loss can overflow while its gradient does not. Times zero it is then NaN, which holds the update back.
    at::Tensor norm = parts_->store.gradient_norm().add_(figures.mul(0).sum());
    parts_->optimizer->update(parts_->store, norm, number.update, learning_rate);
    return norm;
  });
}

StepResult Trainer::try_step(std::span<const PackedBatch> micro_batches, int64_t step) {
  return parts_->run_step(micro_batches, step,
                          [&](const at::Tensor& /*figures*/) { return parts_->store.gradient_norm(); });
}

std::vector<LossSums> Trainer::losses(std::span<const PackedBatch> batches) {
  const c10::InferenceMode no_autograd;
  const at::Tensor figures = parts_->zero_figures(batches);
  if (const int own = parts_->ranks.rank(); own < std::ssize(batches)) {
    figures[own].copy_(parts_->executor.evaluate(upload(batches[own], device()), parts_->loss_of(batches[own], 0)));
  } else {
    parts_->executor.stand_by(/*training=*/false);
  }
  parts_->ranks.all_sum(figures).wait();
  return parts_->sums_of(batches, read_back<float>(figures));
}

std::vector<float> Trainer::log_probs(std::span<const PackedBatch> batches) {
  const c10::InferenceMode no_autograd;
  std::vector<int64_t> sizes;
  for (const PackedBatch& batch : batches) sizes.push_back(batch.sequences());
  const at::Tensor all = parts_->zeros(c10::sum_integers(sizes));
  if (const int own = parts_->ranks.rank(); own < std::ssize(batches)) {
    const Readout readout = [&](const BlockCall& call, const ops::Value& hidden) {
      const at::Tensor losses = ops::label_losses(hidden.data, parts_->model.head(call), call.batch.labels);
      return ops::Value{sequence_log_probs(losses, batches[own].label_offsets), {}};
    };
    // Adding to zeros turns -0 into 0, as the sum over several ranks does.
    all.split_with_sizes(sizes)[own].add_(parts_->executor.evaluate(upload(batches[own], device()), readout));
  } else {
    parts_->executor.stand_by(/*training=*/false);
  }
  parts_->ranks.all_sum(all).wait();
  return read_back<float>(all);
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

const std::vector<SavedTensor>& Trainer::saved_tensors() const {
  return parts_->saved;
}

ElementRange Trainer::owned(ParameterId id) const {
  return parts_->store.owned(id);
}

ElementRange Trainer::held(const SavedTensor& tensor) const {
  const bool is_replicated = tensor.part.kind == StatePart::Kind::kReplicated;
  return is_replicated ? ElementRange{0, tensor.spec.elements()} : owned(tensor.parameter);
}

ElementRange Trainer::to_save(const SavedTensor& tensor) const {
  return tensor.part.kind == StatePart::Kind::kReplicated && parts_->ranks.rank() > 0 ? ElementRange{} : held(tensor);
}

void Trainer::write(ParameterId id, StatePart part, int64_t first, std::span<const float> piece) {
  parts_->store.write(id, part, first, piece);
}

void Trainer::note_new_weights() {
  parts_->store.note_update();
}

void Trainer::read(StateCopy copy, ParameterId id, StatePart part, int64_t first, std::span<float> piece) const {
  parts_->store.read(copy == StateCopy::kLive ? parts_->store.shards() : parts_->snapshot, id, part, first, piece);
}

void Trainer::reserve_snapshot() {
  std::vector<Shard> snapshot = parts_->store.shards();
  for (at::Tensor* tensor : saved_buffers(snapshot)) {
    // A copy from host to host gains nothing from pinning.
    *tensor = backend_of(tensor->device()).host_zeros(tensor->numel(), tensor->scalar_type());
  }
  parts_->snapshot = std::move(snapshot);
}

void Trainer::take_snapshot() {
  std::vector<Shard> live = parts_->store.shards();
  const std::vector<at::Tensor*> from = saved_buffers(live);
  const std::vector<at::Tensor*> to = saved_buffers(parts_->snapshot);
  // In a stream of its own, so that it does not queue behind the next step's kernels.
  CopyStream(device(), CopyStream::Direction::kToHost).then([&] {
    for (size_t index = 0; index < from.size(); ++index) copy_bytes(*to[index], *from[index]);
  });
}

int64_t Trainer::snapshot_bytes() const {
  std::vector<Shard> live = parts_->store.shards();
  size_t bytes = 0;
  for (const at::Tensor* tensor : saved_buffers(live)) bytes += tensor->nbytes();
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
