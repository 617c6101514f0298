#include "device/gpu/cards.h"
#include "ops/kernel_log.h"
#include "ops/op_cases.h"
#include "support/tensor_catch.h"

namespace ckpt::testing {
namespace {

/// One rounding to bf16 is up to 2^-8 of an element; attention rounds its weights and its score gradients too.
constexpr double kBf16Tolerance = 1e-2;

}  // namespace

TEST_CASE("kernels match their float64 twins on small odd sizes, and repeat exactly", "[sanitize]") {
  for (const OpCase& op : small_cases()) check_against_twin(op, at::kCUDA, at::kBFloat16, kBf16Tolerance);
}

TEST_CASE("kernels match their float64 twins on large odd sizes, and repeat exactly", "[sanitize]") {
  for (const OpCase& op : large_cases()) check_against_twin(op, at::kCUDA, at::kBFloat16, kBf16Tolerance);
}

TEST_CASE("fused attention matches its float64 twin on ragged sequences, and repeats exactly", "[sanitize]") {
  for (const OpCase& op : attention_kernel_cases()) check_against_twin(op, at::kCUDA, at::kBFloat16, kBf16Tolerance);
}

TEST_CASE("fused attention fits the card's shared memory with the longest bias", "[sanitize][shared_memory]") {
  for (const OpCase& op : longest_bias_cases()) {
    const ops::KernelLog launched;
    check_against_twin(op, at::kCUDA, at::kBFloat16, kBf16Tolerance);
    CHECK(launched.names().count("attention (heads of 64)") + launched.names().count("attention (heads of 128)") == 1);
  }
}

TEST_CASE("general attention matches its float64 twin on ragged sequences, and repeats exactly", "[sanitize]") {
  for (const OpCase& op : general_attention_cases()) {
    const ops::KernelLog launched;
    check_against_twin(op, at::kCUDA, at::kBFloat16, kBf16Tolerance);
    REQUIRE(launched.names().size() == 1);
    CHECK(launched.names().begin()->starts_with("general attention"));
  }
}

TEST_CASE("general attention fits the card's shared memory with the widest heads", "[sanitize][shared_memory]") {
  for (const bool portable : {false, true}) {
    check_against_twin(attention_case({{70, 3}, {}, 256, true, 0, 0, portable}), at::kCUDA, at::kBFloat16,
                       kBf16Tolerance);
  }
}

TEST_CASE("linear layers in fp8 match their float64 twins, and repeat exactly", "[sanitize]") {
  if (!has_fp8(first_gpu())) return;
  for (const OpCase& op : fp8_cases()) check_against_twin(op, first_gpu(), at::kBFloat16, kBf16Tolerance);
}

TEST_CASE("fp32 on the GPU matches the float64 twins, and repeats exactly") {
  for (const OpCase& op : small_cases()) check_against_twin(op, at::kCUDA, at::kFloat, 1e-5);
}

TEST_CASE("AdamW on the GPU follows the formula in every layout", "[sanitize]") {
  check_adamw(at::kCUDA);
  check_bf16_moments(at::kCUDA);
}

TEST_CASE("gradients are summed in order on the GPU", "[sanitize]") {
  check_gradient_sums(at::kCUDA);
}

TEST_CASE("cached attention on the GPU matches its float64 twin", "[sanitize]") {
  check_cached_attention(at::kCUDA, at::kBFloat16, kBf16Tolerance);
}

}  // namespace ckpt::testing
