#include <algorithm>
#include <cmath>
#include <set>

#include "data/data_folder.h"
#include "data/order.h"
#include "support/catch.h"

namespace ckpt::testing {
namespace {

using Rows = std::vector<int64_t>;

constexpr int64_t kBatch = 5;
constexpr int64_t kRows = 31;
/// One source fades out, one stays and one fades in.
const std::vector<MixtureSource> kSources{{0, 7, {3, 0, 20}}, {7, 11, {1, 1, 0}}, {18, 13, {0, 2, 30}}};

RowOrder mixed_order(int64_t seed = 1, bool shuffle = true) {
  return {kRows, seed, shuffle, kSources};
}

TEST_CASE("each source keeps to its share as the weights ramp, and gives each row once in a pass") {
  const RowOrder order = mixed_order();
  DataPosition position;
  std::array<Rows, 3> drawn;
  std::array<double, 3> due{};
  for (int step = 0; step < 200; ++step) {
    const std::array weights{3 * std::max(0.0, 1 - step / 20.0), 1.0, 2 * std::min(1.0, step / 30.0)};
    const Rows batch = order.take(position, kBatch);
    REQUIRE(batch.size() == kBatch);
    for (const int64_t row : batch) drawn.at(row < 7 ? 0 : row < 18 ? 1 : 2).push_back(row);
    if (step >= 20) CHECK(std::ranges::min(batch) >= 7);
    for (size_t source = 0; source < 3; ++source) {
      due[source] += kBatch * weights[source] / (weights[0] + weights[1] + weights[2]);
      CHECK(std::abs(static_cast<double>(drawn[source].size()) - due[source]) < 1.5);
    }
  }
  CHECK(position.epoch * kRows + position.index == 200 * kBatch);
  for (size_t source = 0; source < 3; ++source) {
    const int64_t size = kSources[source].rows;
    const auto pass = drawn[source].begin();
    CHECK(std::ssize(std::set(pass, pass + size)) == size);
    CHECK(std::is_permutation(pass, pass + size, pass + size));
    CHECK_FALSE(std::equal(pass, pass + size, pass + size));
  }
}

TEST_CASE("a mixture goes on from any position as if it had never stopped") {
  const RowOrder running = mixed_order();
  DataPosition position;
  for (int step = 0; step < 100; ++step) {
    DataPosition saved = position;
    CHECK(mixed_order().take(saved, kBatch) == running.take(position, kBatch));
  }
  const auto first_batch = [](const RowOrder& order) {
    DataPosition start;
    return order.take(start, kBatch);
  };
  CHECK(first_batch(running) == first_batch(mixed_order()));
  CHECK(first_batch(running) != first_batch(mixed_order(2)));
  CHECK(first_batch(mixed_order(1, /*shuffle=*/false)) == Rows{0, 1, 2, 3, 7});
}

TEST_CASE("a mixture is taken up after a trillion steps without replaying them") {
  DataPosition position{1'000'000'000'000, 0};
  CHECK(std::ranges::count_if(mixed_order().take(position, 30), [](int64_t row) { return row >= 18; }) == 20);
}

TEST_CASE_METHOD(DataFolder, "weighted sources load as a mixture, whose batches can repeat a long row") {
  folder.write("b1.txt", "b\n");
  folder.write("b2.txt", "c\nd\n");
  const DataSource first{folder.write("a.txt", "long\nx\nx\n")};
  const DataSource second{folder.path() / "b*.txt", SourceWeight{2, 2, 0}};
  const Dataset dataset = load_sources({first, second});
  REQUIRE(dataset.mixture().size() == 2);
  CHECK(inputs(dataset, 4) == Ids{'c', kEnd});
  CHECK(dataset.origin(4) == folder.path() / "b2.txt:1");
  DataPosition position;
  CHECK(RowOrder(dataset, 0, /*shuffle=*/false).take(position, 6) == Rows{0, 1, 3, 4, 5, 3});
  CHECK(dataset.greatest_sizes(1).decoder == Rows{5});
  CHECK(dataset.greatest_sizes(4).decoder == Rows{5, 5, 2, 2});
  CHECK(dataset.greatest_sizes(5).decoder == Rows{5, 5, 5, 2, 2});

  const Dataset joined = load_sources({first, {second.path}});
  CHECK(joined.mixture().empty());
  CHECK(joined.fingerprint() != dataset.fingerprint());
  CHECK(load_sources({first, second}, 4).size() == 4);
  CHECK_THROWS_WITH(load_sources({{folder.write("empty.txt", "")}, second}), ContainsSubstring("empty.txt"));
}

}  // namespace
}  // namespace ckpt::testing
