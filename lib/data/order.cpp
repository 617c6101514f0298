#include "data/order.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/random.h"

namespace ckpt {
namespace {

constexpr uint32_t kRounds = 8;
/// A Feistel network on very few bits is visibly biased.
constexpr int kMinHalfBits = 4;

/// Where a keyed permutation of [0, size) sends `index`. A Feistel network permutes the next power of four, and is
/// applied again until the value is back in range (cycle walking), which keeps it one-to-one.
int64_t permute(RandomKey key, int64_t index, int64_t size) {
  const auto limit = static_cast<uint64_t>(size);
  const int half_bits = std::max(kMinHalfBits, (static_cast<int>(std::bit_width(limit - 1)) + 1) / 2);
  const auto mask = static_cast<uint32_t>((uint64_t{1} << half_bits) - 1);
  auto value = static_cast<uint64_t>(index);
  do {
    auto high = static_cast<uint32_t>(value >> half_bits);
    uint32_t low = static_cast<uint32_t>(value) & mask;
    for (uint32_t round = 0; round < kRounds; ++round) {
      high = std::exchange(low, high ^ (key.bits(RandomWords{low, round, 0, 0}).x & mask));
    }
    value = uint64_t{high} << half_bits | low;
  } while (value >= limit);
  return static_cast<int64_t>(value);
}

}  // namespace

RowOrder::RowOrder(const Dataset& dataset, int64_t seed, bool shuffle)
    : RowOrder(dataset.size(), seed, shuffle, dataset.mixture()) {}

RowOrder::RowOrder(int64_t rows, int64_t seed, bool shuffle, std::vector<MixtureSource> mixture)
    : rows_(rows), seed_(seed), shuffle_(shuffle), mixture_(std::move(mixture)) {}

std::vector<int64_t> RowOrder::take(DataPosition& position, int64_t batch_size) const {
  if (!mixture_.empty()) return take_mixed(position, batch_size);
  // A run resumed on a smaller data set can start beyond its end.
  if (position.index >= rows_) position = {position.epoch + 1, 0};
  const RandomKey key = RandomKey::root(static_cast<uint64_t>(seed_), RandomPurpose::kDataOrder)
                            .child(static_cast<uint64_t>(position.epoch));
  std::vector<int64_t> batch;
  for (; std::ssize(batch) < batch_size && position.index < rows_; ++position.index) {
    batch.push_back(shuffle_ ? permute(key, position.index, rows_) : position.index);
  }
  if (position.index == rows_) position = {position.epoch + 1, 0};
  return batch;
}

/// Each source goes round its own rows, in a new order on each pass.
std::vector<int64_t> RowOrder::take_mixed(DataPosition& position, int64_t batch_size) const {
  const int64_t taken = position.epoch * rows_ + position.index;
  if (!counter_ || !counter_->can_reach(taken, batch_size)) counter_.emplace(mixture_, batch_size);
  const std::vector<int64_t> before = counter_->advance_to(taken);
  const std::vector<int64_t> after = counter_->advance_to(taken + batch_size);
  const RandomKey root = RandomKey::root(static_cast<uint64_t>(seed_), RandomPurpose::kDataOrder);
  std::vector<int64_t> batch;
  for (size_t source = 0; source < mixture_.size(); ++source) {
    const int64_t size = mixture_[source].rows;
    for (int64_t draw = before[source]; draw < after[source]; ++draw) {
      const RandomKey key = root.child(source).child(static_cast<uint64_t>(draw / size));
      batch.push_back(mixture_[source].first_row + (shuffle_ ? permute(key, draw % size, size) : draw % size));
    }
  }
  position = {(taken + batch_size) / rows_, (taken + batch_size) % rows_};
  return batch;
}

}  // namespace ckpt
