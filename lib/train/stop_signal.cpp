#include "train/stop_signal.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>
#include <tuple>

#include "base/process_setup.h"

namespace ckpt {
namespace {

std::atomic<bool> requested;
std::atomic<bool> acknowledges;

/// A step can take minutes, so the answer cannot wait for the loop. The logger is not safe in a signal handler.
void request_stop(int signal) {
  if (requested.exchange(true) || !acknowledges) return;
  const std::string_view message = signal == SIGINT
                                       ? "\nsaving and stopping after this step; Ctrl-C again ends the run unsaved\n"
                                       : "\nsaving and stopping after this step\n";
  std::ignore = write(STDERR_FILENO, message.data(), message.size());
}

}  // namespace

void catch_stop_signals(bool speaks) {
  acknowledges = speaks;
  for (const int signal : stop_signals()) {
    struct sigaction action{};
    action.sa_handler = request_stop;
    action.sa_flags = static_cast<int>(SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0));
    sigaction(signal, &action, nullptr);
  }
}

bool stop_requested() {
  return requested;
}

}  // namespace ckpt
