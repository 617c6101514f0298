#include "device/gpu/runtime.h"

#include "emulator/card.h"
#include "emulator/device_memory.h"
#include "emulator/stream.h"

namespace ckpt::gpu {
namespace {

constexpr int64_t kCardBytes = int64_t{16} << 30;

}  // namespace

const Survey& survey() {
  static const Survey found = [] {
    Survey made;
    for (const emulator::Card& card : emulator::cards()) {
      made.cards.push_back({"Emulated sm_" + std::to_string(card.capability), std::to_string(made.cards.size()),
                            card.capability, kCardBytes});
    }
    if (made.cards.empty()) made.error = "no card is emulated";
    return made;
  }();
  return found;
}

int cuda_version() {
  return 13000;
}

void prepare(int index) {
  emulator::set_current_card(index);
}

TensorBytes tensor_bytes(int /*index*/) {
  return {emulator::device_bytes().held, emulator::device_bytes().peak};
}

void reset_peak_bytes(int /*index*/) {
  emulator::device_bytes().peak = emulator::device_bytes().held.load();
}

void limit_tensor_bytes(int /*index*/, int64_t bytes) {
  emulator::device_bytes().limit = bytes;
}

int64_t available_bytes(int /*index*/) {
  return kCardBytes;
}

bool pin_memory(void* start, size_t bytes) {
  emulator::pin(start, bytes);
  return true;
}

void unpin_memory(void* start) {
  emulator::unpin(start);
}

GpuStream current_stream() {
  return emulator::Stream::current().handle();
}

}  // namespace ckpt::gpu
