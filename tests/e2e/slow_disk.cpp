// Preloaded by tests: a file whose path ends in SLOW_FILE takes SLOW_SECONDS to sync.

#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's name is a reserved one
extern "C" int fsync(int descriptor) {
  const std::string path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
  if (path.ends_with(std::getenv("SLOW_FILE"))) {
    std::cout << "slowed\n" << std::flush;
    sleep(std::stoi(std::getenv("SLOW_SECONDS")));
  }
  return static_cast<int>(syscall(SYS_fsync, descriptor));
}
