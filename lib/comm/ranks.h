#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <memory>

#include "comm/channel.h"
#include "comm/watchdog.h"

namespace ckpt {

class Collectives;

/// The name by which NCCL tells machines apart.
std::string machine_name();

/// This process as one rank of a job.
class Ranks {
 public:
  /// Runs one rank's whole life. Only the leader logs, and of the ranks that fail only the first says why. With
  /// other ranks a failure ends the process at once, since a clean-up could wait for them forever.
  static ExitCode run(const Launch& launch, const std::function<ExitCode(Ranks&)>& work);

  /// Meets the others, and starts the watchdog.
  explicit Ranks(Launch launch);
  ~Ranks();

  const Launch& launch() const { return launch_; }
  int size() const { return launch_.size; }
  bool leads() const { return launch_.rank == 0; }

  /// For the main thread, and for the thread that writes checkpoints.
  Channel& channel() { return channel_; }
  Channel& writer_channel() { return writer_channel_; }

  /// Gives the watchdog another time than the launch's, which cannot know of a config that comes from a pipe.
  void watch(double stall_seconds);

  /// This rank's part of its machine's cores. The first call is made by all ranks together.
  int cores();

  Activity& activity() { return activity_; }

  /// Takes this rank's device and joins the others there. InputError if two ranks would share a GPU. A second
  /// call changes nothing.
  c10::Device connect(bool on_gpu, int threads);
  Collectives& collectives() { return *collectives_; }

 private:
  /// 1 unless the ranks fill equal machines one after the other. All ranks call it together.
  int count_machines();
  int choose_gpu();
  void leave();
  [[noreturn]] void fail(const std::exception& error) const;
  void follow_failure() const;

  Launch launch_;
  std::unique_ptr<Board> board_;  ///< Null for a rank that is alone.
  Channel channel_, writer_channel_;
  std::optional<int> cores_;
  Activity activity_;
  std::unique_ptr<Watchdog> watchdog_;
  std::unique_ptr<Collectives> collectives_;
};

}  // namespace ckpt
