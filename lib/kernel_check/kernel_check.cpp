#include "kernel_check/kernel_check.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "device/backend.h"
#include "device/gpu/cards.h"
#include "device/torch_error.h"
#include "kernel_check/cases.h"
#include "kernel_check/comparison.h"
#include "ops/fp8.h"
#include "ops/kernel_log.h"
#include "ops/kernels/machine_code.h"
#include "ops/nf4.h"

namespace ckpt::kernel_check {
namespace {

using Compare = std::function<Comparisons(c10::Device gpu)>;

/// One rounding to bf16 is up to 2^-8 of an element; attention rounds its weights and its score gradients too.
constexpr double kBf16Tolerance = 1e-2;
constexpr double kFloat64Tolerance = 1e-6;

/// The CUDA whose compiler made the machine code that has passed on hardware.
constexpr int kTriedCudaVersion = 13000;

enum class PassedOn : uint8_t { kEmulatorOnly, kSm90a };

struct Check {
  PassedOn passed_on;
  Compare compare;
};

/// The output and every gradient of each case, against float64 on the CPU.
Compare of_cases(std::vector<OpCase> cases, at::ScalarType type = at::kBFloat16) {
  return [cases = std::move(cases), type](c10::Device gpu) {
    const double tolerance = type == at::kBFloat16 ? kBf16Tolerance : kFloat64Tolerance;
    Comparisons results;
    for (const OpCase& op : cases) {
      const std::vector<at::Tensor> operands = draw_operands(op);
      const OpResult actual = run_case(op, operands, gpu, type);
      const OpResult expected = run_case(op, operands, at::kCPU, at::kDouble);
      results.push_back({actual.out, expected.out, tolerance});
      for (size_t index = 0; index < operands.size(); ++index) {
        results.push_back({actual.gradients[index], expected.gradients[index], tolerance});
      }
    }
    return results;
  };
}

Compare of_activation(ops::Activation kind) {
  return of_cases({activation_case(7, 1032, kind, false, 0.25), activation_case(7, 1032, kind, true, 0)});
}

Compare of_attention(int64_t head_size) {
  return of_cases({attention_case({{150, 5}, {}, head_size, false, 20, 0.1}),
                   attention_case({{150, 5}, {}, head_size, true, 0, 0, false, 2}),
                   attention_case({{5, 70}, {70, 5}, head_size, false, 0, 0.1})});
}

/// With a window that skips tiles, with one in both directions, and as the two halves of a merged attention.
Compare of_general_attention(int64_t head_size) {
  return of_cases(
      {attention_case({.query_lengths = {270, 5},
                       .head_size = head_size,
                       .causal = true,
                       .dropout_rate = 0.1,
                       .key_heads = 2,
                       .window = {.before = 20},
                       .soft_cap = 2}),
       attention_case(
           {.query_lengths = {70, 5}, .head_size = head_size, .key_heads = 3, .window = {9, 20}, .soft_cap = 50}),
       attention_case({.query_lengths = {5, 30},
                       .key_lengths = {70, 5},
                       .head_size = head_size,
                       .causal = true,
                       .key_heads = 1,
                       .merged = true})});
}

struct CachedShape {
  int64_t head_size, key_heads;
  double soft_cap = 0;
};

Compare of_cached_attention(std::vector<CachedShape> shapes) {
  return [shapes = std::move(shapes)](c10::Device gpu) {
    Comparisons results;
    for (const auto& [head_size, key_heads, cap] : shapes) {
      results.push_back({cached_attention_result(head_size, key_heads, cap, gpu, at::kBFloat16),
                         cached_attention_result(head_size, key_heads, cap, at::kCPU, at::kDouble), kBf16Tolerance});
    }
    return results;
  };
}

/// Any card can round to fp8, but only some can multiply it.
Comparisons compare_fp8(c10::Device gpu) {
  Comparisons results;
  if (has_fp8(gpu)) results = of_cases({fp8_linear_case(141, 48, 144, false), fp8_linear_case(7, 160, 32, true)})(gpu);
  const at::Tensor matrix = draw({141, 144}, 3, 1).to(at::kBFloat16);
  const auto values = [](const ops::Fp8Matrix& rounded) {
    return on_host(rounded.elements.cpu()) * on_host(rounded.inverse_scale);
  };
  for (const ops::Fp8Format format : {ops::Fp8Format::kE4m3, ops::Fp8Format::kE5m2}) {
    const ops::Fp8Copies actual = ops::to_fp8(matrix.to(gpu), format, {true, true});
    const ops::Fp8Copies expected = ops::to_fp8(matrix, format, {true, true});
    results.push_back({values(actual.plain), values(expected.plain), kFloat64Tolerance});
    results.push_back({values(actual.transposed), values(expected.transposed), kFloat64Tolerance});
  }
  return results;
}

Comparisons compare_nf4(c10::Device gpu) {
  constexpr int64_t kElements = int64_t{301} * kernels::kNf4BlockElements;
  const at::Tensor values = draw({kElements}, 3, 1).to(at::kFloat);
  const at::Tensor blocks = at::empty({ops::nf4_bytes(kElements)}, at::kByte);
  kernels::quantize_nf4(values.data_ptr<float>(), kElements, static_cast<kernels::Nf4Block*>(blocks.data_ptr()));
  Comparisons results;
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    const at::Tensor expected = at::empty({kElements}, type);
    const at::Tensor actual = at::empty_like(expected, gpu);
    ops::widen_nf4(expected, blocks);
    ops::widen_nf4(actual, blocks.to(gpu));
    results.push_back({on_host(actual), on_host(expected), kFloat64Tolerance});
  }
  return results;
}

/// A kernel whose machine code changes goes back to kEmulatorOnly until scripts/test-gpu has passed on a card.
std::map<std::string, Check> make_checks() {
  using enum PassedOn;
  using ops::Activation;
  return {
      {"adamw", {kSm90a, compare_adamw}},
      {"attention (heads of 64)", {kSm90a, of_attention(64)}},
      {"attention (heads of 128)", {kSm90a, of_attention(128)}},
      {"cached attention", {kSm90a, of_cached_attention({{64, AttentionShape::kHeads}, {136, 2}})}},
      {"cached attention (general)",
       {kEmulatorOnly, of_cached_attention({{512, AttentionShape::kHeads}, {136, 2, 2}})}},
      {"column sums", {kSm90a, of_cases({biased_linear_case(301, 16, 520)})}},
      {"cross entropy", {kSm90a, of_cases({loss_case(5, 1, 8250, 8256, 0), loss_case(5, 1, 61, 64, 0.1)})}},
      {"cross entropy (soft cap)",
       {kEmulatorOnly, of_cases({loss_case(5, 1, 8250, 8256, 0, 30), loss_case(5, 1, 61, 64, 0.1, 3)})}},
      {"dropout", {kSm90a, of_cases({dropout_case(7, 520, false), dropout_case(7, 520, true)})}},
      // In float64, which keeps the twins' products away from TF32.
      {"dropout masks",
       {kEmulatorOnly,
        of_cases({dropout_case(7, 520, true), attention_case({{300, 7}, {}, 8, false, 0, 0.2, false, 6, {40, 9}})},
                 at::kDouble)}},
      {"embedding", {kSm90a, of_cases({embedding_case(53, 520)})}},
      {"fp8", {kEmulatorOnly, compare_fp8}},
      {"gelu", {kSm90a, of_activation(Activation::kGelu)}},
      {"gelu (tanh)", {kSm90a, of_activation(Activation::kGeluTanh)}},
      {"general attention (to 64)", {kEmulatorOnly, of_general_attention(40)}},
      {"general attention (to 128)", {kEmulatorOnly, of_general_attention(96)}},
      {"general attention (to 256)", {kEmulatorOnly, of_general_attention(256)}},
      {"gradient norm", {kSm90a, compare_gradient_norm}},
      {"gradient sum", {kSm90a, compare_gradient_sum}},
      {"nf4", {kEmulatorOnly, compare_nf4}},
      {"norm",
       {kSm90a, of_cases({norm_case(9, 776, false, true), norm_case(9, 776, true, false),
                          norm_case(5, 2056, false, false), norm_case(5, 2056, true, true)})}},
      {"norm (1 + gain)",
       {kEmulatorOnly, of_cases({norm_case(9, 776, false, true, true), norm_case(5, 2056, false, false, true)})}},
      {"relu", {kSm90a, of_activation(Activation::kRelu)}},
      {"rope", {kSm90a, of_cases({rotary_case(19, 64, 64)})}},
      {"rope (partial)", {kEmulatorOnly, of_cases({rotary_case(19, 128, 96)})}},
      {"sigmoid", {kEmulatorOnly, of_activation(Activation::kSigmoid)}},
      {"silu", {kSm90a, of_activation(Activation::kSilu)}},
  };
}

/// A launch that is refused leaves CUDA as it was, but after a fault inside a kernel every call fails.
bool still_works(c10::Device gpu) try {
  on_host(draw({1}, 1, 1).to(gpu));
  return true;
} catch (const std::exception&) {
  return false;
}

Verdict judge(const std::string& kernel, const Comparisons& comparisons) {
  Verdict worst{kernel, 0, comparisons.at(0).tolerance};
  for (const auto& [actual, expected, tolerance] : comparisons) {
    const double error = relative_error(actual, expected);
    if (std::isnan(error) || error / tolerance > worst.error / worst.tolerance) worst = {kernel, error, tolerance};
  }
  return worst;
}

}  // namespace

