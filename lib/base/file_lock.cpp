#include "base/file_lock.h"

#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

namespace ckpt {
namespace {

LockResult lock(const Descriptor& file, int operation) {
  if (TEMP_FAILURE_RETRY(::flock(file.number(), operation)) == 0) return LockResult::kHeld;
  return errno == EWOULDBLOCK ? LockResult::kBusy : LockResult::kUnsupported;
}

}  // namespace

LockResult try_lock(const Descriptor& file) {
  return lock(file, LOCK_EX | LOCK_NB);
}

LockResult wait_for_lock(const Descriptor& file) {
  return lock(file, LOCK_EX);
}

}  // namespace ckpt
