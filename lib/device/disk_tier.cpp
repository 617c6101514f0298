#include "device/disk_tier.h"

#include <ATen/ATen.h>

#include "base/arithmetic.h"
#include "device/backend.h"

namespace ckpt {
namespace {

/// Enough requests at once to keep a solid-state disk busy while others are being copied to or from the device.
constexpr int kThreads = 4;
constexpr int64_t kBufferBytes = int64_t{8} << 20;

}  // namespace

DiskTier::DiskTier(c10::Device device, const std::filesystem::path& folder) : device_(device) {
  Backend& backend = backend_of(device);
  if (!backend.computes()) return;
  file_.emplace(folder);
  for (int index = 0; index < kThreads; ++index) {
    threads_.emplace_back([this, buffer = backend.host_zeros(kBufferBytes, at::kByte),
                           stream = SideStream(device)](const std::stop_token& stop) { serve(buffer, stream, stop); });
  }
}

Pending DiskTier::start(const at::Tensor& tensor, int64_t offset, bool writes) {
  const int64_t end = offset + static_cast<int64_t>(tensor.nbytes());
  backend_of(device_).count(writes ? &Work::disk_written_bytes : &Work::disk_read_bytes,
                            static_cast<double>(tensor.nbytes()));
  if (!file_ || end == offset) return {};

  const at::Tensor bytes = tensor.view(at::kByte);
  const Pending queued_work = work_queued_on(tensor.device());
  std::vector<std::shared_future<void>> pieces;
  const std::scoped_lock lock(mutex_);
  // Cuts at whole multiples leave only the first and last pieces with parts of pages.
  for (int64_t first = offset; first < end; first = round_up(first + 1, kBufferBytes)) {
    const int64_t count = std::min(end, round_up(first + 1, kBufferBytes)) - first;
    queue_.push_back({bytes.narrow(0, first - offset, count), first, writes, queued_work});
    pieces.push_back(queue_.back().done.get_future().share());
  }
  changed_.notify_all();
  return Pending([pieces] {
    // No piece may still use the tensor when a failure is thrown.
    for (const std::shared_future<void>& piece : pieces) piece.wait();
    for (const std::shared_future<void>& piece : pieces) piece.get();
  });
}

void DiskTier::serve(const at::Tensor& buffer, const SideStream& stream, const std::stop_token& stop) {
  const c10::InferenceMode no_autograd;
  for (std::unique_lock lock(mutex_); changed_.wait(lock, stop, [&] { return !queue_.empty(); }); lock.lock()) {
    Piece piece = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    try {
      carry_out(piece, buffer, stream);
      piece.bytes.reset();  // The plan counts on the tensor being freed when its owner lets it go.
      piece.done.set_value();
    } catch (...) {
      piece.done.set_exception(std::current_exception());
    }
  }
}

void DiskTier::carry_out(Piece& piece, const at::Tensor& buffer, const SideStream& stream) {
  const std::span pages(static_cast<std::byte*>(buffer.data_ptr()), buffer.nbytes());
  const auto copy = [&](std::span<std::byte> range) {
    const at::Tensor staged = buffer.narrow(0, range.data() - pages.data(), std::ssize(range));
    stream.then([&] {
      piece.queued_work.wait();
      piece.writes ? copy_bytes(staged, piece.bytes) : copy_bytes(piece.bytes, staged);
    });
  };
  if (piece.writes) {
    file_.value().write(piece.offset, piece.bytes.numel(), pages, copy);
  } else {
    copy(file_.value().read(piece.offset, piece.bytes.numel(), pages));
  }
}

}  // namespace ckpt
