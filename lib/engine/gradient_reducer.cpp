#include "engine/gradient_reducer.h"

#include <ATen/ATen.h>

#include "ops/flat_gradients.h"

namespace ckpt {

using kernels::kChunkElements;

GradientReducer::GradientReducer(const FlatLayout& layout, Collectives& ranks, StateMemory& memory,
                                 const Options& options)
    : layout_(layout),
      ranks_(ranks),
      options_(options),
      up_(ranks.device(), CopyStream::Direction::kToDevice),
      down_(ranks.device(), CopyStream::Direction::kToHost),
      buffers_(layout.groups.size()) {
  const auto zeros = [&](int64_t elements, at::ScalarType of) {
    return memory.zeros(&StateBytes::gradients, elements, of);
  };
  const at::ScalarType sum_type = options.accumulates ? at::kFloat : options.type;
  std::array<int64_t, 2> largest_shards{};
  for (size_t group = 0, turn = 0; group < buffers_.size(); ++group) {
    if (!layout.groups[group].trainable) continue;
    Buffers& buffers = buffers_[group];
    buffers.bank = turn++ % 2;
    largest_shards[buffers.bank] = std::max(largest_shards[buffers.bank], layout.groups[group].shard);
    buffers.shard = memory.buffer(&StateBytes::gradients, layout.groups[group].owned_by(ranks.rank()).count, sum_type,
                                  options.offloaded);
    buffers.written = buffers.shard.tensor();
  }
  squares_ = zeros(layout.trainable_chunks, at::kFloat);
  if (writes_in_place()) return;

  const bool alone = ranks.size() == 1;
  const int64_t largest_whole = std::ranges::max(largest_shards) * ranks.size();
  if (!alone) received_ = zeros(largest_whole, options.type);
  if (!alone && options.has_waves) outgoing_ = zeros(largest_whole, options.type);
  if (options.accumulates && GradientChain::pays(ranks, options.type)) {
    chain_.emplace(ranks, memory, std::ranges::max(largest_shards));
  }
  // A single rank adds what it has written at once, and with nothing to add, it downloads from there.
  const bool has_one_bank = alone ? options.accumulates : options.has_waves;
  std::array<at::Tensor, 2> banks;
  if (has_one_bank) banks.fill(zeros(largest_whole, options.type));
  for (size_t bank = 0; bank < banks.size(); ++bank) {
    if (!has_one_bank) banks[bank] = zeros(largest_shards[bank] * ranks.size(), options.type);
    if (!options.offloaded) continue;
    stages_[bank].sums = alone && !options.accumulates ? banks[bank] : zeros(largest_shards[bank], sum_type);
  }
  for (size_t group = 0; group < buffers_.size(); ++group) {
    if (!layout.groups[group].trainable) continue;
    buffers_[group].written = banks[buffers_[group].bank].narrow(0, 0, layout.groups[group].shard * ranks.size());
  }
}

void GradientReducer::begin_step() {
  if (ranks_.size() > 1) squares_.zero_();
}

void GradientReducer::before_writing(size_t group, Round round) {
  if (writes_in_place()) return;
  if (ranks_.size() == 1) take_stage(group, round);
  // Another block has left its gradients where this one has padding.
  for (const auto [first, count] : layout_.groups[group].gaps) written(group).narrow(0, first, count).zero_();
}

void GradientReducer::after_writing(size_t group, Round round) {
  if (ranks_.size() == 1) {
    add(group, round, written(group));
    return;
  }
  finish_exchange();
  take_stage(group, round);
  start_exchange(group, round);
}

at::Tensor GradientReducer::sums_of(size_t group) const {
  if (!options_.offloaded) return shard(group).tensor();
  return stages_[buffers_[group].bank].sums.narrow(0, 0, shard(group).elements());
}

void GradientReducer::take_stage(size_t group, Round round) {
  if (!options_.offloaded || !round.opens_wave) return;
  Stage& stage = stages_[buffers_[group].bank];
  stage.download.wait();
  if (!round.first) stage.upload = shard(group).upload(sums_of(group), up_);
}

void GradientReducer::start_exchange(size_t group, Round round) {
  const int64_t elements = written(group).size(0);
  const at::Tensor sent = outgoing_.defined() ? outgoing_.narrow(0, 0, elements).copy_(written(group)) : written(group);
  const at::Tensor received = received_.narrow(0, 0, elements);
  Pending& upload = stages_[buffers_[group].bank].upload;
  in_flight_ = {
      group, round,
      chain_ ? chain_->start(layout_.groups[group], round, sent, received, sums_of(group), std::exchange(upload, {}))
             : ranks_.all_to_all(received, sent)};
}

void GradientReducer::finish_exchange() {
  if (!in_flight_) return;
  Exchange exchange = *std::exchange(in_flight_, std::nullopt);
  exchange.arrival.wait();
  add(exchange.group, exchange.round, received_);
}

void GradientReducer::add(size_t group, Round round, const at::Tensor& slices) {
  Stage& stage = stages_[buffers_[group].bank];
  stage.upload.wait();
  const int64_t count = shard(group).elements();
  if (count == 0) return;

  const FlatGroup& flat = layout_.groups[group];
  const at::Tensor by_micro_batch = slices.as_strided({round.micro_batches, count}, {flat.shard, 1});
  const at::Tensor sums = sums_of(group);
  if (options_.accumulates && !chain_) ops::add_gradient_parts(sums, by_micro_batch, round.first);
  if (!options_.accumulates && ranks_.size() > 1) sums.copy_(by_micro_batch[0]);
  if (round.last) {
    const int64_t first = flat.first_chunk + flat.owned_by(ranks_.rank()).first / kChunkElements;
    ops::sum_chunk_squares(sums, squares_.narrow(0, first, count / kChunkElements));
  }
  if (options_.offloaded && round.closes_wave) stage.download = shard(group).download(sums, down_);
}

void GradientReducer::end_wave() {
  finish_exchange();
  for (Stage& stage : stages_) stage.download.wait();
}

at::Tensor GradientReducer::norm() {
  ranks_.all_sum(squares_).wait();
  return squares_.sum(at::kDouble).sqrt_().to(at::kFloat);
}

}  // namespace ckpt
