// Preloaded by a test: rank 1's file of step 4 takes five seconds to sync.

#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

extern "C" int fsync(
    int descriptor) {  // NOLINT(readability-inconsistent-declaration-parameter-name): glibc's is reserved
  const std::string path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
  if (path.find("step-000004.tmp/shard-00001") != std::string::npos) {
    std::cout << "slowed" << std::flush;
    sleep(5);
  }
  return static_cast<int>(syscall(SYS_fsync, descriptor));
}
