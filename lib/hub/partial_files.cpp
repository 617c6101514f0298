#include "hub/partial_files.h"

#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/shared_folder.h"

namespace ckpt::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStopped = ".stopped";
constexpr std::chrono::weeks kKeptForResuming{1};

int64_t bytes_in(const fs::path& file) {
  std::error_code error;
  const uintmax_t size = fs::file_size(file, error);
  return error ? 0 : static_cast<int64_t>(size);
}

bool has_no_writer(const fs::path& file) {
  return file.stem().extension() == kStopped || is_abandoned(file);
}

}  // namespace

PartialFiles::PartialFiles(fs::path blobs) : blobs_(std::move(blobs)) {
  std::error_code error;
  for (fs::directory_iterator file(blobs_, error), end; !error && file != end; file.increment(error)) {
    const std::string name = file->path().filename();
    if (name.ends_with(kStagingSuffix)) by_etag_.emplace(name.substr(0, name.find('.')), file->path());
  }
}

int64_t PartialFiles::longest_bytes(const std::string& etag) const {
  const std::vector<fs::path> files = files_of(etag);
  return files.empty() ? 0 : bytes_in(files.front());
}

void PartialFiles::continue_in(const fs::path& own, const std::string& etag, bool has_hash) const {
  for (const fs::path& file : files_of(etag)) {
    if (bytes_in(file) == 0) continue;
    // Of several processes that try this, one succeeds. Another user's file could be renamed, but not written.
    if (has_no_writer(file) && ::access(file.c_str(), W_OK) == 0 && ::rename(file.c_str(), own.c_str()) == 0) return;
    if (!has_hash) continue;
    try {
      copy_content(file, own);
      return;
    } catch (const Error&) {
      remove_if_possible(own);  // The file has just been taken, finished or emptied, or there is no room for both.
    }
  }
}

void PartialFiles::hand_over(const fs::path& own, const std::string& etag) const {
  const fs::path stopped = blobs_ / concat(etag, kStopped, kStagingSuffix);
  std::error_code left_for_later;
  if (bytes_in(own) > bytes_in(stopped)) fs::rename(own, stopped, left_for_later);
  remove_if_possible(own);
}

void PartialFiles::remove(const std::string& etag) const {
  for (const fs::path& file : files_of(etag)) {
    // Whoever writes to the plain name relies on the blob's lock, which the caller holds.
    if (file.stem() == etag || has_no_writer(file)) remove_if_possible(file);
  }
}

void PartialFiles::remove_leftovers() const {
  for (const auto& [etag, file] : by_etag_) {
    std::error_code unknown;
    const bool is_useless = fs::exists(blobs_ / etag, unknown) || idle_time(file) > kKeptForResuming;
    if (is_useless && has_no_writer(file)) remove_if_possible(file);
  }
}

std::vector<fs::path> PartialFiles::files_of(const std::string& etag) const {
  // Sizes are read once, since they may change during the sort.
  std::multimap<int64_t, fs::path, std::greater<>> by_size;
  for (auto [each, end] = by_etag_.equal_range(etag); each != end; ++each) {
    by_size.emplace(bytes_in(each->second), each->second);
  }
  std::vector<fs::path> files;
  for (const auto& [size, file] : by_size) files.push_back(file);
  return files;
}

}  // namespace ckpt::hub
