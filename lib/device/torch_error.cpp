#include "device/torch_error.h"

#include <c10/util/Exception.h>

#include "base/replace.h"

namespace ckpt {

std::string plain_message(const std::exception& error) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  const std::string message = from_torch != nullptr ? from_torch->what_without_backtrace() : error.what();
  // NCCL's first line names only a kind of error, and the cause follows. Elsewhere the rest is general advice.
  if (message.find("NCCL") == std::string::npos) return message.substr(0, message.find('\n'));
  return replace_all(message.substr(0, message.find("\nException raised from")), "\n", " ");
}

Error as_error(const std::exception& error) {
  if (const auto* ours = dynamic_cast<const Error*>(&error)) return *ours;
  if (dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr) {
    return MemoryError(
        "out of device memory in spite of the plan. If another program has taken some, set memory.budget to what is "
        "left; otherwise raise it, or lower train.micro_batch_size. `ckpt-train plan` shows what would fit");
  }
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return MemoryError(
        "out of host memory; set memory.host_budget, and on a CPU memory.budget, to what is free. `ckpt-train plan` "
        "shows what would fit");
  }
  const std::string message = plain_message(error);
  if (message.starts_with("Storage size calculation overflowed")) {
    return MemoryError("a tensor would be larger than any memory (", message, "); use shorter rows or a smaller batch");
  }
  return RunError(message);
}

}  // namespace ckpt
