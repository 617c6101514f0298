#pragma once

#include <ATen/core/Tensor.h>

#include <memory>

#include "comm/watchdog.h"
#include "device/pending.h"

namespace c10d {
class Backend;
}

namespace ckpt {

/// Tensor exchanges between the ranks: NCCL on GPUs and Gloo on CPUs. Each starts once the work queued so far is
/// done, and runs beside later work until it is waited for. Every rank makes the same calls in the same order.
class Collectives {
 public:
  /// Without a `board` nothing is sent, which suits a rank that is alone and a rehearsal of several. The ranks fill
  /// so many equal `machines`, one after the other.
  Collectives(const Launch& launch, const Board* board, c10::Device device, Activity& activity, int machines = 1);
  ~Collectives();

  int rank() const { return rank_; }
  int size() const { return size_; }
  int machines() const { return machines_; }
  int ranks_of_machine() const { return size_ / machines_; }
  c10::Device device() const { return device_; }
  Activity& activity() const { return activity_; }

  /// `whole` has one equal part for each rank. This rank's is filled, and the others' arrive.
  Pending all_gather(const at::Tensor& whole);

  /// Part r of `sent` goes to rank r, and part r of `received` comes from it.
  Pending all_to_all(const at::Tensor& received, const at::Tensor& sent);

  struct Transfer {
    at::Tensor tensor;
    int peer;  ///< May be this rank.
  };

  /// Sends and receives at once. Between two ranks, sends and receives pair up in their order. It counts no bytes for
  /// the plan, since one rank's say little of the others'.
  Pending exchange(const std::vector<Transfer>& sends, const std::vector<Transfer>& receives);

  /// Sums in place. The order is not fixed, so callers let at most one rank put anything but zero in an element.
  Pending all_sum(const at::Tensor& tensor);

  Pending broadcast(const at::Tensor& tensor, int from);

  /// Sends known numbers in each of these patterns, and says whether this rank got what it should.
  bool exchanges_are_right();

 private:
  /// In a ring, a machine receives each byte once for all of its ranks.
  enum class Route : uint8_t { kRing, kDirect };

  /// `calls` starts one or more c10d works on the back end; the ranks have equal parts of `bytes`.
  template <typename Calls>
  Pending start(int64_t bytes, Route route, Calls calls);

  int rank_, size_, machines_;
  c10::Device device_;
  Activity& activity_;
  std::shared_ptr<c10d::Backend> backend_;
};

}  // namespace ckpt
