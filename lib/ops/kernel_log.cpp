#include "ops/kernel_log.h"

#include <array>
#include <utility>

namespace ckpt::ops {
namespace {

thread_local KernelLog* current = nullptr;

}  // namespace

KernelLog::KernelLog() : outer_(std::exchange(current, this)) {}

KernelLog::~KernelLog() {
  current = outer_;
}

void KernelLog::note(const char* name) {
  if (current != nullptr) current->names_.emplace(name);
}

const char* kernel_name(const kernels::ActivationPass& args) {
  constexpr std::array kNames{"relu", "gelu (tanh)", "gelu", "silu", "sigmoid"};
  return kNames.at(static_cast<size_t>(args.kind));
}

const char* kernel_name(const kernels::AttentionForward& args) {
  return args.head_size == 64 ? "attention (heads of 64)" : "attention (heads of 128)";
}

const char* kernel_name(const kernels::GeneralAttentionForward& args) {
  if (args.pass.head_size <= 64) return "general attention (to 64)";
  return args.pass.head_size <= 128 ? "general attention (to 128)" : "general attention (to 256)";
}

}  // namespace ckpt::ops
