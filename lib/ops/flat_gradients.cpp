#include "ops/flat_gradients.h"

#include "ops/dispatch.h"

namespace ckpt::ops {

kernels::FlatGradient flat_gradient(const at::Tensor& gradients) {
  const bool narrow = gradients.scalar_type() == at::kBFloat16;
  return {narrow ? pointer(gradients) : nullptr, narrow ? nullptr : pointer<float>(gradients),
          gradients.size(-1) / kernels::kChunkElements};
}

void sum_chunk_squares(const at::Tensor& gradients, const at::Tensor& sums) {
  run_on(gradients.device(), kernels::ChunkSquares{flat_gradient(gradients), pointer<float>(sums)});
}

void add_gradient_parts(const at::Tensor& sums, const at::Tensor& parts, bool first) {
  backend_of(sums.device()).count(&Work::tensor_bytes, static_cast<double>(sums.nbytes()));
  run_on(sums.device(),
         kernels::GradientSum{flat_gradient(parts), extent(parts, 0), parts.stride(0), pointer<float>(sums), first});
}

}  // namespace ckpt::ops
