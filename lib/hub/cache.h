#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "base/durable_file.h"
#include "hub/environment.h"
#include "hub/listing.h"
#include "hub/partial_files.h"
#include "hub/repository.h"

namespace ckpt::hub {

/// A file that keeps its content when opened, and is made with its parents if need be. Every failure is a RunError with
/// the path.
class CacheFile {
 public:
  explicit CacheFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  int64_t size() const;
  void clear();
  void write(int64_t offset, std::string_view bytes);

  /// Makes the content durable and closes the file.
  void finish();

 private:
  void check(bool succeeded) const;

  std::filesystem::path path_;
  Descriptor descriptor_;
};

/// One repository's part of the cache, laid out and locked as huggingface_hub does it. A data set has "datasets" in
/// place of "models". The locks only save downloads: without them each process fetches a copy, and the first is kept.
///
///     models--ORG--NAME/refs/REVISION           holds a commit hash
///                      /blobs/ETAG              a file's content
///                      /blobs/*.incomplete      see PartialFiles
///                      /snapshots/COMMIT/NAME   a relative link to a blob, or without symbolic links the content
///                      /.no_exist/COMMIT/NAME   says that the commit has no such file
///                      /trees/COMMIT.json       lists all of the commit's files
///     .locks/models--ORG--NAME/ETAG.lock
class RepositoryCache {
 public:
  RepositoryCache(const Environment& environment, const Repository& repository);

  /// Empty if the revision was never resolved.
  std::string read_ref(const std::string& revision) const;
  void write_ref(const std::string& revision, const std::string& commit) const;

  std::filesystem::path snapshot(const std::string& commit) const { return root_ / "snapshots" / commit; }
  bool has_snapshot(const std::string& commit) const;

  /// Empty if none was stored, or it cannot be understood.
  std::optional<Listing> read_listing(const std::string& commit) const;

  /// Only warns of a failure, since a read-only cache that holds the files is still of use.
  void write_listing(const std::string& commit, const Listing& listing) const;

  bool is_marked_missing(const std::string& commit, const std::string& name) const;
  void mark_missing(const std::string& commit, const std::string& name) const;

  PartialFiles partial_files() const { return PartialFiles(root_ / "blobs"); }

  /// Removes what killed processes have left and nobody will use, as far as it may.
  void remove_leftovers() const;

  /// How much of a blob is there, whole or from an earlier attempt.
  int64_t stored_bytes(const std::string& etag, const PartialFiles& partials) const;

  /// The room on the cache's disk; the largest number if it is not known.
  int64_t free_bytes() const;

  struct NewFile {
    std::string name, etag;
    bool has_hash = false;  ///< Whether `complete` checks the content, and not only the size.
    /// Gets whatever an earlier attempt left, and either completes it or throws.
    std::function<void(CacheFile&)> complete;
  };

  /// Puts a file in a snapshot. Of several processes that want a blob, one fetches it and the rest wait.
  void add(const std::string& commit, const NewFile& file, const PartialFiles& partials) const;

 private:
  std::filesystem::path blob_path(const std::string& etag) const { return root_ / "blobs" / etag; }

  /// Returns the whole file under a name of this process's own.
  std::filesystem::path fetch(const NewFile& file, const PartialFiles& partials) const;

  /// A link that will lead to the blob once it is renamed to `entry`. Nothing if symbolic links are switched off or the
  /// file system has none.
  std::optional<std::filesystem::path> stage_link(const std::filesystem::path& blob,
                                                  const std::filesystem::path& entry) const;

  /// Gives a file its new content in one step, so that readers need no lock.
  void replace(const std::string& folder, const std::string& name, std::string_view content) const;

  std::filesystem::path root_;
  std::filesystem::path locks_;
  bool use_symlinks_;
  mutable std::atomic<bool> warn_without_symlinks_;
};

}  // namespace ckpt::hub
