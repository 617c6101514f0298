#include "step/trainer.h"

#include <ATen/ATen.h>

#include "engine/executor.h"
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
          .keep_gathered = policy.keep_gathered,
          .wave_rounds = policy.wave_rounds,
          .disk = {settings.offload_folder(), policy.host_state_bytes}};
}

/// 0 for no tiles. Tiles affect rounding, so this follows from the settings that a run records, and from no policy.
int64_t tile_tokens(const Settings& settings, const ModelInputs& model, c10::Device device) {
  // Large enough for matrix products at full speed.
  const int64_t tokens = backend_of(device).is_gpu() ? 8192 : 2048;
  const DataSettings& data = settings.data;
  const int64_t longest =
      model.encoder_decoder ? std::max(data.max_source_length, data.max_target_length) : data.max_length.value_or(0);
  return longest > tokens ? tokens : 0;
}

/// Those that a checkpoint is read from.
std::vector<StateBuffer*> saved_buffers(std::vector<Shard>& shards) {
  std::vector<StateBuffer*> buffers;
  for (Shard& shard : shards) {
    if (!shard.trainable()) continue;
    std::ranges::copy(shard.updated_buffers(), std::back_inserter(buffers));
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
        offload(policy.offload_activations
                    ? std::make_unique<ActivationOffload>(ranks.device(), policy.offloaded_activation_bytes)
                    : nullptr),
        executor(model, store, policy.recompute, offload.get()) {
    if (settings.train.precision == Precision::kFp8) executor.train_in_fp8();
    executor.use_tiles(tile_tokens(settings, model.inputs, ranks.device()));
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

  /// Runs a wave of batches forward, and gives `take` the index and the result of each that is this rank's. With no
  /// batches it only fetches the weights.
  void evaluate(std::span<const PackedBatch> batches, const std::function<Readout(const PackedBatch&)>& readout_of,
                const std::function<void(int64_t, const at::Tensor&)>& take) {
    std::vector<RoundInput> wave;
    for (int64_t own = ranks.rank(); own < std::ssize(batches); own += ranks.size()) {
      wave.push_back({upload(batches[own], ranks.device()), readout_of(batches[own])});
    }
    if (wave.empty()) wave.emplace_back();
    int64_t own = ranks.rank();
    for (const at::Tensor& result : executor.evaluate(wave)) {
      if (result.defined()) take(own, result);
      own += ranks.size();
    }
  }

  /// Adds the gradients of the step's micro-batches from `first` to `end` in the store, and fills their `figures`.
  void train_wave(std::span<const PackedBatch> micro_batches, int first, int end, double weight, RandomKey key,
                  const at::Tensor& figures) {
    std::vector<Round> rounds;
    std::vector<RoundInput> wave;
    for (int start = first; start < end; start += ranks.size()) {
      const int next = std::min(start + ranks.size(), end);
      rounds.push_back({next - start, start == 0, next == std::ssize(micro_batches), start == first, next == end});
      RoundInput& input = wave.emplace_back();
      if (const int own = start + ranks.rank(); own < end) {
        input = {upload(micro_batches[own], ranks.device()), loss_of(micro_batches[own], weight), key.child(own)};
      }
    }
    store.begin_wave(std::move(rounds));
    int own = first + ranks.rank();
    for (const at::Tensor& result : executor.train(wave)) {
      if (result.defined()) figures[own].copy_(result);
      own += ranks.size();
    }
    store.end_wave();
  }

  int batches_at_once() const { return static_cast<int>(policy.wave_rounds) * ranks.size(); }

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
    for (int first = 0; first < count; first += batches_at_once()) {
      train_wave(micro_batches, first, std::min(first + batches_at_once(), count), weight, key, figures);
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
  parts_->executor.note_progress([&ranks] { ++ranks.activity().progress; });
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

int64_t Trainer::batches_at_once() const {
  return parts_->batches_at_once();
}

std::vector<LossSums> Trainer::losses(std::span<const PackedBatch> batches) {
  const c10::InferenceMode no_autograd;
  const at::Tensor figures = parts_->zero_figures(batches);
  parts_->evaluate(
      batches, [&](const PackedBatch& batch) { return parts_->loss_of(batch, 0); },
      [&](int64_t index, const at::Tensor& result) { figures[index].copy_(result); });
  parts_->ranks.all_sum(figures).wait();
  return parts_->sums_of(batches, read_back<float>(figures));
}

std::vector<float> Trainer::log_probs(std::span<const PackedBatch> batches) {
  const c10::InferenceMode no_autograd;
  std::vector<int64_t> sizes;
  for (const PackedBatch& batch : batches) sizes.push_back(batch.sequences());
  const at::Tensor all = parts_->zeros(c10::sum_integers(sizes));
  const auto readout_of = [this](const PackedBatch& batch) -> Readout {
    return [this, &batch](const BlockCall& call, const ops::Value& hidden) {
      const at::Tensor losses = ops::label_losses(hidden.data, parts_->model.head(call), call.batch.labels);
      return ops::Value{sequence_log_probs(losses, batch.label_offsets), {}};
    };
  };
  // Adding to zeros turns -0 into 0, as the sum over several ranks does.
  parts_->evaluate(batches, readout_of,
                   [&](int64_t index, const at::Tensor& result) { all.split_with_sizes(sizes)[index].add_(result); });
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
  return std::make_unique<Generator>(parts_->model, parts_->store, parts_->policy.generation, parts_->ranks);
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
  for (StateBuffer* buffer : saved_buffers(snapshot)) {
    // A copy from host to host gains nothing from pinning.
    Backend& backend = backend_of(buffer->is_offloaded() ? at::kCPU : device());
    *buffer = StateBuffer(backend.host_zeros(buffer->elements(), buffer->type()), Tier::kHost);
  }
  parts_->snapshot = std::move(snapshot);
}

void Trainer::take_snapshot() {
  std::vector<Shard> live = parts_->store.shards();
  const std::vector<StateBuffer*> from = saved_buffers(live);
  const std::vector<StateBuffer*> to = saved_buffers(parts_->snapshot);
  // In a stream of its own, so that it does not queue behind the next step's kernels.
  CopyStream(device(), CopyStream::Direction::kToHost).then([&] {
    for (size_t index = 0; index < from.size(); ++index) from[index]->read(to[index]->tensor().data_ptr());
  });
}

int64_t Trainer::snapshot_bytes() const {
  std::vector<Shard> live = parts_->store.shards();
  int64_t bytes = 0;
  for (const StateBuffer* buffer : saved_buffers(live)) bytes += buffer->bytes();
  return bytes;
}

void Trainer::observe(std::function<void(const Visit&)> observer) {
  parts_->executor.observe(std::move(observer));
}

c10::Device Trainer::device() const {
  return parts_->ranks.device();
}

StateBytes Trainer::state_on_device() const {
  return parts_->store.memory().bytes_in(Tier::kDevice);
}

StateBytes Trainer::state_on_host() const {
  return parts_->store.memory().bytes_in(Tier::kHost);
}

StateBytes Trainer::state_on_disk() const {
  return parts_->store.memory().bytes_in(Tier::kDisk);
}

int64_t Trainer::offloaded_activation_bytes() const {
  return parts_->offload ? parts_->offload->most_bytes_used() : 0;
}

}  // namespace ckpt
