#pragma once

#include <memory>
#include <span>

#include "config/settings.h"
#include "data/dataset.h"
#include "engine/state_part.h"
#include "models/model.h"

namespace ckpt {

struct StepResult {
  double loss = 0;       ///< The mean over the step's label tokens.
  double grad_norm = 0;  ///< Before clipping. If it is not finite, the step changed nothing.
  int64_t tokens = 0;
  int64_t label_tokens = 0;
};

struct Evaluation {
  double loss = 0;
  int64_t label_tokens = 0;
};

/// A model on its device, with its optimizer. Tensors stay behind this class.
class Trainer {
 public:
  /// Allocates all lasting state, as zeros. `settings` has no "auto" left, and the model must outlive the trainer.
  /// With nothing `trainable`, it holds weights only and can only evaluate.
  Trainer(const Model& model, const std::vector<bool>& trainable, const Settings& settings);
  ~Trainer();

  /// Optimizer step number `step`, from 1, on these rows. The host waits for the device once, at the end.
  StepResult step(const Dataset& data, std::span<const int64_t> rows, int64_t step, double learning_rate);

  Evaluation evaluate(const Dataset& data) const;

  /// As in ParameterStore.
  void write(ParameterId id, StatePart part, int64_t first, std::span<const float> piece);
  void read(ParameterId id, StatePart part, int64_t first, std::span<float> piece) const;

  std::string device_name() const;
  int64_t peak_device_bytes() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// What to tell the user if `error` says that host or device memory ran out; otherwise empty.
std::string out_of_memory_advice(const std::exception& error);

/// The message of an exception, without the stack trace that LibTorch appends to its own.
std::string plain_message(const std::exception& error);

}  // namespace ckpt
