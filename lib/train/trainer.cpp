#include "train/trainer.h"

#include <ATen/ATen.h>

#include <numeric>

#include "base/text.h"
#include "engine/executor.h"
#include "ops/device.h"
#include "optim/adamw.h"

namespace ckpt {
namespace {

StoreOptions prepare_store(const std::vector<bool>& trainable, const TrainSettings& train) {
  const c10::Device device = train.device == DeviceChoice::kCuda ? c10::Device(c10::kCUDA, 0) : c10::Device(c10::kCPU);
  ops::prepare_device(device, static_cast<int>(train.threads.value()));
  return {device, train.precision == Precision::kBf16 ? at::kBFloat16 : at::kFloat, trainable,
          train.micro_batch_size.value() < train.batch_size};
}

/// Copies scalars from the device in one transfer.
std::vector<float> fetch(const std::vector<at::Tensor>& scalars) {
  const at::Tensor host = at::stack(scalars).cpu();
  return {host.data_ptr<float>(), host.data_ptr<float>() + host.numel()};
}

}  // namespace

struct Trainer::Parts {
  Parts(const Model& described, const std::vector<bool>& trainable, const Settings& resolved)
      : model(described),
        settings(resolved),
        store(model, prepare_store(trainable, settings.train)),
        executor(model, store, settings.memory.recompute.kind) {}

  std::vector<PackedBatch> micro_batches(const Dataset& data, std::span<const int64_t> rows) const {
    const auto size = static_cast<size_t>(settings.train.micro_batch_size.value());
    std::vector<PackedBatch> batches;
    for (size_t first = 0; first < rows.size(); first += size) {
      batches.push_back(pack(data, rows.subspan(first, std::min(size, rows.size() - first)), model.inputs));
    }
    return batches;
  }

  const Model& model;
  Settings settings;
  ParameterStore store;
  Executor executor;
};

Trainer::Trainer(const Model& model, const std::vector<bool>& trainable, const Settings& settings)
    : parts_(std::make_unique<Parts>(model, trainable, settings)) {}

Trainer::~Trainer() = default;

StepResult Trainer::step(const Dataset& data, std::span<const int64_t> rows, int64_t step, double learning_rate) {
  const c10::InferenceMode no_autograd;
  const std::vector<PackedBatch> batches = parts_->micro_batches(data, rows);
  StepResult result;
  for (const PackedBatch& batch : batches) {
    result.tokens += batch.tokens();
    result.label_tokens += std::ssize(batch.label_ids);
  }
  const double label_weight = 1 / static_cast<double>(result.label_tokens);

  const RandomKey key = RandomKey::root(parts_->settings.train.seed, RandomPurpose::kDropout).child(step);
  std::vector<at::Tensor> scalars;  // Each micro-batch's summed loss, then the norm.
  for (size_t index = 0; index < batches.size(); ++index) {
    const DeviceBatch batch = upload(batches[index], label_weight, parts_->store.device());
    scalars.push_back(parts_->executor.train(batch, key.child(index), index == 0));
  }
  scalars.push_back(adamw_step(parts_->store.flat_states(), parts_->settings.optimizer, step, learning_rate));

  const std::vector<float> values = fetch(scalars);
  result.loss = std::accumulate(values.begin(), values.end() - 1, 0.0) * label_weight;
  result.grad_norm = values.back();
  return result;
}

Evaluation Trainer::evaluate(const Dataset& data) const {
  const c10::InferenceMode no_autograd;
  const int64_t size = parts_->settings.train.micro_batch_size.value();
  Evaluation result;
  std::vector<at::Tensor> losses;
  for (int64_t first = 0; first < data.size(); first += size) {
    std::vector<int64_t> rows(std::min(size, data.size() - first));
    std::iota(rows.begin(), rows.end(), first);
    const PackedBatch batch = pack(data, rows, parts_->model.inputs);
    result.label_tokens += std::ssize(batch.label_ids);
    losses.push_back(parts_->executor.evaluate(upload(batch, 0, parts_->store.device())));
  }
  const std::vector<float> values = fetch(losses);
  result.loss = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(result.label_tokens);
  return result;
}

void Trainer::write(ParameterId id, StatePart part, int64_t first, std::span<const float> piece) {
  parts_->store.write(id, part, first, piece);
}

void Trainer::read(ParameterId id, StatePart part, int64_t first, std::span<float> piece) const {
  parts_->store.read(id, part, first, piece);
}

std::string Trainer::device_name() const {
  return ops::device_name(parts_->store.device());
}

int64_t Trainer::peak_device_bytes() const {
  return ops::peak_tensor_bytes(parts_->store.device());
}

std::string out_of_memory_advice(const std::exception& error) {
  const bool on_gpu = dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr;
  if (!on_gpu && dynamic_cast<const std::bad_alloc*>(&error) == nullptr) return "";
  return concat("out of ", on_gpu ? "GPU" : "host",
                " memory. Activations shrink with memory.recompute=block, a smaller train.micro_batch_size or shorter "
                "rows. A parameter takes 14 to 16 bytes, or just its own 2 to 4 if model.freeze names it");
}

std::string plain_message(const std::exception& error) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  return from_torch != nullptr ? from_torch->what_without_backtrace() : error.what();
}

}  // namespace ckpt
