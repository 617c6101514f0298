#include "train/stop_signal.h"

#include <atomic>
#include <csignal>

namespace ckpt {
namespace {

std::atomic<bool> requested;

}  // namespace

void catch_stop_signals() {
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) { requested = true; };
    action.sa_flags = static_cast<int>(SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0));
    sigaction(signal, &action, nullptr);
  }
}

bool stop_requested() {
  return requested;
}

}  // namespace ckpt
