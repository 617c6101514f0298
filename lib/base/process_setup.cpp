#include "base/process_setup.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

namespace ckpt {

void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // `open` gives the lowest free number, which is this one. The mode is the opposite of the stream's use.
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void ignore_write_signals() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
}

std::vector<int> stop_signals() {
  std::vector signals{SIGTERM, SIGINT, SIGUSR1};
  struct sigaction on_hangup{};
  sigaction(SIGHUP, nullptr, &on_hangup);
  if (on_hangup.sa_handler != SIG_IGN) signals.push_back(SIGHUP);
  return signals;
}

}  // namespace ckpt
