#include "models/device_batch.h"

#include <ATen/ATen.h>

#include <algorithm>

namespace ckpt {
namespace {

DeviceTokens upload(const PackedSequences& packed, c10::Device device) {
  if (packed.ids.empty()) return {};
  std::vector<int32_t> positions;
  positions.reserve(packed.ids.size());
  int longest = 0;
  for (size_t sequence = 0; sequence + 1 < packed.offsets.size(); ++sequence) {
    const int length = packed.offsets[sequence + 1] - packed.offsets[sequence];
    longest = std::max(longest, length);
    for (int position = 0; position < length; ++position) positions.push_back(position);
  }
  return {ckpt::upload(packed.ids, device),
          ckpt::upload(positions, device),
          {packed.offsets, ckpt::upload(packed.offsets, device), longest}};
}

template <typename Element>
at::Tensor upload_elements(const std::vector<Element>& values, c10::Device device) {
  const at::TensorOptions options(c10::CppTypeToScalarType<Element>::value);
  if (device.is_meta()) return at::empty({std::ssize(values)}, options.device(device));
  // The pinned allocator does not reuse this memory before the copy has run.
  const at::Tensor host = at::empty({std::ssize(values)}, options.pinned_memory(device.is_cuda()));
  std::ranges::copy(values, host.data_ptr<Element>());
  return host.to(device, /*non_blocking=*/true);
}

}  // namespace

at::Tensor upload(const std::vector<int32_t>& values, c10::Device device) {
  return upload_elements(values, device);
}

at::Tensor upload_floats(const std::vector<float>& values, c10::Device device) {
  return upload_elements(values, device);
}

DeviceBatch upload(const PackedBatch& batch, double label_weight, double label_smoothing, c10::Device device) {
  DeviceBatch uploaded;
  uploaded.encoder = upload(batch.encoder, device);
  uploaded.decoder = upload(batch.decoder, device);
  uploaded.labels = {upload(batch.label_positions, device), upload(batch.label_ids, device), label_weight,
                     label_smoothing};
  return uploaded;
}

}  // namespace ckpt
