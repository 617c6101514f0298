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

void GenerationPass::store(size_t state, const at::Tensor& rows) const {
  if (kind == Kind::kRefill) {
    states[state].index_copy_(0, refilled_slots, rows);
  } else {
    states[state].narrow(0, first_slot, rows.size(0)).copy_(rows);
  }
}

DeviceBatch upload(const PackedBatch& batch, c10::Device device) {
  DeviceBatch uploaded;
  uploaded.encoder = upload(batch.encoder, device);
  uploaded.decoder = upload(batch.decoder, device);
  uploaded.labels = {upload(batch.label_positions, device), upload(batch.label_ids, device)};
  return uploaded;
}

}  // namespace ckpt
