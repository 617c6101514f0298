#pragma once

#include <filesystem>
#include <optional>

#include "data/cache/mapped_file.h"
#include "data/cache/token_table.h"

/// A table on disk: its arrays in `rows`, `tokens` and `references`, and its `summary`. `rows` has an item for each
/// sequence, with a checksum of its own, so that it can be checked at every read without reading any other. All
/// checksums also cover the table's `key`, so that the files of another table do not pass.
namespace ckpt::data {

/// The folder exists. Each file is synced. The same table and key always give the same bytes.
void write_table(const std::filesystem::path& folder, const std::string& key, const TableSource& source);

/// Gives the files in `damaged` the content of those in `whole`. Only what differs is written, and in place, so
/// processes on any machine can go on reading the table, or repair it at the same time.
void repair_table(const std::filesystem::path& damaged, const std::filesystem::path& whole);

/// Each read gives what was written, or nothing.
class MappedTable {
 public:
  /// Nothing if the summary is damaged, or a file is missing or has the wrong size. The arrays are not read.
  static std::optional<MappedTable> open(const std::filesystem::path& folder, const std::string& key);

  const TableSummary& summary() const { return summary_; }
  int64_t bytes() const;

  std::optional<TableSequence> sequence(int64_t index) const;
  std::optional<std::vector<Reference>> references() const;

  /// Reads all of it.
  bool is_whole() const;

 private:
  std::optional<TableSequence> checked_sequence(int64_t index, bool is_paged_in) const;
  bool has_whole_references() const;

  TableSummary summary_;
  uint64_t key_hash_ = 0;
  std::string reference_hash_;
  MappedFile rows_, tokens_, references_;
};

}  // namespace ckpt::data
