#include "launching.h"

#include <unistd.h>

#include <system_error>

#include "base/host_resources.h"
#include "base/log.h"
#include "comm/supervisor.h"
#include "device/gpu/cards.h"

namespace ckpt {
namespace {

/// Counting the GPUs has started CUDA, which does not survive a fork. The supervisor is therefore a fresh image.
[[noreturn]] void start_again_with(int count, char** arguments) {
  std::string option = concat("--nproc=", count);
  std::vector<char*> extended;
  for (; *arguments != nullptr; ++arguments) extended.push_back(*arguments);
  extended.insert(extended.end(), {option.data(), nullptr});
  execv(std::filesystem::read_symlink("/proc/self/exe").c_str(), extended.data());
  throw std::system_error(errno, std::generic_category(), "cannot start the supervisor");
}

/// Too many would use up the machine's memory before any of them had made a plan.
void require_room_for_processes(int count) {
  constexpr int64_t kLeastBytesOfRank = int64_t{32} << 20;
  const int64_t free = available_host_bytes();
  if (free / count >= kLeastBytesOfRank) return;
  throw MemoryError(count, " ranks cannot start in the ", format_bytes(free),
                    " of host memory that is free; lower --nproc");
}

}  // namespace

ExitCode run_on_ranks(std::optional<int> count, const std::function<TrainSettings()>& train, char** arguments,
                      const std::function<ExitCode(Ranks&)>& work) {
  const auto as_rank = [&](Launch launch) {
    if (launch.rank != 0) log::show_errors_only();
    if (launch.size > 1) launch.stall_seconds = train().stall_seconds;
    return Ranks::run(launch, work);
  };
  const Launch place = launch_from_environment().value_or(Launch{.stands_for_machine = true});
  if (!place.stands_for_machine) {
    if (count > 1) throw InputError("--nproc starts ranks itself, and this process is one already; leave it out");
    return as_rank(place);
  }
  if (!count && gpu_count() > 1 && train().device != DeviceChoice::kCpu) {
    start_again_with(gpu_count(), arguments);
  }
  if (count.value_or(1) == 1) return as_rank(place);
  require_room_for_processes(*count);
  return supervise(*count, as_rank, place);
}

}  // namespace ckpt
