#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "data/cache/table_folder.h"

namespace ckpt::data {

/// One table's place in a cache that any number of processes and machines share. Its files are never replaced or
/// removed, since others may have them mapped.
///
///     KEY/                           the table
///     KEY.lock                       held by a process that writes it, only to save others the same work
///     KEY.damaged                    says that a repair has begun and not ended
///     staging/KEY.WRITER.incomplete  a table that is being written
class CacheEntry {
 public:
  CacheEntry(std::filesystem::path cache, std::string key);

  const std::string& key() const { return key_; }
  std::filesystem::path folder() const { return cache_ / key_; }
  std::filesystem::path lock_file() const { return cache_ / (key_ + ".lock"); }

  bool exists() const;
  std::optional<MappedTable> open() const { return MappedTable::open(folder(), key_); }

  /// So that a run that is killed during a repair starts with it the next time, and does not meet it halfway again.
  void mark_damaged(bool is_damaged) const;
  bool is_marked_damaged() const;

  /// Writes the table aside and then makes it the entry. If there is one by then, that is kept, and repaired if need
  /// be. Where it cannot be, the result is a copy that goes when the process ends.
  MappedTable write(const TableSource& source) const;

 private:
  std::filesystem::path mark() const { return cache_ / (key_ + ".damaged"); }

  std::filesystem::path cache_;
  std::string key_;
};

/// Removes what killed processes were writing, as far as it may.
void remove_abandoned_staging(const std::filesystem::path& cache);

}  // namespace ckpt::data
