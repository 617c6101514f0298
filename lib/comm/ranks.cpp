#include "comm/ranks.h"

#include <unistd.h>

#include <algorithm>
#include <future>

#include "base/host_resources.h"
#include "base/log.h"
#include "comm/collectives.h"
#include "device/backend.h"
#include "device/gpu/cards.h"
#include "device/threads.h"
#include "device/torch_error.h"

namespace ckpt {
namespace {

using namespace std::chrono_literals;

constexpr const char* kShownKey = "failure shown";  ///< With the job's exit code.

/// How long a failing rank waits for the store, or for another rank to name the real cause.
constexpr auto kFailureWait = 2s;

/// False if the call throws or hangs. The process is about to end, so the thread is left to itself.
bool succeeds_soon(std::function<void()> call) {
  auto done = std::make_shared<std::promise<bool>>();
  std::future<bool> outcome = done->get_future();
  std::thread([done, call = std::move(call)] {
    try {
      call();
      done->set_value(true);
    } catch (const std::exception&) {
      done->set_value(false);
    }
  }).detach();
  return outcome.wait_for(kFailureWait) == std::future_status::ready && outcome.get();
}

}  // namespace

std::string machine_name() {
  if (const char* given = std::getenv("NCCL_HOSTID")) return given;
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size());
  return name.data();
}

ExitCode Ranks::run(const Launch& launch, const std::function<ExitCode(Ranks&)>& work) {
  if (launch.rank != 0) log::show_errors_only();
  std::optional<Ranks> ranks;
  try {
    const ExitCode code = work(ranks.emplace(launch));
    ranks->leave();
    return code;
  } catch (const std::exception& error) {
    if (ranks && ranks->board_) ranks->fail(error);
    const Error shown = as_error(error);
    log::write(log::Level::kError, shown.what());
    // The thread that was connecting may still run, so nothing may be destroyed under it.
    if (launch.size > 1) _exit(static_cast<int>(shown.code()));
    return shown.code();
  }
}

Ranks::Ranks(Launch launch)
    : launch_(std::move(launch)),
      board_(launch_.size > 1 ? std::make_unique<Board>(launch_, launch_.stall_seconds) : nullptr),
      channel_(board_.get(), "main", launch_.rank, launch_.size),
      writer_channel_(board_.get(), "writer", launch_.rank, launch_.size) {
  watch(launch_.stall_seconds);
}

void Ranks::watch(double stall_seconds) {
  if (!board_ || (watchdog_ && stall_seconds == launch_.stall_seconds)) return;
  launch_.stall_seconds = stall_seconds;
  watchdog_ = std::make_unique<Watchdog>(
      *board_, launch_, activity_, launch_.stall_seconds, [this] { follow_failure(); },
      [this](const std::exception& error) { fail(error); });
}

Ranks::~Ranks() = default;

int Ranks::cores() {
  if (!cores_) {
    // A scheduler may have bound each rank to cores of its own, which are then not to be divided again.
    const std::string place = machine_name() + ' ' + bound_cores();
    const auto sharing = static_cast<int>(std::ranges::count(channel_.all_gather(place), place));
    cores_ = available_threads(sharing, launch_.local_size);
  }
  return *cores_;
}

c10::Device Ranks::connect(bool on_gpu, int threads) {
  if (collectives_) return collectives_->device();
  const c10::Device device = on_gpu ? c10::Device(c10::kCUDA, choose_gpu()) : c10::Device(c10::kCPU);
  backend_of(device).prepare(threads);
  // Once all are here, nothing excuses a wait: a connection that hangs is a stall.
  const int machines = count_machines();
  const int exemptions = StallExemption::alive.exchange(0);
  collectives_ = std::make_unique<Collectives>(launch_, board_.get(), device, activity_, machines);
  StallExemption::alive = exemptions;
  return device;
}

int Ranks::count_machines() {
  const bool in_order =
      launch_.size % launch_.local_size == 0 && launch_.rank % launch_.local_size == launch_.local_rank;
  const std::string own = in_order ? std::to_string(launch_.local_size) : "";
  const bool regular = std::ranges::count(channel_.all_gather(own), own) == launch_.size && in_order;
  return regular ? launch_.size / launch_.local_size : 1;
}

int Ranks::choose_gpu() {
  // A scheduler may show each rank only its own GPU, so what counts is which cards the ranks end up on.
  const int index = usable_gpus().at(launch_.local_rank % gpu_count());
  const std::string card = machine_name() + ' ' + gpu::survey().cards[index].identity;
  if (std::ranges::count(channel_.all_gather(card), card) > 1) {
    throw InputError("there are more ranks than GPUs: this machine has ", launch_.local_size, " ranks and shows ",
                     gpu_count(), gpu_count() == 1 ? " usable GPU" : " usable GPUs",
                     "; start one rank for each GPU, or train with train.device cpu");
  }
  return index;
}

void Ranks::leave() {
  {
    const StallExemption leaving;
    channel_.all_gather("");
  }
  watchdog_.reset();
  collectives_.reset();
  channel_.gather("");  // The leader may be serving the store, so it goes last.
}

void Ranks::fail(const std::exception& error) const {
  if (dynamic_cast<const FailedElsewhere*>(&error) != nullptr) std::this_thread::sleep_for(kFailureWait);
  const Error shown = as_error(error);
  succeeds_soon([this] {
    if (board_->note_failure()) return;
    for (;; std::this_thread::sleep_for(10ms)) follow_failure();
  });
  log::write(log::Level::kError, concat("rank ", launch_.rank, ": ", shown.what()));
  succeeds_soon([&] { board_->set(kShownKey, std::to_string(static_cast<int>(shown.code()))); });
  // If the store goes down with this rank, the others must have had a beat in which to read that.
  if (leads() && launch_.store_file.empty() && !launch_.store_is_served) std::this_thread::sleep_for(2 * kFailureWait);
  _exit(static_cast<int>(shown.code()));
}

void Ranks::follow_failure() const {
  if (const std::optional<std::string> code = board_->find(kShownKey)) _exit(std::stoi(*code));
}

}  // namespace ckpt
