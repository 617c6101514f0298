#include "train/simulated_disk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <mutex>

#include "base/text.h"

namespace ckpt::testing {

namespace fs = std::filesystem;

SimulatedDisk::SimulatedDisk(fs::path root, fs::path journal) : root_(std::move(root)), journal_(std::move(journal)) {
  fs::create_directories(journal_);
  sync(root_);
  for (const fs::path& path : fs::recursive_directory_iterator(root_)) sync(path);
}

fs::path SimulatedDisk::entry_of(const fs::path& path) {
  struct stat status{};
  fstat(seen_.emplace_back(open(path.c_str(), O_PATH)).number(), &status);
  return journal_ / concat(S_ISDIR(status.st_mode) ? "folder-" : "file-", status.st_ino);
}

void SimulatedDisk::sync(const fs::path& path) {
  static std::mutex one_thread;
  const std::scoped_lock lock(one_thread);
  // Renamed into place, since this process may be killed at any moment.
  const fs::path staged = journal_ / concat("staged-", getpid());
  if (fs::is_directory(path)) {
    std::ofstream list(staged);
    for (const fs::path& inside : list_folder(path)) list << inside.filename() << ' ' << entry_of(inside) << '\n';
  } else {
    fs::copy_file(path, staged);
  }
  fs::rename(staged, entry_of(path));
}

void SimulatedDisk::recover(Loss loss, const fs::path& to) {
  if (loss == Loss::kContentsAndNames) {
    recover_from_lists(entry_of(root_), to);
    return;
  }
  fs::copy(root_, to, fs::copy_options::recursive);
  for (const fs::path& path : fs::recursive_directory_iterator(root_)) {
    if (loss == Loss::kContents && !fs::is_directory(path))
      recover_file(entry_of(path), to / path.lexically_relative(root_));
  }
}

void SimulatedDisk::recover_from_lists(const fs::path& entry, const fs::path& to) {
  if (entry.filename().string().starts_with("file-")) {
    recover_file(entry, to);
    return;
  }
  fs::create_directory(to);
  std::ifstream list(entry);
  for (fs::path name, inside; list >> name >> inside;) recover_from_lists(inside, to / name);
}

void SimulatedDisk::recover_file(const fs::path& entry, const fs::path& to) {
  fs::remove(to);
  std::ofstream(to) << std::ifstream(entry).rdbuf();
}

}  // namespace ckpt::testing
