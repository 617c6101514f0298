#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <thread>

namespace ckpt {

/// What the ranks' protocols need of the job's store. No call waits for a key, so any number of threads can share it.
class KeyValueStore {
 public:
  virtual ~KeyValueStore() = default;

  virtual void set(const std::string& key, const std::string& value) const = 0;
  virtual std::optional<std::string> find(const std::string& key) const = 0;

  /// Whether any rank has noted a failure, or any thread here has lost contact.
  virtual bool job_has_failed() const = 0;
};

/// The pauses between looks at a store, which grow while a wait lasts.
class Backoff {
 public:
  void sleep() {
    std::this_thread::sleep_for(pause_);
    pause_ = std::min(pause_ * 3 / 2, std::chrono::microseconds(50'000));
  }

 private:
  std::chrono::microseconds pause_{200};
};

}  // namespace ckpt
