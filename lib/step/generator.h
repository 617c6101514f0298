#pragma once

#include <memory>

#include "config/settings.h"
#include "generate/next_tokens.h"
#include "models/model.h"

namespace ckpt {

class Collectives;
class ParameterStore;

/// Runs a model a token at a time, with a cache of keys and values. Weights never move while it does: either each
/// rank holds them all and works alone, or it is *split*, and each holds one Stage and passes activations on. Split,
/// every rank makes the same calls and gets the same results.
class Generator final : public NextTokens {
 public:
  /// With zeros for weights, until `write` fills them.
  Generator(const Model& model, Precision precision, bool split, Collectives& ranks);

  /// With the weights of a training run, which all ranks gather together. Resident ones are used where they are.
  Generator(const Model& model, ParameterStore& source, bool split, Collectives& ranks);

  ~Generator() override;

  bool is_split() const;
  bool holds(ParameterId id) const;
  void write(ParameterId id, int64_t first, std::span<const float> piece);

  /// The cache of the next `start` gets room for so many rows to be extended so many times.
  void reserve(int64_t rows, int64_t new_tokens);

  Candidates start(std::span<const std::vector<int32_t>> prompts, int64_t count) override;
  Candidates extend(std::span<const Continuation> rows, int64_t count) override;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace ckpt
