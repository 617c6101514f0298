#pragma once

#include "generate/generation_settings.h"
#include "hub/model_files.h"
#include "models/model.h"
#include "tokenizer/tokenizer.h"
#include "weights/weight_files.h"

namespace ckpt {

/// What an export needs of the model that its run began with. Each part may be fetched when first asked for.
class ExportBase {
 public:
  virtual ~ExportBase() = default;

  virtual Model describe() = 0;

  /// By ParameterId.
  virtual FloatSource initial_weights(const Model& model) = 0;

  /// Null if the model has none.
  virtual const Tokenizer* tokenizer() = 0;

  /// The files that the tokenizer is read from; null for an architecture without model.tokenizer.
  virtual const ModelFiles* tokenizer_files() = 0;

  virtual GenerationConfig generation_config() const = 0;

  /// Those of the adapter, or else of the one model; null for an architecture or two BERTs.
  virtual const ModelFiles* files() const = 0;

  /// The files and the weights of the one model, also under an adapter. Null for an architecture or two BERTs.
  virtual const ModelFiles* model_files() const = 0;
  virtual std::shared_ptr<const WeightFiles> weight_files() = 0;

  /// The folder or Hub id of the model that an adapter of this one is for; empty if there is no one such model.
  virtual std::string base_name() const = 0;

 protected:
  ExportBase() = default;
  ExportBase(const ExportBase&) = default;
  ExportBase& operator=(const ExportBase&) = default;
};

}  // namespace ckpt
