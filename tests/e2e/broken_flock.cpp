// Preloaded by tests. With BROKEN_FLOCK=fail there are no locks, as on Lustre mounted without `flock`, and as there a
// rename takes no flags. With BROKEN_FLOCK=noop every lock is granted at once, which is how `localflock` and NFS's
// `nolock` look to processes on different machines.

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string_view>

namespace {

bool grants_every_lock() {
  const char* mode = std::getenv("BROKEN_FLOCK");
  return mode != nullptr && std::string_view(mode) == "noop";
}

int fail_with(int cause) {
  errno = cause;
  return -1;
}

}  // namespace

extern "C" int flock(int /*descriptor*/, int /*operation*/) {
  return grants_every_lock() ? 0 : fail_with(ENOSYS);
}

extern "C" int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
  if (flags != 0 && !grants_every_lock()) return fail_with(EINVAL);
  return static_cast<int>(syscall(SYS_renameat2, from_folder, from, to_folder, to, flags));
}
