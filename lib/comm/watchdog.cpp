#include "comm/watchdog.h"

#include <algorithm>
#include <condition_variable>
#include <future>

namespace ckpt {
namespace {

constexpr int kWatchingRanks = 2;
constexpr double kFewestBeats = 20;
constexpr double kLongestIntervalSeconds = 1;

/// The alarm comes this early, so that the job has ended when the time is up.
constexpr double kShareOfStall = 0.8;

RunError stalled(const std::string& cause, double stall_seconds) {
  return RunError(cause, " within train.stall_seconds (", stall_seconds,
                  "); run the same command to go on from the last checkpoint");
}

}  // namespace

Watchdog::Watchdog(const Board& board, const Launch& launch, const Activity& activity, double stall_seconds,
                   std::function<void()> on_beat, std::function<void(const std::exception&)> on_alarm)
    : board_(board),
      rank_(launch.rank),
      activity_(activity),
      stall_seconds_(stall_seconds),
      interval_(std::min(stall_seconds / kFewestBeats, kLongestIntervalSeconds)),
      patience_(static_cast<int>(kShareOfStall * stall_seconds / interval_.count())),
      on_beat_(std::move(on_beat)),
      on_alarm_(std::move(on_alarm)),
      pulses_(launch.size),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void Watchdog::watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any woken;
  std::unique_lock lock(mutex);
  while (!stop.stop_requested()) {
    // A frozen rank may be the one that serves the store or holds its lock, so the beat itself can hang.
    std::future<void> done = std::async(std::launch::async, [this] { beat(); });
    try {
      for (int waited = 0; done.wait_for(interval_) != std::future_status::ready;) {
        if (++waited > patience_) throw stalled("the rank that holds the store has not answered", stall_seconds_);
      }
      done.get();
    } catch (const std::exception& error) {
      on_alarm_(error);
    }
    woken.wait_for(lock, stop, interval_, [] { return false; });
  }
}

void Watchdog::beat() {
  board_.set(concat("pulse/", rank_), concat(++beats_, ' ', activity_.progress + StallExemption::ended, ' ',
                                             activity_.collectives, ' ', StallExemption::alive));
  on_beat_();
  if (rank_ < kWatchingRanks) read_pulses();
}

void Watchdog::read_pulses() {
  ++idle_beats_;
  for (size_t rank = 0; rank < pulses_.size(); ++rank) {
    Pulse now;
    std::istringstream(board_.find(concat("pulse/", rank)).value_or("")) >> now.beats >> now.progress >>
        now.collectives >> now.exemptions;
    if (now.beats == pulses_[rank].beats) now.silent_beats = pulses_[rank].silent_beats + 1;
    if (now.silent_beats > patience_) throw stalled(concat("rank ", rank, " has not responded"), stall_seconds_);
    // A silent rank is the better explanation, so it gets the time to be named.
    const bool suspect = now.silent_beats > patience_ / 2;
    if (now.progress != pulses_[rank].progress || now.exemptions > 0 || suspect) idle_beats_ = 0;
    pulses_[rank] = now;
  }
  if (idle_beats_ <= patience_) return;
  const auto [behind, ahead] = std::ranges::minmax_element(pulses_, {}, &Pulse::collectives);
  throw stalled(behind->collectives == ahead->collectives
                    ? "the ranks' connection or a device hangs: no rank has made progress"
                    : concat("the others wait for rank ", behind - pulses_.begin(), ", which has made no progress"),
                stall_seconds_);
}

}  // namespace ckpt
