#pragma once

#include "checkpoint/checkpoint.h"
#include "comm/channel.h"
#include "models/model.h"

// A run's weights as its checkpoints know them: the trained ones by value, and the frozen ones by a hash.

namespace ckpt {

/// Any range of a tensor's elements. InputError unless the checkpoint has it in that shape.
void read_stored(const Checkpoint& checkpoint, const TensorSpec& tensor, int64_t first, std::span<float> out);

/// By ParameterId, for the trainable parameters. It owns all that it reads from.
FloatSource stored_weights(const Checkpoint& checkpoint, const Model& model);

/// A hash of the frozen weights, which checkpoints leave out; empty if there are none. The ranks share the reading.
/// With a record, InputError unless they are the weights that the run began with.
std::string frozen_fingerprint(const Model& model, const std::vector<bool>& trainable, const FloatSource& base,
                               const RunRecord* record, Channel& ranks, int threads);

}  // namespace ckpt
