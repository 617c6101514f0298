#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "comm/channel.h"
#include "comm/launch.h"

namespace c10d {
class Store;
}

namespace ckpt {

/// A broken connection.
class LostContact : public FailedElsewhere {
 public:
  explicit LostContact(const std::exception& error);
};

/// The job's key-value store. No call waits for a key, so any number of threads can share it.
class Board {
 public:
  explicit Board(const Launch& launch);
  ~Board();

  void set(const std::string& key, const std::string& value) const;
  std::optional<std::string> find(const std::string& key) const;

  /// Returns whether this is the job's first.
  bool note_failure() const;

  /// Whether any rank has noted one, or any thread here has lost contact.
  bool job_has_failed() const;

  c10d::Store& store() const;

 private:
  struct Handle;
  std::unique_ptr<Handle> handle_;
};

}  // namespace ckpt
