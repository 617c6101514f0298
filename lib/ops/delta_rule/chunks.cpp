#include "ops/delta_rule/chunks.h"

#include <ATen/ATen.h>

#include "device/backend.h"

namespace ckpt::ops {
namespace {

/// exp, but 0 for what is far below fp32's precision. That keeps denormal numbers, which are slow, out of products.
at::Tensor decay(const at::Tensor& exponents) {
  constexpr double kNegligible = -30;
  return exponents.clamp(kNegligible, 0).exp_().masked_fill_(exponents.lt(kNegligible), 0);
}

/// The inverse of I + `lower`, which is zero from its diagonal up. Each round joins the inverses of neighbouring
/// diagonal blocks into that of a block twice their size, which is as stable as forward substitution.
at::Tensor unit_lower_inverse(const at::Tensor& lower) {
  const at::Tensor places = at::arange(kDeltaChunkTokens, lower.options().dtype(at::kInt));
  // Row and column lie in neighbouring blocks of a size, which one round joins, if that size is the top bit of this.
  const at::Tensor apart = places.unsqueeze(1).bitwise_xor(places);
  const auto between_blocks_of = [&](int64_t size) { return lower * apart.ge(size).bitwise_and_(apart.lt(2 * size)); };
  at::Tensor inverse = between_blocks_of(1).neg_();
  inverse.diagonal(0, 1, 2).fill_(1);
  for (int64_t size = 2; size < kDeltaChunkTokens; size *= 2) {
    inverse.sub_(inverse.bmm(between_blocks_of(size)).bmm(inverse));
  }
  return inverse;
}

at::Tensor row_dots(const at::Tensor& left, const at::Tensor& right) {
  return (left * right).sum(2, /*keepdim=*/true);
}

}  // namespace

Chunks::Chunks(ChunkOperands operands, std::span<const ChunkOrder::Run> runs, int64_t heads)
    : in_(std::move(operands)), runs_(runs), heads_(heads) {
  const at::Tensor sums = in_.log_decay.cumsum(1);
  const at::Tensor whole = sums.narrow(1, -1, 1);
  from_start_ = decay(sums);
  to_end_ = decay(whole - sums);
  whole_decay_ = decay(whole);
  pair_decay_ = decay(sums - sums.mT()).tril_();
  attention_ = in_.query.bmm(in_.key.mT()).mul_(pair_decay_);
  overlaps_ = in_.key.bmm(in_.key.mT()).tril_(-1);
  // Decays multiply along any path between two tokens, so they can be put in after the inversion.
  solver_ = unit_lower_inverse(overlaps_ * in_.beta).mul_(pair_decay_);
  overlaps_.mul_(pair_decay_);
  erasers_ = solver_.bmm(in_.key * (in_.beta * from_start_));
  keys_to_end_ = in_.key * to_end_;
}

at::Tensor Chunks::of_chunks(const at::Tensor& all, const ChunkOrder::Run& run) const {
  return all.narrow(0, run.first_chunk * heads_, run.count * heads_);
}

at::Tensor Chunks::of_sequences(const at::Tensor& all, const ChunkOrder::Run& run) const {
  return all.narrow(0, run.first_rank * heads_, run.count * heads_);
}

/// `use` allocates nothing, so a rehearsal loses nothing by making one call for all.
void Chunks::for_each_run(bool backwards, const std::function<void(const ChunkOrder::Run&)>& use) const {
  backend_of(in_.key.device()).repeat(runs_.size(), [&](size_t index) {
    use(runs_[backwards ? runs_.size() - 1 - index : index]);
  });
}

at::Tensor Chunks::forward(const at::Tensor& starts, const at::Tensor& running) const {
  const at::Tensor writes = solver_.bmm(in_.value * in_.beta);
  for_each_run(/*backwards=*/false, [&](const ChunkOrder::Run& run) {
    const at::Tensor state = of_sequences(running, run);
    of_chunks(starts, run).copy_(state);
    of_chunks(writes, run).baddbmm_(of_chunks(erasers_, run), state, 1, -1);
    state.mul_(of_chunks(whole_decay_, run)).baddbmm_(of_chunks(keys_to_end_, run).mT(), of_chunks(writes, run));
  });
  return in_.query.bmm(starts).mul_(from_start_).baddbmm_(attention_, writes);
}

std::pair<at::Tensor, at::Tensor> Chunks::scan_backward(const at::Tensor& out_gradient,
                                                        const at::Tensor& running) const {
  const at::Tensor of_writes = attention_.mT().bmm(out_gradient);
  const at::Tensor of_next = running.new_empty({in_.key.size(0), running.size(1), running.size(2)});
  const at::Tensor readers = in_.query * from_start_;
  for_each_run(/*backwards=*/true, [&](const ChunkOrder::Run& run) {
    const at::Tensor of_state = of_sequences(running, run);
    of_chunks(of_next, run).copy_(of_state);
    of_chunks(of_writes, run).baddbmm_(of_chunks(keys_to_end_, run), of_state);
    of_state.mul_(of_chunks(whole_decay_, run))
        .baddbmm_(of_chunks(readers, run).mT(), of_chunks(out_gradient, run))
        .baddbmm_(of_chunks(erasers_, run).mT(), of_chunks(of_writes, run), 1, -1);
  });
  return {of_writes, of_next};
}

ChunkOperands Chunks::backward(const at::Tensor& out_gradient, const at::Tensor& starts,
                               const at::Tensor& running) const {
  const auto [of_writes, of_next] = scan_backward(out_gradient, running);
  const at::Tensor errors = in_.key.bmm(starts).mul_(from_start_).neg_().add_(in_.value);
  const at::Tensor writes = solver_.bmm(errors * in_.beta);
  const at::Tensor of_scaled_errors = solver_.mT().bmm(of_writes);
  const at::Tensor of_system = of_scaled_errors.bmm(writes.mT()).neg_().tril_(-1);
  const at::Tensor of_attention = out_gradient.bmm(writes.mT());

  ChunkOperands gradients;
  gradients.value = of_scaled_errors * in_.beta;
  gradients.beta = row_dots(of_scaled_errors, errors).add_(row_dots(of_system, overlaps_));
  // First the parts that come through the states: of the query, the key that reads, and the key that writes. Each
  // carries one decay, and the gradient of that decay's log is the part's dot with its operand.
  gradients.query = out_gradient.bmm(starts.mT()).mul_(from_start_);
  gradients.key = gradients.value.bmm(starts.mT()).mul_(from_start_).neg_();
  const at::Tensor of_written_keys = writes.bmm(of_next.mT()).mul_(to_end_);

  const at::Tensor& of_overlaps = of_system.mul_(in_.beta);
  const at::Tensor of_pairs = (of_attention * attention_).addcmul_(of_overlaps, overlaps_);
  const at::Tensor of_to_end = row_dots(in_.key, of_written_keys);
  const at::Tensor of_sums = (of_pairs - of_pairs.mT())
                                 .sum(2, /*keepdim=*/true)
                                 .add_(row_dots(in_.query, gradients.query))
                                 .add_(row_dots(in_.key, gradients.key))
                                 .sub_(of_to_end);
  const at::Tensor of_whole =
      row_dots(starts, of_next).sum(1, /*keepdim=*/true).mul_(whole_decay_).add_(of_to_end.sum(1, /*keepdim=*/true));
  gradients.log_decay = of_sums.flip(1).cumsum(1).flip(1).add_(of_whole);

  of_attention.mul_(pair_decay_);
  of_overlaps.mul_(pair_decay_);
  gradients.query.baddbmm_(of_attention, in_.key);
  gradients.key.add_(of_written_keys)
      .baddbmm_(of_attention.mT(), in_.query)
      .baddbmm_(of_overlaps + of_overlaps.mT(), in_.key);
  return gradients;
}

}  // namespace ckpt::ops
