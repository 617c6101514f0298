#include "data/cache/file_hash.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "base/durable_file.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "data/cache/checked_text.h"

namespace ckpt::data {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kReadBytes = int64_t{1} << 20;
/// File times are coarse, so a file that was written this recently could change again and keep them.
constexpr std::time_t kSettledSeconds = 2;

struct stat status_of(const fs::path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) == 0) return status;
  throw InputError("cannot read ", file, ": ", std::generic_category().message(errno), "; check the path");
}

}  // namespace

std::string file_identity(const fs::path& file) {
  const struct stat status = status_of(file);
  return concat(status.st_dev, '-', status.st_ino, '-', status.st_size, '-', status.st_mtim.tv_sec, '.',
                status.st_mtim.tv_nsec, '-', status.st_ctim.tv_sec, '.', status.st_ctim.tv_nsec);
}

std::string content_hash(const fs::path& file, const fs::path& memo_folder) {
  // A memo is a symbolic link whose target is the hash: that appears whole, however many processes write it.
  const std::string identity = file_identity(file);
  const fs::path memo = memo_folder / identity;
  std::error_code no_memo;
  if (fs::exists(fs::symlink_status(memo, no_memo))) {
    if (const auto known = checked_text(identity, fs::read_symlink(memo, no_memo).native())) return *known;
    log::warning("the token cache's record of the hash of ", file, " is damaged; hashing the file again");
    fs::remove(memo, no_memo);
  }

  const bool settled = std::time(nullptr) - status_of(file).st_ctim.tv_sec > kSettledSeconds;
  const InputFile input(file);
  Hasher hasher;
  for (int64_t offset = 0; offset < input.size(); offset += kReadBytes) {
    hasher.add(bytes_of(input.read_string(offset, std::min(kReadBytes, input.size() - offset))));
  }
  if (settled) fs::create_symlink(with_checksum(identity, hasher.hex()), memo, no_memo);
  return hasher.hex();
}

}  // namespace ckpt::data
