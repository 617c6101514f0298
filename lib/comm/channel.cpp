#include "comm/channel.h"

#include <algorithm>
#include <sstream>

namespace ckpt {
namespace {

/// LibTorch's TCPStore takes 8 MiB in a value. A message is cut into pieces, of which only the last is shorter.
constexpr size_t kPieceBytes = size_t{4} << 20;

}  // namespace

std::vector<std::string> Channel::gather(const std::string& message) {
  ++turn_;
  if (!leads()) {
    post(message);
    return {};
  }
  std::vector messages{message};
  for (int sender = 1; sender < size_; ++sender) messages.push_back(await(sender));
  return messages;
}

std::string Channel::broadcast(const std::string& message) {
  ++turn_;
  if (!leads()) return await(0);
  if (size_ > 1) post(message);
  return message;
}

std::vector<std::string> Channel::all_gather(const std::string& message) {
  std::string joined;
  for (const std::string& each : gather(message)) joined += concat(each.size(), ':', each);
  std::istringstream text(broadcast(joined));
  std::vector<std::string> messages;
  for (std::streamsize bytes = 0; text >> bytes;) text.ignore().read(messages.emplace_back(bytes, '\0').data(), bytes);
  return messages;
}

int64_t Channel::minimum(int64_t value) {
  for (const std::string& other : gather(std::to_string(value))) value = std::min<int64_t>(value, std::stoll(other));
  return std::stoll(broadcast(std::to_string(value)));
}

void Channel::together(const std::function<void()>& work) {
  const auto first_failure = [this](const std::string& own) {
    const std::vector<std::string> failures = gather(own);
    const auto first = std::ranges::find_if_not(failures, &std::string::empty);
    return broadcast(first != failures.end() ? *first : "");
  };
  try {
    work();
  } catch (const std::exception& error) {
    // Waiting for the others keeps this rank's clean-up from making them fail too.
    first_failure(concat("rank ", rank_, " failed: ", error.what()));
    throw;
  }
  if (const std::string failure = first_failure(""); !failure.empty()) throw FailedElsewhere(failure);
}

void Channel::post(const std::string& message) const {
  for (size_t offset = 0; offset <= message.size(); offset += kPieceBytes) {
    store_->set(key_of(rank_, offset), message.substr(offset, kPieceBytes));
  }
}

std::string Channel::await(int sender) const {
  std::string message;
  for (Backoff backoff;; backoff.sleep()) {
    if (const std::optional<std::string> piece = store_->find(key_of(sender, message.size()))) {
      message += *piece;
      if (piece->size() < kPieceBytes) return message;
    } else if (store_->job_has_failed()) {
      throw FailedElsewhere("another rank has failed");
    }
  }
}

std::string Channel::key_of(int rank, size_t offset) const {
  return concat(name_, '/', turn_, '/', rank, '/', offset);
}

}  // namespace ckpt
