#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <thread>

#include "base/stall_exemption.h"
#include "comm/board.h"

namespace ckpt {

/// What a rank's main thread tells its watchdog.
struct Activity {
  std::atomic<int64_t> progress = 0;     ///< Rises whenever anything gets done.
  std::atomic<int64_t> collectives = 0;  ///< Started so far. The rank with the fewest holds the others up.
};

/// Each rank's watchdog posts a pulse on the board. Those of ranks 0 and 1, so that each is watched too, read all
/// pulses and raise the alarm if one stops, or if no rank makes progress and none has a StallExemption.
class Watchdog {
 public:
  /// The callbacks run on the watchdog's threads. `on_beat` may throw LostContact; `on_alarm` must end the process.
  Watchdog(const Board& board, const Launch& launch, const Activity& activity, double stall_seconds,
           std::function<void()> on_beat, std::function<void(const std::exception&)> on_alarm);

 private:
  void watch(const std::stop_token& stop);
  void beat();
  void read_pulses();

  struct Pulse {
    int64_t beats = 0, progress = 0, collectives = 0, exemptions = 0;
    int silent_beats = 0;
  };

  const Board& board_;
  int rank_;
  const Activity& activity_;
  double stall_seconds_;
  std::chrono::duration<double> interval_;
  int patience_;  ///< In beats, which unlike the clock stand still while the whole job is suspended.
  std::function<void()> on_beat_;
  std::function<void(const std::exception&)> on_alarm_;
  int64_t beats_ = 0;
  int idle_beats_ = 0;
  std::vector<Pulse> pulses_;
  std::jthread thread_;
};

}  // namespace ckpt
