#include "device/spin_throttle.h"

#include <omp.h>
#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <thread>

namespace ckpt {
namespace {

using namespace std::chrono_literals;

constexpr auto kInterval = 200ms;
constexpr auto kContendedWait = kInterval / 4;
constexpr int kCalmIntervals = 5;  ///< After so many, the throttle ends.

/// How long this process's living threads have been ready to run without a core. Zero if the kernel does not count it.
std::chrono::nanoseconds time_waited_for_cores() {
  int64_t total = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator task("/proc/self/task", error); task != end(task); task.increment(error)) {
    int64_t running = 0;
    int64_t waiting = 0;
    std::ifstream(task->path() / "schedstat") >> running >> waiting;
    total += waiting;
  }
  return std::chrono::nanoseconds(total);
}

/// libgomp has no call that changes how long it spins, but it cuts that to 100 turns while it has more threads than
/// cores. So the throttle is one more OpenMP thread, which sleeps in the calling thread's pool.
void add_spare_thread() {
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) pthread_setname_np(pthread_self(), "spin throttle");
}

/// It ends the calling thread's pool, and no other.
void remove_spare_thread() {
  omp_pause_resource(omp_pause_soft, omp_get_initial_device());
}

void watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any woken;
  std::unique_lock lock(mutex);
  for (int intervals_left = 0; !stop.stop_requested();) {
    const std::chrono::nanoseconds before = time_waited_for_cores();
    woken.wait_for(lock, stop, kInterval, [] { return false; });
    if (time_waited_for_cores() - before > kContendedWait) {
      if (intervals_left == 0) add_spare_thread();
      intervals_left = kCalmIntervals;
    } else if (intervals_left > 0) {
      if (--intervals_left == 0) remove_spare_thread();
    }
  }
}

}  // namespace

void throttle_spinning_under_contention() {
  static const std::jthread watcher(watch);
}

}  // namespace ckpt
