#pragma once

#include <optional>
#include <string>

namespace ckpt {

/// This process's place among the ranks of a job, and where it meets the others.
struct Launch {
  int rank = 0;
  int size = 1;
  int local_rank = 0;  ///< On this machine, as is the next.
  int local_size = 1;

  std::string store_file = {};  ///< Under our own supervisor. Otherwise the ranks meet at `host` and `port`.
  std::string host = {};
  int port = 0;
  bool store_is_served = false;  ///< By the launcher; otherwise rank 0 serves it.
  double stall_seconds = 600;    ///< As train.stall_seconds.

  bool under_torchrun = false;
  bool stands_for_machine = false;  ///< The launcher starts one task on each machine, and leaves its GPUs to that task.

  bool on_one_machine() const { return local_size == size; }
};

/// One of the `count` ranks into which a task that stands for its machine divides itself.
Launch local_rank_of(const Launch& machine, int local_rank, int count);

/// What torchrun's or srun's variables say; empty if neither started this process. InputError if they are incomplete.
std::optional<Launch> launch_from_environment();

}  // namespace ckpt
