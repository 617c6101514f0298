#include "hub/cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "base/error.h"
#include "base/log.h"
#include "base/shared_folder.h"
#include "base/visible_text.h"

namespace ckpt::hub {
namespace {

namespace fs = std::filesystem;

void check_written(const fs::path& path, const std::error_code& error) {
  if (!error) return;
  throw RunError("cannot write \"", escape_invisible(path.native()), "\": ", error.message(),
                 "; set HF_HUB_CACHE to a writable folder with room");
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  check_written(folder, error);
}

int open_or_create(const fs::path& path) {
  make_folder(path.parent_path());
  return ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
}

/// Gives a staged file its name, unless a file has that name by now. Either way the staged name is gone.
void publish(const fs::path& staged, const fs::path& target) {
  make_folder(target.parent_path());
  std::error_code error = rename_unless_taken(staged, target);
  std::error_code ignored;
  if (error == std::errc::file_exists) {
    error.clear();
    const bool dangles = fs::is_symlink(target, ignored) && !fs::exists(target, ignored);
    if (dangles) fs::rename(staged, target, error);
  }
  fs::remove(staged, ignored);
  check_written(target, error);
}

}  // namespace

CacheFile::CacheFile(fs::path path) : path_(std::move(path)), descriptor_(open_or_create(path_)) {
  check(descriptor_.number() >= 0);
}

int64_t CacheFile::size() const {
  return ::lseek(descriptor_.number(), 0, SEEK_END);
}

void CacheFile::clear() {
  check(::ftruncate(descriptor_.number(), 0) == 0);
}

void CacheFile::write(int64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(descriptor_.number(), bytes.data(), bytes.size(), offset);
    check(written > 0);
    bytes.remove_prefix(static_cast<size_t>(written));
    offset += written;
  }
}

void CacheFile::finish() {
  check(::fsync(descriptor_.number()) == 0 && descriptor_.close());
}

void CacheFile::check(bool succeeded) const {
  if (!succeeded) check_written(path_, {errno, std::generic_category()});
}

RepositoryCache::RepositoryCache(const Environment& environment, const Repository& repository)
    : root_(environment.cache / repository.folder_name()),
      locks_(environment.cache / ".locks" / repository.folder_name()),
      use_symlinks_(environment.use_symlinks),
      warn_without_symlinks_(environment.warn_without_symlinks) {}

std::string RepositoryCache::read_ref(const std::string& revision) const {
  std::string commit;
  std::ifstream(root_ / "refs" / revision) >> commit;
  return commit;
}

void RepositoryCache::write_ref(const std::string& revision, const std::string& commit) const {
  if (read_ref(revision) == commit) return;  // A cache that is up to date may be read-only.
  make_folder(snapshot(commit));             // To huggingface_hub, a ref without its snapshot is corruption.
  replace("refs", revision, commit);
}

std::optional<Listing> RepositoryCache::read_listing(const std::string& commit) const {
  return from_tree_file(concat(std::ifstream(root_ / "trees" / (commit + ".json")).rdbuf()));
}

void RepositoryCache::write_listing(const std::string& commit, const Listing& listing) const {
  try {
    make_folder(root_ / "snapshots");  // To huggingface_hub, a repository without this folder is corruption.
    replace("trees", commit + ".json", to_tree_file(listing));
  } catch (const RunError& error) {
    log::warning("the list of files is not kept for offline use: ", error.what());
  }
}

bool RepositoryCache::has_snapshot(const std::string& commit) const {
  return fs::is_directory(snapshot(commit)) && !fs::is_empty(snapshot(commit));
}

bool RepositoryCache::is_marked_missing(const std::string& commit, const std::string& name) const {
  return fs::is_regular_file(root_ / ".no_exist" / commit / name);
}

void RepositoryCache::mark_missing(const std::string& commit, const std::string& name) const {
  // A mark only saves a request, so a read-only cache does without.
  const fs::path mark = root_ / ".no_exist" / commit / name;
  std::error_code ignored;
  fs::create_directories(mark.parent_path(), ignored);
  const std::ofstream empty(mark);
}

void RepositoryCache::remove_leftovers() const {
  partial_files().remove_leftovers();
  std::error_code error;
  for (fs::directory_iterator file(root_, error), end; !error && file != end; file.increment(error)) {
    std::error_code left_for_later;
    if (file->path().extension() == kStagingSuffix && is_abandoned(*file)) fs::remove(*file, left_for_later);
  }
}

int64_t RepositoryCache::stored_bytes(const std::string& etag, const PartialFiles& partials) const {
  std::error_code error;
  const uintmax_t size = fs::file_size(blob_path(etag), error);
  return error ? partials.longest_bytes(etag) : static_cast<int64_t>(size);
}

int64_t RepositoryCache::free_bytes() const {
  std::error_code ignored;
  fs::path folder = root_ / "blobs";
  while (!fs::exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  const uintmax_t available = fs::space(folder, ignored).available;  // All ones after an error.
  return static_cast<int64_t>(std::min<uintmax_t>(available, std::numeric_limits<int64_t>::max()));
}

void RepositoryCache::add(const std::string& commit, const NewFile& file, const PartialFiles& partials) const {
  const fs::path lock_file = locks_ / (file.etag + ".lock");
  const CacheLock lock(lock_file, concat("waiting for another process to release ", lock_file));
  const fs::path entry = snapshot(commit) / file.name;
  std::error_code unknown;
  if (fs::exists(entry, unknown)) return;
  const fs::path blob = blob_path(file.etag);
  std::optional<fs::path> content;
  // A process that was waited for, and has left no blob, may have left a part of it.
  if (!fs::exists(blob, unknown)) content = fetch(file, lock.has_waited() ? partial_files() : partials);
  if (const std::optional<fs::path> link = stage_link(blob, entry)) {
    if (content) publish(*content, blob);
    publish(*link, entry);
    return;
  }
  if (!content) {
    // Other snapshots may link to the blob, so that stays.
    content = unique_staging_path(blob);
    copy_content(blob, *content);
  }
  publish(*content, entry);
}

fs::path RepositoryCache::fetch(const NewFile& file, const PartialFiles& partials) const {
  fs::path own = unique_staging_path(blob_path(file.etag));
  partials.continue_in(own, file.etag, file.has_hash);
  try {
    CacheFile partial(own);
    file.complete(partial);
    partial.finish();
  } catch (...) {
    partials.hand_over(own, file.etag);
    throw;
  }
  partials.remove(file.etag);
  return own;
}

std::optional<fs::path> RepositoryCache::stage_link(const fs::path& blob, const fs::path& entry) const {
  if (!use_symlinks_) return std::nullopt;
  const fs::path link = unique_staging_path(blob);
  std::error_code error;
  fs::create_symlink(blob.lexically_relative(entry.parent_path()), link, error);
  if (error && warn_without_symlinks_.exchange(false)) {
    log::warning("cannot make symbolic links in ", root_, " (", error.message(),
                 "), so revisions will not share files; set HF_HUB_DISABLE_SYMLINKS=1 to accept that");
  }
  return error ? std::nullopt : std::optional(link);
}

void RepositoryCache::replace(const std::string& folder, const std::string& name, std::string_view content) const {
  const fs::path target = root_ / folder / name;
  make_folder(target.parent_path());
  CacheFile staged(unique_staging_path(root_ / folder));
  staged.write(0, content);
  staged.finish();
  std::error_code error;
  fs::rename(staged.path(), target, error);
  check_written(target, error);
}

}  // namespace ckpt::hub
