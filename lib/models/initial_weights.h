#pragma once

#include <memory>

#include "models/model.h"
#include "weights/weight_files.h"

namespace ckpt {

// Where a model's weights start. All sources are indexed by ParameterId, and safe to call from several threads.

/// Random weights, each a function of seed, parameter's name and element: the same on any device, in pieces of any
/// size.
FloatSource random_weights(const Model& model, int64_t seed);

/// The weights in `files` of the parameters whose names start with `prefix`, and `others` for the rest. An added
/// token's row is the mean of the stored ones. InputError if a tensor is missing, has the wrong shape, or is neither
/// used nor a known leftover. `origin` names the model in errors.
FloatSource pretrained_weights(const Model& model, std::shared_ptr<const WeightFiles> files, const std::string& origin,
                               const std::string& prefix, FloatSource others);

/// `weights`, in which the trained rows of added tokens start as those that they replace.
FloatSource with_initial_token_rows(const Model& model, FloatSource weights);

/// `weights` in the order in which memory holds them: see Quantized::kTransposed. The model must outlive it.
FloatSource in_held_order(const Model& model, FloatSource weights);

/// By ParameterId, whether it trains. InputError for a glob that matches nothing, or if nothing is left to train.
std::vector<bool> trainable_parameters(const Model& model, const std::vector<std::string>& frozen_globs);

}  // namespace ckpt
