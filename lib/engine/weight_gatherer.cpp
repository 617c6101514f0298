#include "engine/weight_gatherer.h"

#include <ATen/ATen.h>

#include "ops/nf4.h"

namespace ckpt {

WeightGatherer::WeightGatherer(const FlatLayout& layout, Collectives& ranks, StateMemory& memory, at::ScalarType type,
                               bool keep_gathered, bool offloaded)
    : layout_(layout),
      ranks_(ranks),
      all_resident_(keep_gathered || (ranks.size() == 1 && !offloaded)),
      upload_(ranks.device(), CopyStream::Direction::kToDevice),
      buffers_(layout.groups.size()),
      blocks_(layout.lends.size()) {
  const auto type_of = [&](size_t group) { return layout.groups[group].quantized ? at::kByte : type; };
  const auto shard_length = [&](size_t group) {
    return layout.groups[group].stored_length(layout.groups[group].shard);
  };
  const auto whole_bytes = [&](size_t group) {
    return shard_length(group) * ranks.size() * static_cast<int64_t>(c10::elementSize(type_of(group)));
  };
  std::array<int64_t, 2> bank_bytes{};
  for (size_t block = 0, turn = 0; block < blocks_.size(); ++block) {
    if (all_resident_ || layout.lends[block] || layout.groups_of_block[block].empty()) continue;
    const size_t bank = *(blocks_[block].bank = turn++ % 2);
    int64_t bytes = 0;
    for (const size_t group : layout.groups_of_block[block]) bytes += whole_bytes(group);
    bank_bytes[bank] = std::max(bank_bytes[bank], bytes);
  }
  const std::array banks{memory.zeros(&StateBytes::weights, bank_bytes[0], at::kByte),
                         memory.zeros(&StateBytes::weights, bank_bytes[1], at::kByte)};

  int64_t most_widened = 0;
  for (BlockId block = 0; block < blocks_.size(); ++block) {
    int64_t used = 0;
    for (const size_t group : layout.groups_of_block[block]) {
      Buffers& buffers = buffers_[group];
      const int64_t length = shard_length(group);
      if (const std::optional<size_t> bank = blocks_[block].bank) {
        buffers.whole = banks[*bank].narrow(0, used, whole_bytes(group)).view(type_of(group));
        used += whole_bytes(group);
        buffers.shard = memory.buffer(&StateBytes::weights, length, type_of(group), offloaded);
      } else {
        buffers.whole = memory.zeros(&StateBytes::weights, length * ranks.size(), type_of(group));
        buffers.shard = StateBuffer(buffers.whole.narrow(0, ranks.rank() * length, length));
      }
      if (layout.groups[group].quantized) most_widened = std::max(most_widened, layout.groups[group].elements);
    }
  }
  widened_ = memory.zeros(&StateBytes::weights, most_widened, type);
}

void WeightGatherer::fetch(std::span<const Visit> upcoming) {
  const BlockId needed = upcoming.front().block;
  if (!all_resident_ || ranks_.size() > 1) {
    start(needed);
    // Waiting first keeps the next block's transfer behind this one's.
    finish(needed);
    look_ahead(upcoming);
  }
  widen(needed);
}

void WeightGatherer::widen(BlockId block) {
  for (const size_t group : layout_.groups_of_block[block]) {
    if (!layout_.groups[group].quantized || std::exchange(widened_group_, group) == group) continue;
    ops::widen_nf4(widened_.narrow(0, 0, layout_.groups[group].elements), whole(group));
  }
}

void WeightGatherer::look_ahead(std::span<const Visit> upcoming) {
  std::array<std::optional<BlockId>, 2> wanted_by;
  for (const Visit& visit : upcoming) {
    if (const std::optional<size_t> bank = blocks_[visit.block].bank) {
      if (wanted_by[*bank].value_or(visit.block) != visit.block) return;
      wanted_by[*bank] = visit.block;
    }
    if (start(visit.block)) return;
  }
}

bool WeightGatherer::start(BlockId block) {
  const std::optional<size_t> bank = blocks_[block].bank;
  if (bank && occupants_[*bank] != block) {
    if (const std::optional<BlockId> evicted = std::exchange(occupants_[*bank], block)) {
      finish(*evicted);
      for (const size_t group : layout_.groups_of_block[*evicted]) buffers_[group].current = false;
    }
  }
  std::vector<Pending>& arrivals = blocks_[block].arrivals;
  bool started = false;
  for (const size_t group : layout_.groups_of_block[block]) {
    Buffers& buffers = buffers_[group];
    if (std::exchange(buffers.current, true)) continue;
    started = true;
    const auto gather = [this, whole = buffers.whole] { return ranks_.all_gather(whole); };
    const int64_t length = buffers.shard.elements();
    const at::Tensor own = buffers.whole.narrow(0, ranks_.rank() * length, length);
    if (!buffers.shard.is_offloaded()) {
      if (bank) own.copy_(buffers.shard.tensor());
      arrivals.push_back(gather());
      continue;
    }
    arrivals.push_back(buffers.shard.upload(own, upload_));
    if (buffers.shard.tier() == Tier::kHost) {
      upload_.then([&] { arrivals.push_back(gather()); });
    } else {
      // Only the host learns when a read from disk has ended.
      arrivals.emplace_back([gather] { gather().wait(); });
    }
  }
  return started;
}

void WeightGatherer::finish(BlockId block) {
  for (Pending& arrival : std::exchange(blocks_[block].arrivals, {})) arrival.wait();
}

void WeightGatherer::expire() {
  for (size_t group = 0; group < buffers_.size(); ++group) {
    if (layout_.groups[group].trainable) buffers_[group].current = false;
  }
}

}  // namespace ckpt
