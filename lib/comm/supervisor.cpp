#include "comm/supervisor.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>
#include <system_error>
#include <utility>

#include "base/durable_file.h"
#include "base/log.h"
#include "base/process_setup.h"

namespace ckpt {
namespace {

class Supervisor {
 public:
  /// Signals are blocked and then waited for, so that none can fall between two checks.
  Supervisor() {
    sigemptyset(&awaited_);
    sigaddset(&awaited_, SIGCHLD);
    for (const int signal : stop_signals()) sigaddset(&awaited_, signal);
    std::signal(SIGCHLD, SIG_DFL);  // A parent may have ignored it, and then no child could be waited for.
    sigprocmask(SIG_BLOCK, &awaited_, &usual_mask_);
  }

  ~Supervisor() {
    for (const auto& [process, rank] : running_) kill(process, SIGKILL);
    for (const auto& [process, rank] : running_) waitpid(process, nullptr, 0);
    sigprocmask(SIG_SETMASK, &usual_mask_, nullptr);
  }

  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  void start(const Launch& launch, const std::function<ExitCode(const Launch&)>& rank_main) {
    const pid_t supervisor = getpid();
    const pid_t process = fork();
    if (process < 0) throw std::system_error(errno, std::generic_category(), "cannot start a rank");
    if (process > 0) {
      running_[process] = launch.rank;
      return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor) _exit(static_cast<int>(ExitCode::kFailed));
    sigprocmask(SIG_SETMASK, &usual_mask_, nullptr);
    // Nothing may unwind into the supervisor's frames.
    [&]() noexcept { _exit(static_cast<int>(rank_main(launch))); }();
  }

  ExitCode wait() {
    ExitCode outcome = ExitCode::kDone;
    while (!running_.empty()) {
      int status = 0;
      const pid_t process = waitpid(-1, &status, WNOHANG);
      if (process <= 0) {
        await_signal();
        continue;
      }
      const auto ended = running_.extract(process);
      if (ended.empty()) continue;
      if (WIFSIGNALED(status)) return report_death(ended.mapped(), WTERMSIG(status));
      outcome = static_cast<ExitCode>(WEXITSTATUS(status));
      // A rank that fails has said why.
      if (outcome != ExitCode::kDone && outcome != ExitCode::kInterrupted) break;
    }
    return outcome;
  }

 private:
  void await_signal() {
    const int signal = sigwaitinfo(&awaited_, nullptr);
    if (signal < 0 || signal == SIGCHLD) return;
    if (signal == SIGINT && std::exchange(interrupted_, true)) {
      std::signal(SIGINT, SIG_DFL);
      sigprocmask(SIG_SETMASK, &usual_mask_, nullptr);
      raise(SIGINT);
    }
    stopping_ = true;
    // Not SIGINT: a terminal has sent the ranks one already, and a second would stop them unsaved.
    for (const auto& [process, rank] : running_) kill(process, SIGTERM);
  }

  ExitCode report_death(int rank, int signal) {
    // Ranks catch these signals only once they have work to save. One that came to the whole group may still be pending
    // here, and is taken so that it does not end this process when it is unblocked.
    if (sigismember(&awaited_, signal) == 1) {
      const timespec at_once{};
      for (int pending = 0; (pending = sigtimedwait(&awaited_, nullptr, &at_once)) > 0;)
        stopping_ |= pending != SIGCHLD;
      if (stopping_) return ExitCode::kInterrupted;
    }
    log::write(log::Level::kError,
               concat("rank ", rank, " was ended by SIG", sigabbrev_np(signal),
                      signal == SIGKILL ? ", which is also what the system sends when host memory runs out" : "",
                      "; run the same command to go on from the last checkpoint"));
    return ExitCode::kFailed;
  }

  sigset_t awaited_{};
  sigset_t usual_mask_{};
  std::map<pid_t, int> running_;  ///< To ranks.
  bool stopping_ = false;
  bool interrupted_ = false;
};

}  // namespace

ExitCode supervise(int ranks, const std::function<ExitCode(const Launch&)>& rank_main, Launch machine) {
  // On one machine the ranks meet in a file with no name, which no other user can open and no crash can leave behind.
  const Descriptor store(memfd_create("ckpt-train-store", MFD_CLOEXEC));
  if (store.number() < 0) throw std::system_error(errno, std::generic_category(), "cannot make the ranks' store");
  if (machine.size == 1) machine.store_file = concat("/proc/self/fd/", store.number());
  Supervisor supervisor;
  for (int rank = 0; rank < ranks; ++rank) supervisor.start(local_rank_of(machine, rank, ranks), rank_main);
  return supervisor.wait();
}

}  // namespace ckpt
