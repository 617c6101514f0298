#pragma once

#include "data/packing.h"
#include "ops/attention.h"
#include "ops/cross_entropy.h"

namespace ckpt {

/// The packed input of an encoder or a decoder.
struct DeviceTokens {
  at::Tensor ids;        ///< int32 [tokens]
  at::Tensor positions;  ///< int32 [tokens], from 0 in each sequence.
  ops::Sequences sequences;
};

struct DeviceBatch {
  DeviceTokens encoder, decoder;
  ops::Labels labels;
};

/// Copies integers to the device without waiting for it.
at::Tensor upload(const std::vector<int32_t>& values, c10::Device device);

/// `label_weight` is one over the label count of the whole step.
DeviceBatch upload(const PackedBatch& batch, double label_weight, c10::Device device);

}  // namespace ckpt
