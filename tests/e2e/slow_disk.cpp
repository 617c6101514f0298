// Preloaded by tests: a file whose path ends in SLOW_FILE takes SLOW_SECONDS to sync, or with 0 until standard input
// ends. If DISK_BYTES is set, the disk has that size and holds nothing but DISK_FOLDER.

#include <dlfcn.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's name is a reserved one
extern "C" int fsync(int descriptor) {
  const std::string path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
  if (path.ends_with(std::getenv("SLOW_FILE"))) {
    std::cout << "slowed\n" << std::flush;
    if (const int seconds = std::stoi(std::getenv("SLOW_SECONDS")); seconds > 0) {
      sleep(seconds);
    } else {
      std::cin.get();
    }
  }
  return static_cast<int>(syscall(SYS_fsync, descriptor));
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones
extern "C" int statvfs(const char* path, struct statvfs* disk) noexcept {
  const auto real = reinterpret_cast<int (*)(const char*, struct statvfs*)>(dlsym(RTLD_NEXT, "statvfs"));
  const int outcome = real(path, disk);
  if (outcome != 0 || std::getenv("DISK_BYTES") == nullptr) return outcome;
  uint64_t free = std::stoull(std::getenv("DISK_BYTES"));
  for (const auto& entry : std::filesystem::recursive_directory_iterator(std::getenv("DISK_FOLDER"))) {
    if (entry.is_regular_file()) free -= std::min<uint64_t>(free, entry.file_size());
  }
  disk->f_bavail = free / disk->f_frsize;
  return 0;
}
