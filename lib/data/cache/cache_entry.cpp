#include "data/cache/cache_entry.h"

#include <fstream>

#include "base/error.h"
#include "base/log.h"
#include "base/shared_folder.h"

namespace ckpt::data {
namespace {

namespace fs = std::filesystem;

fs::path staging_folder(const fs::path& cache) {
  return cache / "staging";
}

/// A folder of this process's own, which goes with this object unless it has been renamed.
class Staging {
 public:
  explicit Staging(const fs::path& name) : path_(unique_staging_path(name)) { make_folders(path_); }
  ~Staging() { remove_if_possible(path_); }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace

CacheEntry::CacheEntry(fs::path cache, std::string key) : cache_(std::move(cache)), key_(std::move(key)) {}

bool CacheEntry::exists() const {
  std::error_code unknown;
  return fs::exists(folder(), unknown);
}

void CacheEntry::mark_damaged(bool is_damaged) const {
  if (is_damaged) {
    const std::ofstream empty(mark());
  } else {
    remove_if_possible(mark());
  }
}

bool CacheEntry::is_marked_damaged() const {
  std::error_code unknown;
  return fs::exists(mark(), unknown);
}

MappedTable CacheEntry::write(const TableSource& source) const {
  const Staging staging(staging_folder(cache_) / key_);
  write_table(staging.path(), key_, source);
  sync_path(staging.path());
  std::optional<MappedTable> own = MappedTable::open(staging.path(), key_);
  if (!own) throw RunError("cannot read back ", staging.path());
  const std::error_code error = rename_unless_taken(staging.path(), folder());
  if (!error) return std::move(*own);
  if (error != std::errc::file_exists) throw RunError("cannot rename to ", folder(), ": ", error.message());

  const auto is_alike = [&](const MappedTable& table) {
    return table.summary().fingerprint == own->summary().fingerprint;
  };
  if (std::optional<MappedTable> entry = open()) {
    // Machines with other Unicode tables can get other tokens from the same text. Each keeps to its own.
    if (!is_alike(*entry)) return std::move(*own);
    if (entry->is_whole()) return std::move(*entry);
  }
  try {
    repair_table(folder(), staging.path());
  } catch (const RunError& failure) {
    log::warning(failure.what(), "; this run uses a copy, and so will later ones until ", folder(), " is deleted");
    return std::move(*own);
  }
  std::optional<MappedTable> repaired = open();
  return std::move(repaired && is_alike(*repaired) ? *repaired : *own);
}

void remove_abandoned_staging(const fs::path& cache) {
  std::error_code error;
  for (fs::directory_iterator each(staging_folder(cache), error), end; !error && each != end; each.increment(error)) {
    if (is_abandoned(each->path())) remove_if_possible(each->path());
  }
}

}  // namespace ckpt::data
