#include "ops/causal_convolution.h"

#include <ATen/ATen.h>

#include "device/transfer.h"
#include "ops/twin/twins.h"

namespace ckpt::ops {
namespace {

/// [taps, channels], in at least fp32.
at::Tensor by_tap(const at::Tensor& filter) {
  return twin::widened(filter).squeeze(1).t().contiguous();
}

/// The pairs of tokens that lie `lag` apart.
struct Lag {
  int64_t lag;

  at::Tensor earlier(const at::Tensor& rows) const { return rows.slice(0, 0, rows.size(0) - lag); }
  at::Tensor later(const at::Tensor& rows) const { return rows.slice(0, lag); }

  /// [pairs, channels], with zeros for the pairs whose tokens are of different sequences.
  at::Tensor within_sequences(const at::Tensor& of_pairs, const at::Tensor& positions) const {
    return lag == 0 ? of_pairs : of_pairs.masked_fill(later(positions).lt(lag).unsqueeze(1), 0);
  }
};

void for_each_tap(int64_t taps, int64_t tokens, const std::function<void(int64_t tap, Lag)>& use) {
  for (int64_t lag = 0; lag < std::min(taps, tokens); ++lag) use(taps - 1 - lag, {lag});
}

at::Tensor wide_zeros_like(const at::Tensor& tensor) {
  return tensor.new_zeros(tensor.sizes(), c10::promoteTypes(tensor.scalar_type(), at::kFloat));
}

}  // namespace

Value causal_convolution(Tape& tape, const Value& input, const at::Tensor& positions, const Weight& filter) {
  const at::Tensor factors = by_tap(filter.value);
  const at::Tensor sums = wide_zeros_like(input.data);
  for_each_tap(factors.size(0), sums.size(0), [&](int64_t tap, Lag pairs) {
    pairs.later(sums).addcmul_(pairs.within_sequences(pairs.earlier(input.data), positions), factors[tap]);
  });
  auto step = [positions, filter, saved = filter.trainable() ? input.data : at::Tensor(), node = input.node](
                  Tape& backward, const at::Tensor& gradient) {
    const at::Tensor taps = by_tap(filter.value);
    const at::Tensor input_gradient = wide_zeros_like(gradient);
    const at::Tensor tap_gradients = wide_zeros_like(taps);
    for_each_tap(taps.size(0), gradient.size(0), [&](int64_t tap, Lag pairs) {
      const at::Tensor passed = twin::widened(pairs.within_sequences(pairs.later(gradient), positions));
      pairs.earlier(input_gradient).addcmul_(passed, taps[tap]);
      if (saved.defined()) tap_gradients[tap].copy_((passed * pairs.earlier(saved)).sum(0));
    });
    if (saved.defined()) backward.sink().claim(filter).gradient.squeeze(1).copy_(tap_gradients.t());
    backward.add_gradient(node, input_gradient.to(gradient.scalar_type()));
  };
  return tape.record(sums.to(input.data.scalar_type()), input.node || filter.trainable(), std::move(step));
}

at::Tensor convolution_history(const at::Tensor& input, const Sequences& sequences, int64_t taps) {
  std::vector<int32_t> tokens;  // -1 before a sequence's start.
  for (int sequence = 0; sequence < sequences.count(); ++sequence) {
    for (auto back = static_cast<int32_t>(taps - 1); back > 0; --back) {
      tokens.push_back(back <= sequences.length(sequence) ? sequences.offsets[sequence + 1] - back : -1);
    }
  }
  const at::Tensor listed = upload(tokens, input.device());
  return input.index_select(0, listed.clamp_min(0))
      .masked_fill_(listed.lt(0).unsqueeze(1), 0)
      .view({sequences.count(), -1});
}

at::Tensor convolution_step(const at::Tensor& input, const at::Tensor& history, const at::Tensor& filter) {
  const at::Tensor inputs = at::cat({history, input}, 1);
  history.copy_(inputs.slice(1, input.size(1)));
  return (inputs.unflatten(1, {-1, input.size(1)}) * by_tap(filter)).sum(1).to(input.scalar_type());
}

}  // namespace ckpt::ops
