#include "train/disk_space.h"

#include <sys/resource.h>

#include <utility>

#include "base/log.h"
#include "base/scratch_file.h"
#include "base/staged_folder.h"
#include "checkpoint/checkpoint_folder.h"
#include "export/carried_parts.h"
#include "source/start_copy.h"
#include "train/saved_state.h"

namespace ckpt {
namespace {

void check_file_size_limit(int64_t largest_file) {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  if (std::cmp_greater_equal(limit.rlim_cur, largest_file)) return;
  log::warning("`ulimit -f` allows files of ", format_bytes(static_cast<int64_t>(limit.rlim_cur)),
               ", and this run writes up to ", format_bytes(largest_file), " in one; raise it");
}

}  // namespace

void remove_leftovers(const std::filesystem::path& output_dir) {
  CheckpointFolder(output_dir).remove_leftovers();
  remove_scratch_leftovers(output_dir);
  for (const char* name : {"model", kBaseCopyFolder, kBaseAdapterCopyFolder}) remove_staged(output_dir / name);
}

void require_disk_space(const Settings& settings, RunInputs& inputs, int ranks, int64_t offloaded_bytes) {
  const Model& model = inputs.model;
  const auto fp32_bytes = [&](const std::vector<bool>& chosen) {
    return model.elements(chosen) * int64_t{sizeof(float)};
  };
  const std::vector all(model.parameters.size(), true);
  int64_t exported = fp32_bytes(model.adapters.empty() ? all : inputs.trainable);
  if (model.adapters.empty()) {
    for (const TensorSpec& tensor : carried_tensors(model, inputs.base))
      exported += tensor.elements() * int64_t{sizeof(float)};
  }
  const int64_t saved = checkpoint_bytes(model, inputs.trainable, settings);
  const StartModels kept = inputs.base.models_to_keep();
  require_place_for_copies(kept, settings);
  const int64_t copied = kept.base != nullptr && !kept.base->is_written() ? fp32_bytes(all) : 0;
  // A new checkpoint is committed before the oldest goes.
  const int64_t most_at_once = settings.checkpoint.keep + (settings.eval.best_metric ? 2 : 1);

  const CheckpointFolder checkpoints(settings.output_dir);
  checkpoints.require_writable();
  const bool shares_disk = DiskInfo(settings.offload_folder()).identity == DiskInfo(settings.output_dir).identity;
  checkpoints.require_room(saved, most_at_once, exported + copied, shares_disk ? offloaded_bytes : 0);
  check_file_size_limit(std::max(saved / ranks, exported));
}

}  // namespace ckpt
