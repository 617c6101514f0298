#pragma once

#include <c10/util/intrusive_ptr.h>

#include <chrono>
#include <string>
#include <vector>

#include "device/backend.h"

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

// What the CUDA back end and the collectives need of CUDA. A program links one implementation of these functions and of
// `kernels::launch`: cuda.cpp with nccl.cpp, absent.cpp in a build without CUDA, or the tests' emulated GPU.

namespace ckpt::gpu {

struct Card {
  std::string name;
  std::string identity;  ///< The same for the same card, whatever number a process knows it by.
  int capability;        ///< 86 for compute capability 8.6.
  int64_t bytes;
};

/// What the CUDA runtime finds.
struct Survey {
  std::vector<Card> cards;
  std::string error;  ///< The runtime's reason, if there are no cards.
};

/// Asks once, and makes no context on any card, so a launcher may call it.
const Survey& survey();

/// The CUDA that this program was built with, 13000 for 13.0; 0 without one.
int cuda_version();

/// "2.28.9"; empty without CUDA.
std::string nccl_version();

/// Makes that card this process's own.
void prepare(int index);

TensorBytes tensor_bytes(int index);
void reset_peak_bytes(int index);
void limit_tensor_bytes(int index, int64_t bytes);
int64_t available_bytes(int index);

/// Page-locks host memory, so that a GPU can copy it while it computes. False if the system refuses.
bool pin_memory(void* start, size_t bytes);
void unpin_memory(void* start);

GpuStream current_stream();

c10::intrusive_ptr<c10d::Backend> connect_ranks(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                                                std::chrono::milliseconds timeout);

}  // namespace ckpt::gpu
