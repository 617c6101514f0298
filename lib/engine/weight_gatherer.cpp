#include "engine/weight_gatherer.h"

#include <ATen/ATen.h>

namespace ckpt {

WeightGatherer::WeightGatherer(const FlatLayout& layout, Collectives& ranks, StateMemory& memory, at::ScalarType type,
                               bool keep_gathered, bool offloaded)
    : layout_(layout),
      ranks_(ranks),
      offloaded_(offloaded),
      all_resident_(keep_gathered || (ranks.size() == 1 && !offloaded)),
      upload_(ranks.device(), CopyStream::Direction::kToDevice),
      buffers_(layout.groups.size()),
      blocks_(layout.lends.size()) {
  const auto whole_elements = [&](size_t group) { return layout.groups[group].shard * ranks.size(); };
  std::array<int64_t, 2> bank_elements{};
  for (size_t block = 0, turn = 0; block < blocks_.size(); ++block) {
    if (all_resident_ || layout.lends[block] || layout.groups_of_block[block].empty()) continue;
    const size_t bank = *(blocks_[block].bank = turn++ % 2);
    int64_t elements = 0;
    for (const size_t group : layout.groups_of_block[block]) elements += whole_elements(group);
    bank_elements[bank] = std::max(bank_elements[bank], elements);
  }
  const std::array banks{memory.zeros(&StateBytes::weights, bank_elements[0], type),
                         memory.zeros(&StateBytes::weights, bank_elements[1], type)};

  for (BlockId block = 0; block < blocks_.size(); ++block) {
    int64_t used = 0;
    for (const size_t group : layout.groups_of_block[block]) {
      Buffers& buffers = buffers_[group];
      const int64_t shard = layout.groups[group].shard;
      if (const std::optional<size_t> bank = blocks_[block].bank) {
        buffers.whole =
            banks[*bank].narrow(0, std::exchange(used, used + whole_elements(group)), whole_elements(group));
        buffers.shard = memory.zeros(&StateBytes::weights, shard, type, offloaded);
      } else {
        buffers.whole = memory.zeros(&StateBytes::weights, whole_elements(group), type);
        buffers.shard = buffers.whole.narrow(0, ranks.rank() * shard, shard);
      }
    }
  }
}

void WeightGatherer::fetch(std::span<const Visit> upcoming) {
  if (all_resident_ && ranks_.size() == 1) return;
  const BlockId needed = upcoming.front().block;
  start(needed);
  // Waiting first keeps the next block's transfer behind this one's.
  finish(needed);

  // Look ahead to the first block that is missing, unless its bank is wanted before then.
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
    const auto gather = [&] { arrivals.push_back(ranks_.all_gather(buffers.whole)); };
    const at::Tensor own = buffers.whole.narrow(0, ranks_.rank() * buffers.shard.size(0), buffers.shard.size(0));
    if (shard_is_on_host(group)) {
      arrivals.push_back(upload_.copy(own, buffers.shard));
      upload_.then(gather);
    } else {
      if (bank) own.copy_(buffers.shard);
      gather();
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
