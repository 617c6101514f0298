#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/error.h"
#include "comm/key_value_store.h"

namespace ckpt {

/// The symptom of a failure on another rank, which is given time to name the cause.
class FailedElsewhere : public RunError {
 public:
  using RunError::RunError;
};

/// Small messages between the ranks, through the store. Every rank makes the same calls in the same order, from one
/// thread at a time. A wait has no deadline, since another rank may be downloading or writing: the watchdog tells
/// that from a stall. All goes through the leader, so the store's requests grow linearly with the ranks.
class Channel {
 public:
  /// For a rank that is alone.
  Channel() = default;
  Channel(const KeyValueStore* store, std::string name, int rank, int size)
      : store_(store), name_(std::move(name)), rank_(rank), size_(size) {}

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool leads() const { return rank_ == 0; }

  /// Every rank's message, by rank.
  std::vector<std::string> all_gather(const std::string& message);

  /// The same on the leader. The other ranks get nothing, and do not wait.
  std::vector<std::string> gather(const std::string& message);

  /// The leader's message.
  std::string broadcast(const std::string& message);

  int64_t minimum(int64_t value);

  /// Returns once `work` has succeeded on every rank. Otherwise it throws on every rank.
  void together(const std::function<void()>& work);

 private:
  void post(const std::string& message) const;
  std::string await(int sender) const;
  std::string key_of(int rank, size_t offset) const;

  const KeyValueStore* store_ = nullptr;
  std::string name_;
  int rank_ = 0;
  int size_ = 1;
  int64_t turn_ = 0;
};

}  // namespace ckpt
