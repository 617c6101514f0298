#pragma once

#include <set>
#include <string>

#include "ops/kernels/activation.h"
#include "ops/kernels/adamw.h"
#include "ops/kernels/attention.h"
#include "ops/kernels/cached_attention.h"
#include "ops/kernels/column_sum.h"
#include "ops/kernels/cross_entropy.h"
#include "ops/kernels/embedding.h"
#include "ops/kernels/fp8.h"
#include "ops/kernels/general_attention.h"
#include "ops/kernels/nf4.h"
#include "ops/kernels/norm.h"
#include "ops/kernels/rotary.h"

namespace ckpt::ops {

/// While one lives, it collects the names of the GPU kernels that its thread launches or rehearses.
class KernelLog {
 public:
  KernelLog();
  ~KernelLog();
  KernelLog(const KernelLog&) = delete;
  KernelLog& operator=(const KernelLog&) = delete;

  const std::set<std::string>& names() const { return names_; }

  static void note(const char* name);

 private:
  KernelLog* outer_;
  std::set<std::string> names_;
};

// The name under which a kernel is checked and reported. The passes of one op share it.
// clang-format off
const char* kernel_name(const kernels::ActivationPass& args);
const char* kernel_name(const kernels::AttentionForward& args);
inline const char* kernel_name(const kernels::AttentionBackward& args) { return kernel_name(args.forward); }
const char* kernel_name(const kernels::GeneralAttentionForward& args);
inline const char* kernel_name(const kernels::GeneralAttentionBackward& args) {
  return kernel_name(kernels::GeneralAttentionForward{args.pass.forward, args.rule});
}
inline const char* kernel_name(const kernels::AdamWUpdate& /*args*/) { return "adamw"; }
inline const char* kernel_name(const kernels::CachedAttention<kernels::Bf16>& args) {
  return args.is_plain() ? "cached attention" : "cached attention (general)";
}
inline const char* kernel_name(const kernels::PartialColumnSums& /*args*/) { return "column sums"; }
inline const char* kernel_name(const kernels::FinishColumnSums& /*args*/) { return "column sums"; }
inline const char* kernel_name(const kernels::CrossEntropy<kernels::Bf16>& args) {
  return args.soft_cap == 0 ? "cross entropy" : "cross entropy (soft cap)";
}
inline const char* kernel_name(const kernels::DropoutAdd& /*args*/) { return "dropout"; }
inline const char* kernel_name(const kernels::DropoutFactors& /*args*/) { return "dropout masks"; }
inline const char* kernel_name(const kernels::AttentionDropoutFactors& /*args*/) { return "dropout masks"; }
inline const char* kernel_name(const kernels::EmbeddingGradient& /*args*/) { return "embedding"; }
inline const char* kernel_name(const kernels::ChunkSquares& /*args*/) { return "gradient norm"; }
inline const char* kernel_name(const kernels::GradientSum& /*args*/) { return "gradient sum"; }
inline const char* kernel_name(const kernels::LargestMagnitudes& /*args*/) { return "fp8"; }
inline const char* kernel_name(const kernels::RoundToFp8& /*args*/) { return "fp8"; }
template <typename Element>
const char* kernel_name(const kernels::WidenNf4<Element>& /*args*/) { return "nf4"; }
inline const char* kernel_name(const kernels::NormForward& args) { return args.unit_offset ? "norm (1 + gain)" : "norm"; }
inline const char* kernel_name(const kernels::NormBackward& args) { return args.unit_offset ? "norm (1 + gain)" : "norm"; }
inline const char* kernel_name(const kernels::Rotation& args) {
  return args.turned == args.head_size ? "rope" : "rope (partial)";
}
// clang-format on

}  // namespace ckpt::ops
