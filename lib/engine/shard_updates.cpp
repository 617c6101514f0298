#include "engine/shard_updates.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <deque>

#include "ops/kernels/flat_buffers.h"

namespace ckpt {
namespace {

std::vector<StateBuffer*> with_gradients(Shard& shard) {
  std::vector<StateBuffer*> buffers = shard.updated_buffers();
  buffers.push_back(&shard.gradients);
  return buffers;
}

/// Keeps three pieces of offloaded state on the device: one arriving, one being updated and one leaving.
class PieceStream {
 public:
  PieceStream(c10::Device device, const std::function<void(const Shard&)>& update)
      : device_(device),
        update_(update),
        up_(device, CopyStream::Direction::kToDevice),
        down_(device, CopyStream::Direction::kToHost) {}

  void add(const Shard& shard) {
    constexpr int64_t kMostElements = int64_t{8} << 20;
    const int64_t elements = shard.elements();
    // At least two pieces, so that the three never outweigh two blocks' state.
    const int64_t size = std::min(kMostElements, round_up(elements / 2, kernels::kChunkElements));
    for (int64_t first = 0; first < elements; first += size) {
      if (pieces_.size() == 3) retire_oldest();
      start_upload(shard, first, std::min(size, elements - first));
      if (pieces_.size() > 1) update(pieces_[pieces_.size() - 2]);
    }
  }

  void finish() {
    if (!pieces_.empty()) update(pieces_.back());
    while (!pieces_.empty()) retire_oldest();
  }

 private:
  struct Piece {
    Shard at_home, on_device;
    std::vector<Pending> copies;

    void wait() {
      for (Pending& copy : std::exchange(copies, {})) copy.wait();
    }
  };

  void start_upload(const Shard& shard, int64_t first, int64_t count) {
    Piece& piece = pieces_.emplace_back();
    piece.at_home = shard;
    piece.at_home.first_element += first;
    for (StateBuffer* buffer : with_gradients(piece.at_home)) *buffer = buffer->narrow(first, count);
    piece.on_device = piece.at_home;
    for (StateBuffer* buffer : with_gradients(piece.on_device)) {
      if (!buffer->is_offloaded()) continue;
      const at::Tensor room = at::empty({count}, at::TensorOptions(buffer->type()).device(device_));
      piece.copies.push_back(buffer->upload(room, up_));
      *buffer = StateBuffer(room);
    }
  }

  void update(Piece& piece) {
    piece.wait();
    update_(piece.on_device);
    const std::vector<StateBuffer*> homes = piece.at_home.updated_buffers();
    const std::vector<StateBuffer*> updated = piece.on_device.updated_buffers();
    for (size_t index = 0; index < homes.size(); ++index) {
      if (homes[index]->is_offloaded()) piece.copies.push_back(homes[index]->download(updated[index]->tensor(), down_));
    }
  }

  void retire_oldest() {
    pieces_.front().wait();
    pieces_.pop_front();
  }

  c10::Device device_;
  const std::function<void(const Shard&)>& update_;
  CopyStream up_, down_;
  std::deque<Piece> pieces_;
};

}  // namespace

void update_shards(ParameterStore& store, const std::function<void(const Shard&)>& update) {
  std::optional<PieceStream> stream;
  for (Shard shard : store.shards()) {
    if (!shard.trainable() || shard.elements() == 0) continue;
    if (std::ranges::none_of(with_gradients(shard), &StateBuffer::is_offloaded)) {
      update(shard);
      continue;
    }
    if (!stream) stream.emplace(store.device(), update);
    stream->add(shard);
    ++store.ranks().activity().progress;
  }
  if (stream) stream->finish();
  store.note_update();
}

}  // namespace ckpt
