// Preloaded by tests: once the path FAIL_AFTER exists, the call FAIL_CALL on a scratch file fails with FAIL_ERRNO.

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>

namespace {

bool fails(std::string_view call, int descriptor) {
  if (call != std::getenv("FAIL_CALL") || !std::filesystem::exists(std::getenv("FAIL_AFTER"))) return false;
  const std::string path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
  errno = std::stoi(std::getenv("FAIL_ERRNO"));
  return path.find("ckpt-train-scratch") != std::string::npos;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones
extern "C" ssize_t pread(int descriptor, void* to, size_t bytes, off_t offset) {
  return fails("pread", descriptor) ? -1 : syscall(SYS_pread64, descriptor, to, bytes, offset);
}

extern "C" ssize_t pwrite(int descriptor, const void* from, size_t bytes, off_t offset) {
  return fails("pwrite", descriptor) ? -1 : syscall(SYS_pwrite64, descriptor, from, bytes, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
