// Preloaded by tests. With BROKEN_FLOCK=fail there are no locks, as on Lustre mounted without `flock`. With
// BROKEN_FLOCK=noop every lock is granted at once, which is how `localflock` and NFS's `nolock` look to processes on
// different machines.

#include <cerrno>
#include <cstdlib>
#include <string_view>

extern "C" int flock(int /*descriptor*/, int /*operation*/) {
  const char* mode = std::getenv("BROKEN_FLOCK");
  if (mode != nullptr && std::string_view(mode) == "noop") return 0;
  errno = ENOSYS;
  return -1;
}
