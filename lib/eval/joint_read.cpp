#include "eval/joint_read.h"

#include <algorithm>

namespace ckpt {

void read_jointly(Trainer& trainer, Channel& ranks, const std::function<void()>& read) {
  std::string fault;
  try {
    read();
  } catch (const RunError& error) {
    fault = error.what();
  }
  if (std::ranges::max(trainer.share({fault.empty() ? 0.0 : 1.0}))[0] == 0) return;
  throw UnreadableRows(std::ranges::max(ranks.all_gather(fault)));
}

}  // namespace ckpt
