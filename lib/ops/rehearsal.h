#pragma once

#include <c10/core/DeviceType.h>

#include <functional>

namespace ckpt::ops {

/// What a stretch of a rehearsal would have done.
struct Work {
  double flops = 0;
  double tensors = 0;  ///< Made; about one kernel launch each.
  double tensor_bytes = 0;
  double uploaded_bytes = 0;  ///< From offloaded state, as is the next.
  double downloaded_bytes = 0;
  double exchanged_bytes = 0;
};

/// While one lives, tensors on ATen's meta device, which have shapes and no data, stand in for tensors on `target`.
/// Ops allocate just what they would there and skip the arithmetic. So the memory plan comes from running the real
/// code, and cannot drift away from it.
class Rehearsal {
 public:
  explicit Rehearsal(c10::DeviceType target);
  ~Rehearsal();
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;

  /// Since the last call.
  Work take_work();

  static bool under_way();
  static bool stands_in_for_gpu();

  /// Does nothing outside a rehearsal.
  static void count(double Work::* kind, double amount);

  /// Rehearses `work` once, and counts it as done so many times. Only within a rehearsal.
  static void repeat(size_t times, const std::function<void()>& work);

 private:
  c10::DeviceType target_;
  Work work_;
  double times_ = 1;
};

}  // namespace ckpt::ops
