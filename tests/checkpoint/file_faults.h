#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace ckpt::testing {

enum class Fault : uint8_t { kNone, kNoSpace, kIoError, kShortWrite, kDeath };

inline constexpr int kDeathStatus = 99;

/// While it lives, records the file operations that change or sync something below `root`, and makes operation
/// number `victim` (from 0) go wrong. A short write affects only writes.
class FileFaults {
 public:
  explicit FileFaults(std::filesystem::path root, Fault fault = Fault::kNone, size_t victim = 0);
  ~FileFaults();
  FileFaults(const FileFaults&) = delete;
  FileFaults& operator=(const FileFaults&) = delete;

  /// Such as "fsync checkpoints", with paths relative to the root. A rename shows its target.
  const std::vector<std::string>& operations() const { return operations_; }

  /// Both are optional. The first takes the place of each fsync that does not fail, wherever its file is.
  std::function<void(const std::filesystem::path&)> on_sync;
  std::function<void(const std::string& operation)> on_strike;

  /// Called before each system call; says what is to become of it.
  Fault meet(const char* call, const std::filesystem::path& path);

 private:
  std::filesystem::path root_;
  Fault fault_;
  size_t victim_;
  std::vector<std::string> operations_;
};

}  // namespace ckpt::testing
