#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <set>

#include "comm/board.h"
#include "comm/channel.h"
#include "comm/rendezvous.h"
#include "support/catch.h"

namespace ckpt {
namespace {

using Catch::Contains;

class MemoryStore final : public KeyValueStore {
 public:
  static constexpr size_t kMostBytes = size_t{8} << 20;  ///< As in TCPStore.

  void set(const std::string& key, const std::string& value) const override {
    if (value.size() > kMostBytes) throw RunError("the value is too large");
    const std::scoped_lock lock(mutex_);
    ++transfers;
    values_[key] = value;
  }

  std::optional<std::string> find(const std::string& key) const override {
    const std::scoped_lock lock(mutex_);
    const auto found = values_.find(key);
    if (found == values_.end()) return std::nullopt;
    ++transfers;
    return found->second;
  }

  bool job_has_failed() const override { return false; }

  mutable std::atomic<int> transfers = 0;  ///< Values written or read.

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::string> values_;
};

/// What each of those ranks returns or throws, each on a thread of its own.
std::vector<std::string> outcomes(const std::vector<int>& ranks, const std::function<std::string(int)>& work) {
  std::vector<std::future<std::string>> running;
  running.reserve(ranks.size());
  for (const int rank : ranks) running.push_back(std::async(std::launch::async, work, rank));
  std::vector<std::string> results;
  for (std::future<std::string>& each : running) {
    try {
      results.push_back(each.get());
    } catch (const Error& error) {
      results.emplace_back(error.what());
    }
  }
  return results;
}

TEST_CASE("an all-gather carries any bytes, in transfers that are linear in the ranks") {
  constexpr int kSize = 32;
  std::vector<int> ranks;
  std::vector<std::string> messages;
  for (int rank = 0; rank < kSize; ++rank) {
    ranks.push_back(rank);
    messages.push_back(rank % 3 == 0 ? "" : concat(rank, ": \n", '\0', rank));
  }
  const MemoryStore store;
  const auto agrees = [&](int rank) -> std::string {
    return Channel(&store, "test", rank, kSize).all_gather(messages[rank]) == messages ? "yes" : "no";
  };
  CHECK(outcomes(ranks, agrees) == std::vector<std::string>(kSize, "yes"));
  CHECK(store.transfers < 3 * kSize);
}

TEST_CASE("messages may be larger than a value of the store") {
  const std::vector messages{std::string(MemoryStore::kMostBytes + 1, 'a'), std::string(MemoryStore::kMostBytes, 'b')};
  const MemoryStore store;
  const auto agrees = [&](int rank) -> std::string {
    return Channel(&store, "test", rank, 2).all_gather(messages[rank]) == messages ? "yes" : "no";
  };
  CHECK(outcomes({0, 1}, agrees) == std::vector<std::string>(2, "yes"));
}

TEST_CASE("each attempt on one store gets a name of its own, whoever comes first") {
  const MemoryStore store;
  std::set<std::string> names;
  for (const int late : {0, 1, 2}) {
    const std::vector<std::string> seen = outcomes({0, 1, 2}, [&](int rank) {
      if (rank == late) std::this_thread::sleep_for(std::chrono::milliseconds(20));
      return rendezvous(store, {rank, 3}, 600);
    });
    CHECK(seen == std::vector(3, seen.front()));
    names.insert(seen.front());
  }
  CHECK(names.size() == 3);
}

TEST_CASE("ranks that came to an earlier attempt and not to this one are named") {
  const MemoryStore store;
  outcomes({0, 1, 2, 3}, [&](int rank) { return rendezvous(store, {rank, 4}, 600); });
  const auto meet = [&](int rank) { return rendezvous(store, {rank, 4}, 1); };
  for (const std::string& seen : outcomes({0, 2}, meet)) CHECK_THAT(seen, Contains("ranks 1, 3 have not arrived"));
  for (const std::string& seen : outcomes({1, 2, 3}, meet)) CHECK_THAT(seen, Contains("rank 0 has not arrived"));
}

TEST_CASE("ranks that disagree on their number are told so") {
  const MemoryStore store;
  for (const std::string& seen : outcomes({0, 1}, [&](int rank) { return rendezvous(store, {rank, 2 + rank}, 600); })) {
    CHECK_THAT(seen, Contains("rank 0 counts 2 ranks and ") && Contains(" 1 counts 3"));
  }
}

TEST_CASE("machines with unequal numbers of GPUs are told so") {
  const std::vector<int> gpus = GENERATE(std::vector{2, 4}, std::vector{4, 2});
  const MemoryStore store;
  const auto meet = [&](int machine) { return rendezvous(store, local_rank_of({machine, 2}, 0, gpus[machine]), 600); };
  for (const std::string& seen : outcomes({0, 1}, meet)) CHECK_THAT(seen, Contains("the same number of GPUs"));
}

TEST_CASE("an error of NCCL keeps its cause, and hidden GPUs get their remedy") {
  const std::runtime_error error(
      "NCCL error in: file.cpp:1, unhandled cuda error\nLast error:\nCuda failure 'invalid device ordinal'\n"
      "Exception raised from create\nframe #0");
  CHECK_THAT(LostContact(error).what(), Contains("'invalid device ordinal'") && Contains("--gpu-bind=none") &&
                                            !Contains("frame") && !Contains("\n"));
}

}  // namespace
}  // namespace ckpt
