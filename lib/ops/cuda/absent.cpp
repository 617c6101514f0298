// A build without CUDA. Its survey finds no card, so nothing else here is ever called.

#include <stdexcept>

#include "device/gpu/runtime.h"
#include "ops/kernels/activation.h"
#include "ops/kernels/adamw.h"
#include "ops/kernels/attention.h"
#include "ops/kernels/cached_attention.h"
#include "ops/kernels/column_sum.h"
#include "ops/kernels/cross_entropy.h"
#include "ops/kernels/dropout.h"
#include "ops/kernels/embedding.h"
#include "ops/kernels/fp8.h"
#include "ops/kernels/general_attention.h"
#include "ops/kernels/machine_code.h"
#include "ops/kernels/nf4.h"
#include "ops/kernels/norm.h"
#include "ops/kernels/rotary.h"

namespace ckpt {
namespace {

[[noreturn]] void absent() {
  throw std::logic_error("this build has no GPU code");
}

}  // namespace

// clang-format off
namespace gpu {

const Survey& survey() {
  static const Survey none;
  return none;
}

int cuda_version() { return 0; }
std::string nccl_version() { return ""; }

void prepare(int /*index*/) { absent(); }
TensorBytes tensor_bytes(int /*index*/) { absent(); }
void reset_peak_bytes(int /*index*/) { absent(); }
void limit_tensor_bytes(int /*index*/, int64_t /*bytes*/) { absent(); }
int64_t available_bytes(int /*index*/) { absent(); }
bool pin_memory(void* /*start*/, size_t /*bytes*/) { absent(); }
void unpin_memory(void* /*start*/) { absent(); }
GpuStream current_stream() { absent(); }

c10::intrusive_ptr<c10d::Backend> connect_ranks(const c10::intrusive_ptr<c10d::Store>& /*store*/, int /*rank*/,
                                                int /*size*/, std::chrono::milliseconds /*timeout*/) { absent(); }

}  // namespace gpu

namespace kernels {

bool runs_sm90a_code() { absent(); }

void launch(const ActivationPass& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const ChunkSquares& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const GradientSum& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const AdamWUpdate& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const AttentionForward& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const AttentionBackward& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const GeneralAttentionForward& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const GeneralAttentionBackward& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const CachedAttention<Bf16>& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const PartialColumnSums& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const FinishColumnSums& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const CrossEntropy<Bf16>& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const DropoutFactors& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const AttentionDropoutFactors& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const DropoutAdd& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const EmbeddingGradient& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const LargestMagnitudes& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const RoundToFp8& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const WidenNf4<float>& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const WidenNf4<Bf16>& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const NormForward& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const NormBackward& /*args*/, GpuStream /*stream*/) { absent(); }
void launch(const Rotation& /*args*/, GpuStream /*stream*/) { absent(); }

}  // namespace kernels
// clang-format on

}  // namespace ckpt
