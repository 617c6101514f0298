#include "ops/kernels/norm.h"

#include <algorithm>
#include <cmath>

#include "ops/cpu/row_dropout.h"
#include "ops/cpu/vectorized.h"

namespace ckpt::kernels {
namespace {

/// The mean of term(0) to term(width - 1), summed in double so that wide rows lose no digits.
template <typename Term>
CKPT_HOST_DEVICE float mean_of(int width, Term term) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int index = 0; index < width; ++index) sum += term(index);
  return static_cast<float>(sum / width);
}

CKPT_VECTORIZED void norm_row(const BasicNormForward<float>& args, int64_t row, RowDropout& dropout) {
  const int width = args.width;
  const float* input = args.stream + row * width;
  if (args.branch != nullptr) {
    const float* branch = args.branch + row * width;
    const float* factors = dropout.factors_of(row);
    float* sum = args.sum + row * width;
#pragma omp simd
    for (int index = 0; index < width; ++index) sum[index] = input[index] + branch[index] * factors[index];
    input = sum;
  }
  const float mean = args.shift != nullptr ? mean_of(width, [=](int index) { return input[index]; }) : 0;
  const float variance = mean_of(width, [=](int index) { return (input[index] - mean) * (input[index] - mean); });
  const float inverse_deviation = 1 / std::sqrt(variance + args.epsilon);
  args.statistics[2 * row] = mean;
  args.statistics[2 * row + 1] = inverse_deviation;

  const float offset = args.unit_offset ? 1 : 0;
  float* normed = args.normed + row * width;
#pragma omp simd
  for (int index = 0; index < width; ++index) {
    normed[index] = (input[index] - mean) * inverse_deviation * (args.gain[index] + offset);
  }
  if (args.shift == nullptr) return;
#pragma omp simd
  for (int index = 0; index < width; ++index) normed[index] += args.shift[index];
}

CKPT_HOST_DEVICE void add_row(float* sums, const float* terms, int width) {
#pragma omp simd
  for (int index = 0; index < width; ++index) sums[index] += terms[index];
}

/// Adds to optional `gain_sums` and `shift_sums`, both [width].
CKPT_VECTORIZED void norm_row_backward(const BasicNormBackward<float>& args, int64_t row, RowDropout& dropout,
                                       float* gain_sums, float* shift_sums) {
  const int width = args.width;
  const float* input = args.sum + row * width;
  const float* gain = args.gain;
  const float* gradient = args.normed_gradient + row * width;
  const float mean = args.statistics[2 * row];
  const float inverse_deviation = args.statistics[2 * row + 1];
  const float offset = args.unit_offset ? 1 : 0;
  const auto unit = [=](int index) { return (input[index] - mean) * inverse_deviation; };
  const auto unit_gradient = [=](int index) { return gradient[index] * (gain[index] + offset); };

  const float along_unit = mean_of(width, [=](int index) { return unit_gradient(index) * unit(index); });
  const float along_ones = args.centred ? mean_of(width, unit_gradient) : 0;
  float* out = args.stream_gradient + row * width;
#pragma omp simd
  for (int index = 0; index < width; ++index) {
    out[index] = (unit_gradient(index) - along_ones - unit(index) * along_unit) * inverse_deviation;
  }
  if (args.sum_gradient != nullptr) add_row(out, args.sum_gradient + row * width, width);
  if (args.branch_gradient != nullptr) {
    const float* factors = dropout.factors_of(row);
    float* of_branch = args.branch_gradient + row * width;
#pragma omp simd
    for (int index = 0; index < width; ++index) of_branch[index] = out[index] * factors[index];
  }
  if (gain_sums != nullptr) {
#pragma omp simd
    for (int index = 0; index < width; ++index) gain_sums[index] += gradient[index] * unit(index);
  }
  if (shift_sums != nullptr) add_row(shift_sums, gradient, width);
}

/// Row `index` of the partial sums, zeroed; null if there are none.
float* start_sums(const BasicNormBackward<float>& args, int64_t index) {
  if (args.partial_sums == nullptr) return nullptr;
  float* sums = args.partial_sums + index * args.width;
  std::fill_n(sums, args.width, 0.0F);
  return sums;
}

}  // namespace

void run(const BasicNormForward<float>& args) {
#pragma omp parallel if (is_worth_threads(int64_t{args.rows} * args.width))
  {
    RowDropout dropout(args.dropout, args.width);
#pragma omp for nowait
    for (int row = 0; row < args.rows; ++row) norm_row(args, row, dropout);
  }
}

void run(const BasicNormBackward<float>& args) {
#pragma omp parallel if (is_worth_threads(int64_t{args.rows} * args.width))
  {
    RowDropout dropout(args.dropout, args.width);
#pragma omp for nowait
    for (int64_t part = 0; part < args.parts; ++part) {
      float* gain_sums = start_sums(args, part);
      float* shift_sums = args.centred ? start_sums(args, args.parts + part) : nullptr;
      for (int64_t row = args.rows * part / args.parts; row < args.rows * (part + 1) / args.parts; ++row) {
        norm_row_backward(args, row, dropout, gain_sums, shift_sums);
      }
    }
  }
}

}  // namespace ckpt::kernels
