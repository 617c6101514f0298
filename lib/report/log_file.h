#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "base/durable_file.h"

namespace ckpt {

/// A file that a run appends to while people read, move and remove it. Any thread may call any method.
///
/// A log never ends a run. If the file is removed or replaced, it is put back with all its content. What cannot be
/// written waits in memory for the next call. Either gets one warning.
class LogFile {
 public:
  /// Opens the file or creates it. RunError if that fails.
  explicit LogFile(std::filesystem::path path);

  void append(const std::string& bytes);

  /// Makes the content durable under the file's name, if it can.
  void sync();

 private:
  void open();
  void restore_if_moved();
  void write_pending();
  void warn_once(const std::string& message);

  std::filesystem::path path_;
  std::mutex mutex_;
  std::shared_ptr<Descriptor> file_;  ///< Shared with a `sync` under way, which must not hold up an `append`.
  std::string pending_;
  std::set<std::string> warnings_;
};

}  // namespace ckpt
