#pragma once

#include <cstdint>
#include <vector>

namespace ckpt {

/// The data loader's whole state.
struct DataPosition {
  int64_t epoch = 0;  ///< Finished epochs.
  int64_t index = 0;  ///< Rows taken from the current one.
};

/// The order of rows: a pure function of seed, epoch and index, in constant memory.
class RowOrder {
 public:
  RowOrder(int64_t rows, int64_t seed, bool shuffle);

  /// The next batch's row numbers, moving `position` past them. An epoch ends in a short batch, after which
  /// `position` is the start of the next.
  std::vector<int64_t> take(DataPosition& position, int64_t batch_size) const;

 private:
  int64_t rows_;
  int64_t seed_;
  bool shuffle_;
};

}  // namespace ckpt
