#include "optim/adamw.h"

#include <ATen/ATen.h>

#include <cmath>
#include <deque>
#include "base/arithmetic.h"

namespace ckpt {
namespace {

kernels::AdamWRule make_rule(const OptimizerSettings& settings, int64_t step, double learning_rate) {
  const auto [beta1, beta2] = settings.betas;
  return {
      .decay_factor = static_cast<float>(1 - learning_rate * settings.weight_decay),
      .first_rate = static_cast<float>(1 - beta1),
      .second_beta = static_cast<float>(beta2),
      .second_rate = static_cast<float>(1 - beta2),
      .step_size = static_cast<float>(learning_rate / (1 - std::pow(beta1, step))),
      .second_unbiasing = static_cast<float>(1 / std::sqrt(1 - std::pow(beta2, step))),
      .epsilon = static_cast<float>(settings.eps),
      .max_norm = static_cast<float>(settings.max_grad_norm),
  };
}

/// Keeps three pieces of offloaded state on the device: one arriving, one being updated and one leaving.
class PieceStream {
 public:
  using Update = std::function<void(const ops::FlatState&, BlockId)>;

  PieceStream(c10::Device device, Update update)
      : device_(device),
        update_(std::move(update)),
        up_(device, CopyStream::Direction::kToDevice),
        down_(device, CopyStream::Direction::kToHost) {}

  void add(const Shard& shard) {
    constexpr int64_t kMostElements = int64_t{8} << 20;
    const int64_t elements = shard.state.values.size(0);
    // At least two pieces, so that the three never outweigh two blocks' state.
    const int64_t size = std::min(kMostElements, round_up(elements / 2, kernels::kChunkElements));
    for (int64_t first = 0; first < elements; first += size) {
      if (pieces_.size() == 3) retire_oldest();
      upload(shard, first, std::min(size, elements - first));
      if (pieces_.size() > 1) update(pieces_[pieces_.size() - 2]);
    }
  }

  void finish() {
    if (!pieces_.empty()) update(pieces_.back());
    while (!pieces_.empty()) retire_oldest();
  }

 private:
  struct Piece {
    const Shard* shard = nullptr;
    ops::FlatState at_home, on_device;
    Pending last_copy;  ///< A stream keeps its order, so the last copy stands for all.
  };

  void upload(const Shard& shard, int64_t first, int64_t count) {
    Piece& piece = pieces_.emplace_back();
    piece.shard = &shard;
    piece.at_home = shard.state;
    piece.at_home.first_element += first;
    for (const ops::FlatBuffer buffer : ops::kFlatBuffers) {
      if ((shard.state.*buffer).defined()) piece.at_home.*buffer = (shard.state.*buffer).narrow(0, first, count);
    }
    piece.on_device = piece.at_home;
    for (const ops::FlatBuffer buffer : shard.on_host) {
      piece.on_device.*buffer = at::empty_like(piece.at_home.*buffer, device_);
      piece.last_copy = up_.copy(piece.on_device.*buffer, piece.at_home.*buffer);
    }
  }

  void update(Piece& piece) {
    piece.last_copy.wait();
    update_(piece.on_device, piece.shard->block);
    for (const ops::FlatBuffer buffer : piece.shard->on_host) {
      if (buffer != &ops::FlatState::gradients)
        piece.last_copy = down_.copy(piece.at_home.*buffer, piece.on_device.*buffer);
    }
  }

  void retire_oldest() {
    pieces_.front().last_copy.wait();
    pieces_.pop_front();
  }

  c10::Device device_;
  Update update_;
  CopyStream up_, down_;
  std::deque<Piece> pieces_;
};

}  // namespace

void adamw_step(ParameterStore& store, const at::Tensor& norm, const Settings& settings, int64_t step,
                double learning_rate) {
  const kernels::AdamWRule rule = make_rule(settings.optimizer, step, learning_rate);
  const RandomKey rounding = RandomKey::root(settings.train.seed, RandomPurpose::kMomentRounding).child(step);
  const auto update = [&](const ops::FlatState& state, BlockId block) {
    ops::adamw_update(state, rule, norm, rounding.child(block));
  };
  std::optional<PieceStream> stream;
  for (const Shard& shard : store.shards()) {
    if (!shard.state.gradients.defined() || shard.state.gradients.numel() == 0) continue;
    if (shard.on_host.empty()) {
      update(shard.state, shard.block);
      continue;
    }
    if (!stream) stream.emplace(store.device(), update);
    stream->add(shard);
  }
  if (stream) stream->finish();
  store.note_update();
}

}  // namespace ckpt
