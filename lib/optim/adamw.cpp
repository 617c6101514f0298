#include "optim/adamw.h"

#include <ATen/ATen.h>

#include <cmath>

namespace ckpt {
namespace {

int64_t chunks_of(const ops::FlatState& state) {
  return state.gradients.numel() / kernels::kChunkElements;
}

at::Tensor gradient_norm(std::span<const ops::FlatState> states) {
  int64_t chunks = 0;
  for (const ops::FlatState& state : states) chunks += chunks_of(state);
  const at::Tensor squares = states.front().first_moments.new_empty({chunks});
  int64_t first = 0;
  for (const ops::FlatState& state : states) {
    ops::sum_chunk_squares(state.gradients, squares.narrow(0, first, chunks_of(state)));
    first += chunks_of(state);
  }
  return squares.sum(at::kDouble).sqrt_().to(at::kFloat);
}

}  // namespace

at::Tensor adamw_step(std::span<const ops::FlatState> states, const OptimizerSettings& settings, int64_t step,
                      double learning_rate) {
  const auto [beta1, beta2] = settings.betas;
  const kernels::AdamWRule rule{
      .decay_factor = static_cast<float>(1 - learning_rate * settings.weight_decay),
      .first_rate = static_cast<float>(1 - beta1),
      .second_beta = static_cast<float>(beta2),
      .second_rate = static_cast<float>(1 - beta2),
      .step_size = static_cast<float>(learning_rate / (1 - std::pow(beta1, step))),
      .second_unbiasing = static_cast<float>(1 / std::sqrt(1 - std::pow(beta2, step))),
      .epsilon = static_cast<float>(settings.eps),
      .max_norm = static_cast<float>(settings.max_grad_norm),
  };
  at::Tensor norm = gradient_norm(states);
  for (const ops::FlatState& state : states) ops::adamw_update(state, rule, norm);
  return norm;
}

}  // namespace ckpt
