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

}  // namespace

at::Tensor upload(const std::vector<int32_t>& values, c10::Device device) {
  // The pinned allocator does not reuse this memory before the copy has run.
  const at::Tensor host = at::empty({std::ssize(values)}, at::TensorOptions(at::kInt).pinned_memory(device.is_cuda()));
  std::ranges::copy(values, host.data_ptr<int32_t>());
  return host.to(device, /*non_blocking=*/true);
}

DeviceBatch upload(const PackedBatch& batch, double label_weight, c10::Device device) {
  return {upload(batch.encoder, device),
          upload(batch.decoder, device),
          {upload(batch.label_positions, device), upload(batch.label_ids, device), label_weight}};
}

}  // namespace ckpt
