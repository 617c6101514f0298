#include "comm/channel.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "comm/board.h"

namespace ckpt {

using namespace std::chrono_literals;

std::vector<std::string> Channel::all_gather(const std::string& message) {
  post(message);
  return collect(size_, message);
}

std::vector<std::string> Channel::gather(const std::string& message) {
  post(message);
  return collect(leads() ? size_ : 0, message);
}

std::string Channel::broadcast(const std::string& message) {
  post(leads() ? message : "");
  return collect(1, message).front();
}

int64_t Channel::minimum(int64_t value) {
  for (const std::string& other : all_gather(std::to_string(value)))
    value = std::min<int64_t>(value, std::stoll(other));
  return value;
}

void Channel::together(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    // Waiting for the others keeps this rank's clean-up from making them fail too.
    all_gather(concat("rank ", rank_, " failed: ", error.what()));
    throw;
  }
  for (const std::string& failure : all_gather("")) {
    if (!failure.empty()) throw FailedElsewhere(failure);
  }
}

void Channel::post(const std::string& message) {
  ++turn_;
  if (size_ > 1) board_->set(key_of(rank_), message);
}

std::vector<std::string> Channel::collect(int senders, const std::string& own) const {
  std::vector<std::string> messages;
  for (std::chrono::microseconds pause = 200us; std::ssize(messages) < senders;) {
    const auto sender = static_cast<int>(messages.size());
    if (const std::optional<std::string> message = sender == rank_ ? own : board_->find(key_of(sender))) {
      messages.push_back(*message);
    } else {
      if (board_->job_has_failed()) throw FailedElsewhere("another rank has failed");
      std::this_thread::sleep_for(pause);
      pause = std::min<std::chrono::microseconds>(pause * 3 / 2, 50ms);
    }
  }
  return messages;
}

std::string Channel::key_of(int rank) const {
  return concat(name_, '/', turn_, '/', rank);
}

}  // namespace ckpt
