#include "comm/launch.h"

#include <charconv>
#include <cstdlib>
#include <sstream>

#include "base/error.h"

namespace ckpt {
namespace {

constexpr int kMostRanks = 1 << 20;
constexpr int kLastPort = 65535;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// `fallback` stands in for a variable that is not set.
int number(const char* name, int least, int most, std::optional<int> fallback = std::nullopt) {
  const std::string text = variable(name);
  if (text.empty() && fallback) return *fallback;
  int value = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc() || end != text.data() + text.size() || value < least || value > most) {
    throw InputError("the environment names several ranks, but ", name, " is \"", text, "\"; set it to a number from ",
                     least, " to ", most);
  }
  return value;
}

/// SLURM writes the tasks of its nodes as a list such as "8(x3),2".
int tasks_on_this_node() {
  int node = number("SLURM_NODEID", 0, kMostRanks, 0);
  std::istringstream list(variable("SLURM_STEP_TASKS_PER_NODE"));
  for (std::string entry; std::getline(list, entry, ',');) {
    const size_t repeats = entry.find('x');
    node -= repeats == std::string::npos ? 1 : std::stoi(entry.substr(repeats + 1));
    if (node < 0) return std::stoi(entry);
  }
  throw InputError("SLURM_STEP_TASKS_PER_NODE does not list this node; start the ranks with srun");
}

}  // namespace

Launch local_rank_of(const Launch& machine, int local_rank, int count) {
  Launch launch = machine;
  launch.rank = machine.rank * count + local_rank;
  launch.size = machine.size * count;
  launch.local_rank = local_rank;
  launch.local_size = count;
  launch.stands_for_machine = false;
  return launch;
}

std::optional<Launch> launch_from_environment() {
  Launch launch;
  if (!variable("WORLD_SIZE").empty() && !variable("RANK").empty()) {
    launch.size = number("WORLD_SIZE", 1, kMostRanks);
    launch.rank = number("RANK", 0, launch.size - 1);
    launch.local_rank = number("LOCAL_RANK", 0, launch.size - 1, 0);
    launch.local_size = number("LOCAL_WORLD_SIZE", 1, launch.size, launch.local_rank + 1);
    launch.stands_for_machine = variable("LOCAL_RANK").empty() && launch.local_size == 1;
    launch.under_torchrun = !variable("TORCHELASTIC_RUN_ID").empty();
    launch.store_is_served = variable("TORCHELASTIC_USE_AGENT_STORE") == "True";
  } else if (number("SLURM_STEP_NUM_TASKS", 1, kMostRanks, 1) > 1) {
    // Unlike SLURM_NTASKS, this is set only inside srun, so a batch script's own commands are not taken for ranks.
    launch.size = number("SLURM_STEP_NUM_TASKS", 1, kMostRanks);
    launch.rank = number("SLURM_PROCID", 0, launch.size - 1);
    launch.local_rank = number("SLURM_LOCALID", 0, launch.size - 1);
    launch.local_size = tasks_on_this_node();
    launch.stands_for_machine = variable("SLURM_STEP_TASKS_PER_NODE") == concat("1(x", launch.size, ')');
  } else {
    return std::nullopt;
  }
  if (launch.size == 1) return launch;

  launch.host = variable("MASTER_ADDR");
  if (launch.on_one_machine() && !launch.store_is_served) launch.host = "127.0.0.1";
  if (launch.host.empty()) {
    throw InputError("the environment names several machines, but MASTER_ADDR is not set; set it to rank 0's");
  }
  launch.port = number("MASTER_PORT", 1, kLastPort);
  return launch;
}

}  // namespace ckpt
