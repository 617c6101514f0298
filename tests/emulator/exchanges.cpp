// NCCL's place is taken by Gloo, on a stream of its own.

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "comm/gloo.h"
#include "device/gpu/runtime.h"
#include "emulator/aten_ops.h"
#include "emulator/stream.h"

namespace ckpt::emulator {
namespace {

using WorkPointer = c10::intrusive_ptr<c10d::Work>;

/// As with NCCL, waiting holds up the current stream and not the host.
class Exchange final : public c10d::Work {
 public:
  explicit Exchange(Stream::Event done) : done_(done) {}

  bool wait(std::chrono::milliseconds /*timeout*/) override {
    Stream::current().wait_for(done_);
    return true;
  }

 private:
  Stream::Event done_;
};

class Exchanges final : public c10d::Backend {
 public:
  explicit Exchanges(c10::intrusive_ptr<c10d::Backend> gloo)
      : Backend(gloo->getRank(), gloo->getSize()), gloo_(std::move(gloo)), stream_(Stream::from_pool()) {}

  WorkPointer broadcast(std::vector<at::Tensor>& tensors, const c10d::BroadcastOptions& options) override {
    return start([=, this, views = std::vector{host_view(tensors.at(0))}]() mutable {
      gloo_->broadcast(views, options)->wait();
    });
  }

  WorkPointer allreduce(std::vector<at::Tensor>& tensors, const c10d::AllreduceOptions& options) override {
    return start([=, this, views = std::vector{host_view(tensors.at(0))}]() mutable {
      gloo_->allreduce(views, options)->wait();
    });
  }

  WorkPointer _allgather_base(at::Tensor& whole, at::Tensor& part, const c10d::AllgatherOptions& options) override {
    return start([=, this, to = host_view(whole), from = host_view(part)]() mutable {
      gloo_->_allgather_base(to, from, options)->wait();
    });
  }

  WorkPointer alltoall_base(at::Tensor& received, at::Tensor& sent, std::vector<int64_t>& received_sizes,
                            std::vector<int64_t>& sent_sizes, const c10d::AllToAllOptions& options) override {
    return start([=, this, to = host_view(received), from = host_view(sent)]() mutable {
      gloo_->alltoall_base(to, from, received_sizes, sent_sizes, options)->wait();
    });
  }

  void startCoalescing() override { group_.clear(); }

  WorkPointer send(std::vector<at::Tensor>& tensors, int to, int tag) override {
    group_.emplace_back(
        [=, this, views = std::vector{host_view(tensors.at(0))}]() mutable { return gloo_->send(views, to, tag); });
    return {};
  }

  WorkPointer recv(std::vector<at::Tensor>& tensors, int from, int tag) override {
    group_.emplace_back(
        [=, this, views = std::vector{host_view(tensors.at(0))}]() mutable { return gloo_->recv(views, from, tag); });
    return {};
  }

  WorkPointer endCoalescing() override {
    return start([group = std::exchange(group_, {})] {
      std::vector<WorkPointer> works;
      works.reserve(group.size());
      for (const auto& transfer : group) works.push_back(transfer());
      for (const WorkPointer& work : works) work->wait();
    });
  }

  void shutdown() override { stream_.drain(); }

 private:
  WorkPointer start(std::function<void()> exchange) {
    stream_.wait_for(Stream::current().record());
    stream_.enqueue(std::move(exchange));
    return c10::make_intrusive<Exchange>(stream_.record());
  }

  c10::intrusive_ptr<c10d::Backend> gloo_;
  Stream& stream_;
  std::vector<std::function<WorkPointer()>> group_;  ///< Sends and receives, which are emulated only within a group.
};

}  // namespace
}  // namespace ckpt::emulator

namespace ckpt::gpu {

std::string nccl_version() {
  return "emulated";
}

c10::intrusive_ptr<c10d::Backend> connect_ranks(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                                                std::chrono::milliseconds timeout) {
  return c10::make_intrusive<emulator::Exchanges>(connect_with_gloo(store, rank, size, timeout));
}

}  // namespace ckpt::gpu
