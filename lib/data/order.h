#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/dataset.h"
#include "data/mixture.h"

namespace ckpt {

/// The data loader's whole state. A mixture's epoch is merely a count of as many rows as the data set has.
struct DataPosition {
  int64_t epoch = 0;  ///< Finished epochs.
  int64_t index = 0;  ///< Rows taken from the current one.
};

/// The order of rows: a pure function of seed, epoch and index, in constant memory. For one thread at a time.
class RowOrder {
 public:
  RowOrder(const Dataset& dataset, int64_t seed, bool shuffle);
  RowOrder(int64_t rows, int64_t seed, bool shuffle, std::vector<MixtureSource> mixture = {});

  /// The next batch's row numbers, moving `position` past them. An epoch ends in a short batch, after which
  /// `position` is the start of the next. A mixture's batches are all whole, and run across the end of an epoch.
  std::vector<int64_t> take(DataPosition& position, int64_t batch_size) const;

 private:
  std::vector<int64_t> take_mixed(DataPosition& position, int64_t batch_size) const;

  int64_t rows_;
  int64_t seed_;
  bool shuffle_;
  std::vector<MixtureSource> mixture_;
  mutable std::optional<data::MixtureCounter> counter_;  ///< Only saves counting from the start for each batch.
};

}  // namespace ckpt