std::set<std::string> all_kernels() {
  std::set<std::string> names;
  for (const auto& [name, check] : make_checks()) names.insert(name);
  return names;
}

std::set<std::string> untried_kernels(const std::set<std::string>& kernels) {
  if (!kernels::runs_sm90a_code() || gpu::cuda_version() != kTriedCudaVersion) return kernels;
  const std::map<std::string, Check> checks = make_checks();
  std::set<std::string> untried = kernels;
  std::erase_if(untried, [&](const std::string& name) { return checks.at(name).passed_on == PassedOn::kSm90a; });
  return untried;
}

std::vector<Verdict> compare_with_twins(const std::set<std::string>& kernels, c10::Device gpu) {
  const std::map<std::string, Check> checks = make_checks();
  backend_of(gpu).limit_tensor_bytes(std::numeric_limits<int64_t>::max());
  std::vector<Verdict> verdicts;
  bool gpu_works = true;
  for (const std::string& name : kernels) {
    if (!gpu_works) {
      verdicts.push_back({name, NAN, NAN, "not tried, since CUDA has stopped working"});
      continue;
    }
    const ops::KernelLog launched;
    const Compare& compare = checks.at(name).compare;
    try {
      verdicts.push_back(judge(name, compare(gpu)));
    } catch (const std::exception& error) {
      verdicts.push_back({name, NAN, NAN, plain_message(error)});
      gpu_works = still_works(gpu);
      continue;
    }
    TORCH_INTERNAL_ASSERT(launched.names().contains(name), "the check of ", name, " does not launch it");
  }
  return verdicts;
}

}  // namespace ckpt::kernel_check
