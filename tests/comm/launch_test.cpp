#include "comm/launch.h"

#include <cstdlib>
#include <map>

#include "support/catch.h"

namespace ckpt {
namespace {

using Variables = std::map<std::string, std::string>;

std::optional<Launch> launch_with(const Variables& variables) {
  clearenv();
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  return launch_from_environment();
}

Variables in_srun(Variables changes) {
  changes.merge(Variables{{"SLURM_STEP_NUM_TASKS", "19"},
                          {"SLURM_PROCID", "17"},
                          {"SLURM_LOCALID", "1"},
                          {"SLURM_NODEID", "2"},
                          {"SLURM_STEP_TASKS_PER_NODE", "8(x2),3"},
                          {"MASTER_ADDR", "first"},
                          {"MASTER_PORT", "29500"}});
  return changes;
}

TEST_CASE("a batch script's own commands, and a step of one task, are no ranks") {
  CHECK_FALSE(launch_with({}));
  CHECK_FALSE(launch_with({{"SLURM_NTASKS", "8"}, {"SLURM_PROCID", "0"}}));
  CHECK_FALSE(launch_with({{"SLURM_STEP_NUM_TASKS", "1"}, {"SLURM_PROCID", "0"}}));
}

TEST_CASE("srun's variables place a rank") {
  const Launch launch = launch_with(in_srun({})).value();
  CHECK(std::vector{launch.rank, launch.size, launch.local_rank, launch.local_size, launch.port} ==
        std::vector{17, 19, 1, 3, 29500});
  CHECK(launch.host == "first");
  CHECK(launch_with(in_srun({{"SLURM_NODEID", "1"}})).value().local_size == 8);
}

TEST_CASE("ranks on one machine meet on loopback") {
  CHECK(launch_with(in_srun({{"SLURM_NODEID", "0"}, {"SLURM_STEP_TASKS_PER_NODE", "19"}})).value().host == "127.0.0.1");
}

TEST_CASE("torchrun inside srun has the last word") {
  CHECK(launch_with(in_srun({{"WORLD_SIZE", "4"}, {"RANK", "3"}})).value().rank == 3);
}

TEST_CASE("a task stands for its machine only if no launcher gives it a place there") {
  const Variables pod{{"WORLD_SIZE", "3"}, {"RANK", "2"}, {"MASTER_ADDR", "first"}, {"MASTER_PORT", "29500"}};
  const Launch machine = launch_with(pod).value();
  CHECK(machine.stands_for_machine);
  const Launch rank = local_rank_of(machine, 5, 8);
  CHECK(std::vector{rank.rank, rank.size, rank.local_rank, rank.local_size} == std::vector{21, 24, 5, 8});

  Variables placed = pod;
  placed["LOCAL_RANK"] = "0";
  CHECK_FALSE(launch_with(placed).value().stands_for_machine);
  CHECK(launch_with(in_srun({{"SLURM_STEP_TASKS_PER_NODE", "1(x19)"}})).value().stands_for_machine);
  CHECK_FALSE(launch_with(in_srun({{"SLURM_STEP_TASKS_PER_NODE", "9(x2),1"}})).value().stands_for_machine);
}

TEST_CASE("a variable that is missing or wrong is named") {
  const std::string name = GENERATE("MASTER_ADDR", "MASTER_PORT", "SLURM_PROCID", "SLURM_STEP_TASKS_PER_NODE");
  CHECK_THROWS_WITH(launch_with(in_srun({{name, ""}})), Catch::Contains(name));
  CHECK_THROWS_WITH(launch_with({{"WORLD_SIZE", "2"}, {"RANK", "2"}}), Catch::Contains("RANK is \"2\""));
}

}  // namespace
}  // namespace ckpt
