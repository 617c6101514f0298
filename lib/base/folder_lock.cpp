#include "base/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "base/error.h"

namespace ckpt {
namespace {

constexpr const char* kRemedy = "; choose another output_dir";

/// A file, and not the folder itself, because NFS locks only what is open for writing.
int open_lock_file(const std::filesystem::path& folder) {
  try {
    make_folders(folder);
  } catch (const RunError& error) {
    throw InputError(error.what(), kRemedy);
  }
  return ::open((folder / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
}

}  // namespace

FolderLock::FolderLock(const std::filesystem::path& folder) : descriptor_(open_lock_file(folder)) {
  if (descriptor_.number() >= 0 && ::flock(descriptor_.number(), LOCK_EX | LOCK_NB) == 0) return;
  const int cause = errno;
  if (cause == EWOULDBLOCK) {
    throw InputError("another run is using ", folder, "; wait for it to end, or choose another output_dir");
  }
  throw InputError("cannot lock ", folder, ": ", std::generic_category().message(cause), kRemedy);
}

}  // namespace ckpt
