#include "device/gpu/driver.h"

#include <dlfcn.h>

#include <fstream>
#include <string>

namespace ckpt {
namespace {

// CUDA's error codes.
constexpr int kStubLibrary = 34;
constexpr int kNoDevice = 100;

/// The driver's functions return an error code.
template <typename Argument>
int call(void* library, const char* name, Argument argument) {
  void* function = dlsym(library, name);
  return function != nullptr ? reinterpret_cast<int (*)(Argument)>(function)(argument) : kStubLibrary;
}

std::string first_word(const std::filesystem::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

}  // namespace

std::optional<Driver> ask_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY);
  if (library == nullptr) return std::nullopt;
  Driver driver{};
  const int status = call(library, "cuInit", 0U);
  if (status == kStubLibrary) return std::nullopt;  // A toolkit's placeholder, for linking.
  call(library, "cuDriverGetVersion", &driver.cuda_version);
  if (status == 0) call(library, "cuDeviceGetCount", &driver.cards);
  driver.error = status == kNoDevice ? 0 : status;
  return driver;
}

bool has_card_on_bus(const std::filesystem::path& root) {
  std::error_code no_bus;
  for (const auto& device : std::filesystem::directory_iterator(root / "sys/bus/pci/devices", no_bus)) {
    const bool is_display_class = first_word(device.path() / "class").starts_with("0x03");
    if (is_display_class && first_word(device.path() / "vendor") == "0x10de") return true;
  }
  return false;
}

}  // namespace ckpt
