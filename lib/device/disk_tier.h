#pragma once

#include <ATen/core/Tensor.h>

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

#include "base/scratch_file.h"
#include "device/host_memory.h"

namespace ckpt {

/// State on disk, and its copies to and from flat tensors in host or device memory. A few threads carry them out, each
/// through a small buffer of its own, while the caller goes on computing. Any thread may start a copy.
///
/// Unlike that of a CopyStream, the `Pending` of a copy holds up the host, and may throw a ScratchError.
class DiskTier {
 public:
  /// A rehearsal makes no file, and only counts the bytes.
  DiskTier(c10::Device device, const std::filesystem::path& folder);

  /// Returns the offset of so many new bytes of zeros.
  int64_t allocate(int64_t bytes) { return file_ ? file_->extend(bytes) : 0; }

  /// Both start once the work queued so far is done, if the tensor is a GPU's.
  Pending read(const at::Tensor& to, int64_t offset) { return start(to, offset, /*writes=*/false); }
  Pending write(int64_t offset, const at::Tensor& from) { return start(from, offset, /*writes=*/true); }

 private:
  /// A part of a copy that fits a thread's buffer.
  struct Piece {
    at::Tensor bytes;
    int64_t offset = 0;
    bool writes = false;
    Pending queued_work = {};
    std::promise<void> done = {};
  };

  Pending start(const at::Tensor& tensor, int64_t offset, bool writes);
  void serve(const at::Tensor& buffer, const SideStream& stream, const std::stop_token& stop);
  void carry_out(Piece& piece, const at::Tensor& buffer, const SideStream& stream);

  c10::Device device_;
  std::optional<ScratchFile> file_;
  std::mutex mutex_;  ///< For the queue.
  std::deque<Piece> queue_;
  std::condition_variable_any changed_;
  std::vector<std::jthread> threads_;  ///< Last, so that they empty the queue and end before all else goes.
};

}  // namespace ckpt
