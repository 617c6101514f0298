#include "comm/collectives.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <ranges>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "comm/gloo.h"
#include "device/backend.h"
#include "device/gpu/runtime.h"

namespace ckpt {
namespace {

using Works = std::vector<c10::intrusive_ptr<c10d::Work>>;

/// The watchdog has the deadline, and can say whose fault it is.
constexpr std::chrono::hours kNever(24 * 20);

c10::intrusive_ptr<c10d::Backend> make_backend(const Launch& launch, const Board& board, c10::Device device) {
  const auto store = c10::intrusive_ptr<c10d::Store>::reclaim_copy(&board.store());
  if (launch.on_one_machine()) {
    setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/0);
    setenv("GLOO_SOCKET_IFNAME", "lo", /*replace=*/0);
  }
  const auto connect = device.is_cuda() ? gpu::connect_ranks : connect_with_gloo;
  return connect(store, launch.rank, launch.size, kNever);
}

c10::intrusive_ptr<c10d::Work> start_broadcast(c10d::Backend& backend, const at::Tensor& tensor, int from) {
  std::vector<at::Tensor> tensors{tensor};
  c10d::BroadcastOptions options;
  options.rootRank = from;
  return backend.broadcast(tensors, options);
}

}  // namespace

c10::intrusive_ptr<c10d::Backend> connect_with_gloo(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                                                    std::chrono::milliseconds timeout) {
  return c10::make_intrusive<c10d::ProcessGroupGloo>(store, rank, size,
                                                     c10d::ProcessGroupGloo::Options::create_default(timeout));
}

Collectives::Collectives(const Launch& launch, const Board* board, c10::Device device, Activity& activity, int machines)
    : rank_(launch.rank), size_(launch.size), machines_(machines), device_(device), activity_(activity) {
  if (board == nullptr) return;
  const c10::intrusive_ptr<c10d::Backend> made = make_backend(launch, *board, device);
  backend_ = {made.get(), [made](c10d::Backend* backend) { backend->shutdown(); }};
  // NCCL connects, and takes its memory, at the first use of each pattern. That must come before the memory plan.
  const at::Tensor parts = at::zeros({size_}, at::TensorOptions(device));
  all_sum(parts).wait();
  all_to_all(at::empty_like(parts), parts).wait();
  all_gather(parts).wait();
  broadcast(parts, 0).wait();
  std::ignore = parts.cpu();
}

Collectives::~Collectives() = default;

template <typename Calls>
Pending Collectives::start(int64_t bytes, Route route, Calls calls) try {
  ++activity_.collectives;
  ++activity_.progress;
  backend_of(device_).count(&Work::exchanged_bytes, static_cast<double>(bytes) * (size_ - 1) / size_);
  const double from_other_machines = static_cast<double>(bytes) * (machines_ - 1) / machines_;
  backend_of(device_).count(&Work::network_bytes,
                            from_other_machines / (route == Route::kRing ? ranks_of_machine() : 1));
  if (!backend_) return {};
  return Pending([works = calls(*backend_)] {
    try {
      for (const auto& work : works) work->wait();
    } catch (const std::exception& error) {
      throw LostContact(error);
    }
  });
} catch (const c10::DistError& error) {
  throw LostContact(error);
}

Pending Collectives::all_gather(const at::Tensor& whole) {
  return start(whole.nbytes(), Route::kRing, [&](c10d::Backend& backend) {
    std::vector<at::Tensor> parts = whole.chunk(size_);
    at::Tensor all = whole;
    if (device_.is_cuda()) return Works{backend._allgather_base(all, parts[rank_])};
    // Gloo's all-gather would go through a second copy of the whole.
    Works works;
    for (int from = 0; from < size_; ++from) works.push_back(start_broadcast(backend, parts[from], from));
    return works;
  });
}

Pending Collectives::all_to_all(const at::Tensor& received, const at::Tensor& sent) {
  return start(received.nbytes(), Route::kDirect, [to = received, from = sent](c10d::Backend& backend) mutable {
    std::vector<int64_t> equal_parts;
    return Works{backend.alltoall_base(to, from, equal_parts, equal_parts)};
  });
}

Pending Collectives::exchange(const std::vector<Transfer>& sends, const std::vector<Transfer>& receives) {
  const auto is_own = [&](const Transfer& transfer) { return transfer.peer == rank_; };
  auto own_sends = sends | std::views::filter(is_own);
  auto own_send = own_sends.begin();
  for (const Transfer& receive : receives | std::views::filter(is_own)) receive.tensor.copy_((own_send++)->tensor);
  return start(0, Route::kDirect, [&](c10d::Backend& backend) {
    Works works;
    if (std::ranges::all_of(sends, is_own) && std::ranges::all_of(receives, is_own)) return works;
    // NCCL would deadlock unless they start as one group.
    if (device_.is_cuda()) backend.startCoalescing();
    for (const std::vector<Transfer>* transfers : {&receives, &sends}) {
      for (const auto& [tensor, peer] : *transfers) {
        if (peer == rank_) continue;
        std::vector<at::Tensor> tensors{tensor};
        works.push_back(transfers == &sends ? backend.send(tensors, peer, 0) : backend.recv(tensors, peer, 0));
      }
    }
    return device_.is_cuda() ? Works{backend.endCoalescing()} : works;
  });
}

Pending Collectives::all_sum(const at::Tensor& tensor) {
  return start(tensor.nbytes(), Route::kRing, [&](c10d::Backend& backend) {
    std::vector<at::Tensor> tensors{tensor};
    return Works{backend.allreduce(tensors)};
  });
}

Pending Collectives::broadcast(const at::Tensor& tensor, int from) {
  return start(tensor.nbytes(), Route::kRing,
               [&](c10d::Backend& backend) { return Works{start_broadcast(backend, tensor, from)}; });
}

bool Collectives::exchanges_are_right() {
  const at::Tensor numbers = at::arange(1, size_ + 1, at::TensorOptions(at::kFloat).device(device_));
  const at::Tensor only_own = numbers * (numbers == rank_ + 1);
  const at::Tensor gathered = only_own.clone();
  const at::Tensor summed = only_own.clone();
  const at::Tensor own_everywhere = at::full_like(numbers, rank_ + 1);
  const at::Tensor received = at::zeros_like(numbers);
  const at::Tensor leaders = rank_ == 0 ? numbers.clone() : at::zeros_like(numbers);
  all_gather(gathered).wait();
  all_sum(summed).wait();
  all_to_all(received, own_everywhere).wait();
  broadcast(leaders, 0).wait();
  const at::Tensor passed_on = at::zeros_like(numbers);
  const int previous = (rank_ + size_ - 1) % size_;
  exchange({{own_everywhere, (rank_ + 1) % size_}}, {{passed_on, previous}}).wait();
  return passed_on.equal(at::full_like(numbers, previous + 1)) && gathered.equal(numbers) && summed.equal(numbers) &&
         received.equal(numbers) && leaders.equal(numbers);
}

}  // namespace ckpt
