#include "engine/gradient_reducer.h"

#include <ATen/ATen.h>

#include "ops/flat_gradients.h"

namespace ckpt {

using kernels::kChunkElements;

GradientReducer::GradientReducer(const FlatLayout& layout, Collectives& ranks, StateMemory& memory, at::ScalarType type,
                                 bool accumulates, bool offloaded)
    : layout_(layout),
      ranks_(ranks),
      accumulates_(accumulates),
      offloaded_(offloaded),
      travels_(ranks.size() > 1 || offloaded),
      up_(ranks.device(), CopyStream::Direction::kToDevice),
      down_(ranks.device(), CopyStream::Direction::kToHost),
      buffers_(layout.groups.size()) {
  const auto zeros = [&](int64_t elements, at::ScalarType of, bool on_host = false) {
    return memory.zeros(&StateBytes::gradients, elements, of, on_host);
  };
  const at::ScalarType sum_type = accumulates ? at::kFloat : type;
  std::array<int64_t, 2> largest_shards{};
  for (size_t group = 0, turn = 0; group < buffers_.size(); ++group) {
    if (!layout.groups[group].trainable) continue;
    const size_t bank = buffers_[group].bank = travels_ ? turn++ % 2 : 0;
    largest_shards[bank] = std::max(largest_shards[bank], layout.groups[group].shard);
    buffers_[group].shard = zeros(layout.groups[group].owned_by(ranks.rank()).count, sum_type, offloaded);
    buffers_[group].written = buffers_[group].shard;
  }
  squares_ = zeros(layout.trainable_chunks, at::kFloat);
  if (!travels_ && !accumulates) return;

  if (ranks.size() > 1) received_ = zeros(std::ranges::max(largest_shards) * ranks.size(), type);
  if (accumulates && GradientChain::pays(ranks, type)) chain_.emplace(ranks, memory, std::ranges::max(largest_shards));
  for (size_t bank = 0; bank < stages_.size(); ++bank) {
    const at::Tensor room = zeros(largest_shards[bank] * ranks.size(), type);
    if (offloaded) stages_[bank].sums = zeros(largest_shards[bank], sum_type);
    for (size_t group = 0; group < buffers_.size(); ++group) {
      if (!layout.groups[group].trainable || buffers_[group].bank != bank) continue;
      buffers_[group].written = room.narrow(0, 0, layout.groups[group].shard * ranks.size());
    }
  }
}

void GradientReducer::begin_round(Round round) {
  round_ = round;
  if (round.first && ranks_.size() > 1) squares_.zero_();
}

void GradientReducer::before_writing(size_t group) {
  if (!travels_ && !accumulates_) return;
  // Another block has left its gradients where this one has padding.
  for (const auto [first, count] : layout_.groups[group].gaps) written(group).narrow(0, first, count).zero_();
}

void GradientReducer::after_writing(size_t group) {
  if (!travels_ && !accumulates_) {
    note_squares(group, shard(group));
    return;
  }
  land();
  Stage& stage = stages_[buffers_[group].bank];
  if (offloaded_) {
    stage.download.wait();
    if (!round_.first) stage.upload = up_.copy(sums_of(group), shard(group));
  }
  if (ranks_.size() > 1) {
    const at::Tensor received = received_.narrow(0, 0, written(group).size(0));
    exchange_ = chain_ ? chain_->start(layout_.groups[group], round_, written(group), received, sums_of(group),
                                       std::exchange(stage.upload, {}))
                       : ranks_.all_to_all(received, written(group));
  }
  in_flight_ = group;
  if (!travels_) land();
}

at::Tensor GradientReducer::sums_of(size_t group) const {
  return offloaded_ ? stages_[buffers_[group].bank].sums.narrow(0, 0, shard(group).size(0)) : shard(group);
}

void GradientReducer::land() {
  if (!in_flight_) return;
  const size_t group = *std::exchange(in_flight_, std::nullopt);
  Stage& stage = stages_[buffers_[group].bank];
  exchange_.wait();
  stage.upload.wait();
  const int64_t count = shard(group).size(0);
  if (count == 0) return;

  const int64_t stride = layout_.groups[group].shard;
  const at::Tensor slices =
      (ranks_.size() > 1 ? received_ : written(group)).as_strided({round_.micro_batches, count}, {stride, 1});
  const at::Tensor sums = sums_of(group);
  if (!accumulates_) {
    sums.copy_(slices[0]);
  } else if (!chain_) {
    ops::add_gradient_parts(sums, slices, round_.first);
  }
  note_squares(group, sums);
  if (offloaded_) stage.download = down_.copy(shard(group), sums);
}

void GradientReducer::note_squares(size_t group, const at::Tensor& sums) {
  if (!round_.last) return;
  const FlatGroup& flat = layout_.groups[group];
  const int64_t first = flat.first_chunk + flat.owned_by(ranks_.rank()).first / kChunkElements;
  ops::sum_chunk_squares(sums, squares_.narrow(0, first, sums.size(0) / kChunkElements));
}

void GradientReducer::end_round() {
  land();
  for (Stage& stage : stages_) stage.download.wait();
}

at::Tensor GradientReducer::norm() {
  ranks_.all_sum(squares_).wait();
  return squares_.sum(at::kDouble).sqrt_().to(at::kFloat);
}

}  // namespace ckpt
