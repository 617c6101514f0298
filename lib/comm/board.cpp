#include "comm/board.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <atomic>
#include <future>
#include <system_error>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "comm/rendezvous.h"
#include "device/torch_error.h"

namespace ckpt {
namespace {

constexpr const char* kFailuresKey = "failures";

std::atomic<bool> contact_was_lost;

/// Left to itself, TCPStore would listen on every interface. It takes the socket over.
int bind_to_loopback(int port) {
  const int socket = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int enabled = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof(enabled));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  if (bind(socket, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    throw InputError("cannot listen on port ", port, ": ", std::generic_category().message(errno),
                     "; set MASTER_PORT to a free one");
  }
  return socket;
}

c10::intrusive_ptr<c10d::Store> open_store(const Launch& launch, std::chrono::milliseconds patience) {
  if (!launch.store_file.empty()) return c10::make_intrusive<c10d::FileStore>(launch.store_file, launch.size);
  c10d::TCPStoreOptions options;
  options.port = launch.port;
  options.isServer = launch.rank == 0 && !launch.store_is_served;
  options.waitWorkers = false;
  options.timeout = patience;
  if (options.isServer && launch.host.starts_with("127.")) options.masterListenFd = bind_to_loopback(launch.port);
  return c10::make_intrusive<c10d::TCPStore>(launch.host, options);
}

/// Past its own deadline, TCPStore prints stack traces and tries again. So it gets a later one, on a thread that is
/// left behind when ours has passed.
c10::intrusive_ptr<c10d::Store> connect(const Launch& launch, double seconds) {
  const std::chrono::duration<double> deadline(seconds);
  const auto patience = std::chrono::ceil<std::chrono::seconds>(deadline) + c10d::Store::kDefaultTimeout;
  std::packaged_task opening([launch, patience] { return open_store(launch, patience); });
  auto opened = opening.get_future();
  std::thread(std::move(opening)).detach();
  if (opened.wait_for(deadline) == std::future_status::ready) return opened.get();
  throw not_arrived(launch.store_is_served ? "the launcher's store has" : "rank 0 has", seconds,
                    concat(": nothing answers at ", launch.host, ':', launch.port));
}

std::string with_remedy(const std::string& cause) {
  const bool hides_peers = cause.find("invalid device ordinal") != std::string::npos;
  return concat("lost contact with another rank (", cause, "); ",
                hides_peers ? "each rank must see all its machine's GPUs, so under srun add --gpu-bind=none"
                            : "run the same command to go on from the last checkpoint");
}

}  // namespace

LostContact::LostContact(const std::exception& error) : FailedElsewhere(with_remedy(plain_message(error))) {
  contact_was_lost = true;
}

struct Board::Handle {
  c10::intrusive_ptr<c10d::Store> store;
};

Board::Board(const Launch& launch, double seconds)
    : handle_(std::make_unique<Handle>(
          Handle{c10::make_intrusive<c10d::PrefixStore>("ckpt-train", connect(launch, seconds))})) {
  handle_->store = c10::make_intrusive<c10d::PrefixStore>(rendezvous(*this, launch, seconds), handle_->store);
}

Board::~Board() = default;

void Board::set(const std::string& key, const std::string& value) const try {
  store().set(key, value);
} catch (const std::exception& error) {
  throw LostContact(error);
}

std::optional<std::string> Board::find(const std::string& key) const try {
  return store().check({key}) ? std::optional(store().get_to_str(key)) : std::nullopt;
} catch (const std::exception& error) {
  throw LostContact(error);
}

bool Board::job_has_failed() const {
  return contact_was_lost || find(kFailuresKey);
}

bool Board::note_failure() const try { return store().add(kFailuresKey, 1) == 1; } catch (const std::exception& error) {
  throw LostContact(error);
}

c10d::Store& Board::store() const {
  return *handle_->store;
}

}  // namespace ckpt
