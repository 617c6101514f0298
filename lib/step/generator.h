#pragma once

#include <memory>

#include "engine/policy.h"
#include "engine/state_part.h"
#include "generate/next_tokens.h"
#include "models/model.h"

namespace ckpt {

class Collectives;
class ParameterStore;

/// Runs a model a token at a time, with a cache of keys and values.
class Generator final : public NextTokens {
 public:
  /// With zeros for weights, until `write` fills them. Streamed ones are where the policy's offload says.
  Generator(const Model& model, const Settings& settings, const Policy& policy, Collectives& ranks);

  /// With the weights of a training run, which all ranks gather together. Resident and streamed ones are used where
  /// they are.
  Generator(const Model& model, ParameterStore& source, GenerationLayout layout, Collectives& ranks);

  ~Generator() override;

  /// If not, every rank makes the same calls and gets the same results.
  bool works_alone() const;

  /// As in ParameterStore, for one that has weights of its own.
  ElementRange owned(ParameterId id) const;
  void write(ParameterId id, int64_t first, std::span<const float> piece);
  StateBytes state_on_host() const;
  StateBytes state_on_disk() const;

  /// The cache of the next `start` gets room for so many rows to be extended so many times.
  void reserve(int64_t rows, int64_t new_tokens);

  Candidates start(std::span<const std::vector<int32_t>> prompts, int64_t count) override;
  Candidates extend(std::span<const Continuation> rows, int64_t count) override;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace ckpt
