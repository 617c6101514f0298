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

/// The job's key-value store.
class Board final : public KeyValueStore {
 public:
  /// Connects, and meets the other ranks within that time. The keys are then those of this attempt alone.
  Board(const Launch& launch, double seconds);
  ~Board() override;

  void set(const std::string& key, const std::string& value) const override;
  std::optional<std::string> find(const std::string& key) const override;
  bool job_has_failed() const override;

  /// Returns whether this is the job's first.
  bool note_failure() const;

  c10d::Store& store() const;

 private:
  struct Handle;
  std::unique_ptr<Handle> handle_;
};

}  // namespace ckpt
