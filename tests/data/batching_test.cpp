#include <algorithm>
#include <map>
#include <numeric>

#include "data/data_folder.h"
#include "data/order.h"
#include "data/packing.h"
#include "support/catch.h"

namespace ckpt::testing {
namespace {

using Rows = std::vector<int64_t>;

Rows epoch_order(int64_t rows, int64_t seed, int64_t epoch, bool shuffle = true) {
  DataPosition position{epoch, 0};
  return RowOrder(rows, seed, shuffle).take(position, rows);
}

TEST_CASE("an epoch holds every row once") {
  for (const int64_t size : {1, 2, 3, 23, 255, 256, 257, 1025}) {
    Rows in_order(static_cast<size_t>(size));
    std::iota(in_order.begin(), in_order.end(), 0);
    Rows shuffled = epoch_order(size, 7, 3);
    std::ranges::sort(shuffled);
    CHECK(shuffled == in_order);
    CHECK(epoch_order(size, 7, 3, /*shuffle=*/false) == in_order);
  }
}

TEST_CASE("the order depends on seed and epoch, and not on batch size or where it was taken up") {
  CHECK(epoch_order(23, 1, 0) != epoch_order(23, 2, 0));
  CHECK(epoch_order(23, 1, 0) != epoch_order(23, 1, 1));
  DataPosition position;
  for (const int64_t epoch : {0, 1}) {
    Rows taken;
    for (const int64_t expected_size : {10, 10, 3}) {
      const Rows batch = RowOrder(23, 1, true).take(position, 10);
      CHECK(std::ssize(batch) == expected_size);
      taken.insert(taken.end(), batch.begin(), batch.end());
    }
    CHECK(taken == epoch_order(23, 1, epoch));
    CHECK(position.epoch == epoch + 1);
    CHECK(position.index == 0);
  }
}

TEST_CASE("a position beyond the data starts the next epoch") {
  DataPosition position{0, 30};
  CHECK(RowOrder(5, 1, true).take(position, 5) == epoch_order(5, 1, 1));
}

TEST_CASE("all orders of four rows are about equally likely") {
  constexpr int kExpected = 200;
  std::map<Rows, int> counts;
  for (int epoch = 0; epoch < 24 * kExpected; ++epoch) ++counts[epoch_order(4, 0, epoch)];
  REQUIRE(counts.size() == 24);
  double chi_square = 0;
  for (const auto& [order, count] : counts) chi_square += (count - kExpected) * (count - kExpected) / double{kExpected};
  CHECK(chi_square < 49.7);  // The 99.9th percentile at 23 degrees of freedom.
}

TEST_CASE("a trillion rows are shuffled without being listed") {
  constexpr int64_t kRows = 1'000'000'000'000;
  DataPosition position{0, kRows - 100};
  const auto [least, most] = std::ranges::minmax(RowOrder(kRows, 0, true).take(position, 100));
  CHECK((least >= 0 && least < kRows / 10));
  CHECK((most < kRows && most > kRows / 10 * 9));
}

TEST_CASE_METHOD(DataFolder, "a decoder-only position predicts the next label of its own row") {
  const Dataset dataset = load(R"({"input_ids": [10, 11, 12]}
                                  {"input_ids": [20, 21, 22, 23], "labels": [20, -100, 32, 33]})");
  const PackedBatch batch = pack(dataset, Rows{1, 0}, model);
  CHECK(batch.encoder.ids.empty());
  CHECK(batch.encoder.offsets.empty());
  CHECK(batch.decoder.ids == Ids{20, 21, 22, 23, 10, 11, 12});
  CHECK(batch.decoder.offsets == Ids{0, 4, 7});
  CHECK(batch.label_positions == Ids{1, 2, 4, 5});
  CHECK(batch.label_ids == Ids{32, 33, 11, 12});
}

TEST_CASE_METHOD(DataFolder, "an encoder-decoder's decoder reads the labels shifted right, with pad for ignored ones") {
  model.encoder_decoder = true;
  model.decoder_start_id = 8;
  model.pad_id = 9;
  const Dataset dataset = load(R"({"input_ids": [10, 11], "labels": [20, -100, 22]}
                                  {"input_ids": [30], "labels": [40]})");
  const PackedBatch batch = pack(dataset, Rows{0, 1}, model);
  CHECK(batch.encoder.ids == Ids{10, 11, 30});
  CHECK(batch.encoder.offsets == Ids{0, 2, 3});
  CHECK(batch.decoder.ids == Ids{8, 20, 9, 8});
  CHECK(batch.decoder.offsets == Ids{0, 3, 4});
  CHECK(batch.label_positions == Ids{0, 2, 3});
  CHECK(batch.label_ids == Ids{20, 22, 40});
  CHECK(batch.tokens() == 7);
}

}  // namespace
}  // namespace ckpt::testing
