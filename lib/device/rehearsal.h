#pragma once

#include "device/backend.h"

namespace ckpt {

/// While one lives, its thread's tensors on ATen's meta device, which have shapes and no data, stand in for tensors on
/// `target`. Ops allocate just what they would there and skip the arithmetic. So the memory plan comes from running
/// the real code, and cannot drift away from it.
class Rehearsal final : public Backend {
 public:
  static constexpr c10::DeviceType kDevice = c10::kMeta;

  explicit Rehearsal(c10::DeviceType target);
  ~Rehearsal() override;
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;

  /// The calling thread's, which must have one.
  static Rehearsal& current();

  /// Since the last call.
  Work take_work();

  std::string name() const override { return "rehearsal"; }
  bool is_gpu() const override { return target_ == c10::kCUDA; }
  bool computes() const override { return false; }
  void launch(const std::function<void(GpuStream)>& /*kernel*/) override {}
  void* address(const at::Tensor& /*tensor*/) const override { return nullptr; }
  at::Tensor upload(const void* elements, int64_t count, c10::ScalarType type) override;
  void read_back(const at::Tensor& /*tensor*/, void* /*elements*/) override {}
  at::Tensor host_zeros(int64_t count, c10::ScalarType type) override;
  TensorBytes tensor_bytes() const override;
  void reset_peak_bytes() override;
  void limit_tensor_bytes(int64_t bytes) override;
  void count(double Work::* kind, double amount) override { work_.*kind += amount * times_; }
  void repeat(size_t times, const std::function<void(size_t)>& work) override;

 private:
  c10::DeviceType target_;
  Work work_;
  double times_ = 1;
};

}  // namespace ckpt
