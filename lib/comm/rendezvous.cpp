#include "comm/rendezvous.h"

#include <numeric>
#include <vector>

#include "base/stopwatch.h"
#include "base/unique_name.h"

// Only the first of these keys can be left from an earlier attempt, and then nobody reads the answer to it.
//
//   arrived/WHO = TICKET        a rank draws a fresh ticket
//   welcome/TICKET = ATTEMPT    the leader answers with a fresh name
//   ATTEMPT/size/WHO = SIZE     the rank confirms
//   ATTEMPT/verdict = ERROR     the leader's last word, which is empty if all are there
//
// WHO is "rank N", and for the first rank of a machine also "machine N". Machines with unequal counts of ranks number
// them differently, and the leader would otherwise never hear from them.

namespace ckpt {
namespace {

std::string name_ranks(const std::vector<int>& ranks) {
  constexpr size_t kMostNamed = 16;
  if (ranks.size() == 1) return concat("rank ", ranks.front(), " has");
  std::string text = "ranks";
  for (size_t index = 0; index < std::min(ranks.size(), kMostNamed); ++index) {
    text += concat(index == 0 ? " " : ", ", ranks[index]);
  }
  return concat(text, ranks.size() > kMostNamed ? concat(" and ", ranks.size() - kMostNamed, " more") : "", " have");
}

std::string machine_of(int rank, const Launch& launch) {
  return concat("machine ", rank / launch.local_size);
}

std::string lead(const KeyValueStore& store, const Launch& launch, double seconds) {
  const int size = launch.size;
  std::string attempt = unique_name();
  const auto fail = [&](const RunError& error) {
    store.set(attempt + "/verdict", error.what());
    // The store may go down with this rank, so the others get a moment to read that.
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    throw error;
  };
  const auto has_confirmed = [&](const std::string& who) {
    const std::optional<std::string> its_size = store.find(concat(attempt, "/size/", who));
    if (its_size && *its_size != std::to_string(size)) {
      fail(RunError("rank 0 counts ", size, " ranks and ", who, " counts ", *its_size,
                    "; start all with one WORLD_SIZE, and give each machine the same number of GPUs or --nproc"));
    }
    if (its_size) return true;
    if (const auto ticket = store.find("arrived/" + who)) store.set("welcome/" + *ticket, attempt);
    return false;
  };
  std::vector<int> missing(size - 1);
  std::iota(missing.begin(), missing.end(), 1);
  const Stopwatch waited;
  for (Backoff backoff; !missing.empty() && waited.seconds() < seconds; backoff.sleep()) {
    std::erase_if(missing, [&](int rank) { return has_confirmed(concat("rank ", rank)); });
    for (const int rank : missing) {
      if (rank % launch.local_size == 0) has_confirmed(machine_of(rank, launch));
    }
  }
  if (!missing.empty()) fail(not_arrived(name_ranks(missing), seconds));
  store.set(attempt + "/verdict", "");
  return attempt;
}

std::string await_leader(const KeyValueStore& store, const std::string& key, double seconds, double grace) {
  const Stopwatch waited;
  for (Backoff backoff; waited.seconds() < seconds + grace; backoff.sleep()) {
    if (std::optional<std::string> value = store.find(key)) return *std::move(value);
  }
  throw not_arrived(name_ranks({0}), seconds);
}

std::string follow(const KeyValueStore& store, const Launch& launch, double seconds) {
  const std::string ticket = unique_name();
  std::vector names{concat("rank ", launch.rank)};
  if (launch.local_rank == 0) names.push_back(machine_of(launch.rank, launch));
  for (const std::string& name : names) store.set("arrived/" + name, ticket);
  std::string attempt = await_leader(store, "welcome/" + ticket, seconds, 0);
  for (const std::string& name : names) store.set(concat(attempt, "/size/", name), std::to_string(launch.size));
  // The leader's own deadline began before it answered, so its verdict comes first.
  const std::string error = await_leader(store, attempt + "/verdict", seconds, /*grace=*/5);
  if (!error.empty()) throw RunError(error);
  return attempt;
}

}  // namespace

std::string rendezvous(const KeyValueStore& store, const Launch& launch, double seconds) {
  return launch.rank == 0 ? lead(store, launch, seconds) : follow(store, launch, seconds);
}

RunError not_arrived(const std::string& ranks, double seconds, const std::string& detail) {
  return RunError(
      ranks, " not arrived within train.stall_seconds (", seconds, ")", detail,
      "; check that every machine has started and has the same MASTER_ADDR and MASTER_PORT, or allow longer");
}

}  // namespace ckpt
