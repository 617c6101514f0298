#include <charconv>
#include <functional>
#include <iomanip>

#include "base/durable_file.h"
#include "base/log.h"
#include "base/staged_folder.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/manifest.h"
#include "checkpoint/shard_writer.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCheckpointsName = "checkpoints";
constexpr const char* kShardName = "shard-00000.safetensors";
constexpr std::string_view kStepPrefix = "step-";

std::string step_name(int64_t step) {
  return concat(kStepPrefix, std::setfill('0'), std::setw(6), step);
}

/// Only a name that `step_name` gives counts, so a user's "step-000200.backup" is never resumed from or pruned.
std::optional<int64_t> step_of(const fs::path& path) {
  const std::string name = path.filename();
  if (!name.starts_with(kStepPrefix)) return std::nullopt;
  int64_t step = 0;
  std::from_chars(name.data() + kStepPrefix.size(), name.data() + name.size(), step);
  return name == step_name(step) ? std::optional(step) : std::nullopt;
}

std::map<int64_t, fs::path, std::greater<>> newest_first(const fs::path& folder) {
  std::map<int64_t, fs::path, std::greater<>> steps;
  for (const fs::path& path : list_folder(folder)) {
    if (const std::optional<int64_t> step = step_of(path)) steps.emplace(*step, path);
  }
  return steps;
}

/// Empty, with the reason in `fault`, unless every byte verifies.
std::optional<Checkpoint> open_if_whole(const fs::path& path, std::string& fault) try {
  Checkpoint checkpoint(path);
  if (step_of(path) != checkpoint.record().step) {
    refuse_damaged(path, concat("it holds step ", checkpoint.record().step));
  }
  checkpoint.verify();
  return checkpoint;
} catch (const NewerFormatError&) {
  throw;
} catch (const Error& error) {
  fault = error.what();
  return std::nullopt;
}

std::optional<Checkpoint> newest_whole_in(const fs::path& folder) {
  std::vector<std::string> faults;
  for (const auto& [step, path] : newest_first(folder)) {
    std::string fault;
    if (std::optional<Checkpoint> checkpoint = open_if_whole(path, fault)) {
      for (const std::string& passed_over : faults) log::warning("falling back to step ", step, ": ", passed_over);
      return checkpoint;
    }
    faults.push_back(fault);
  }
  if (faults.empty()) return std::nullopt;
  throw InputError("no checkpoint in ", folder, " is whole: ", faults.front(),
                   ", or remove that folder to train from the start");
}

/// What a killed save or prune left under a hidden name.
void remove_leftovers(const fs::path& folder) {
  for (const fs::path& path : list_folder(folder)) {
    if (path.filename().string().starts_with(concat('.', kStepPrefix))) remove_tree(path);
  }
}

/// Higher steps than the one just saved are damaged ones that the run fell back from, so they do not count.
void prune(const fs::path& folder, int64_t saved_step, int64_t keep) {
  int64_t kept = 1;
  for (const auto& [step, path] : newest_first(folder)) {
    if (step < saved_step && ++kept > keep) discard_folder(path);
  }
}

/// Old files that cannot be removed, as on NFS while they are being read, are no reason to end a run.
void tidy(const std::function<void()>& removal) try { removal(); } catch (const RunError& error) {
  log::warning(error.what(), "; the next save will try again");
}

}  // namespace

CheckpointFolder::CheckpointFolder(const fs::path& output_dir) : folder_(output_dir / kCheckpointsName) {}

std::optional<Checkpoint> CheckpointFolder::newest_whole() const {
  return newest_whole_in(folder_);
}

fs::path CheckpointFolder::save(const RunRecord& record, const std::vector<TensorSpec>& tensors,
                                const FloatSource& source, int64_t keep) const {
  fs::path target = folder_ / step_name(record.step);
  // Replacing takes two renames, and a crash between them could lose a run's only whole checkpoint.
  if (std::string fault; const std::optional<Checkpoint> existing = open_if_whole(target, fault)) {
    if (same_record(existing->record(), record)) return target;
    throw RunError(target, " already holds this step of a different run; choose another output_dir");
  }
  tidy([&] { remove_leftovers(folder_); });

  std::vector<TensorRange> ranges;
  ranges.reserve(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) ranges.push_back({i, 0, tensors[i].elements()});
  Manifest manifest{record, kChunkElements, {}, {}};
  StagedFolder staged(target);
  write_shard(staged.path() / kShardName, tensors, StoredType::kFp32, ranges, source, manifest);
  write_file(staged.path() / kManifestFile, encode_manifest(manifest));
  staged.commit();

  tidy([&] { prune(folder_, record.step, keep); });
  return target;
}

Checkpoint open_checkpoint_or_run(const fs::path& path) {
  fs::path folder = fs::absolute(path).lexically_normal();
  if (!folder.has_filename()) folder = folder.parent_path();
  if (std::error_code unknown; !fs::is_directory(folder, unknown)) {
    throw InputError(path, " is not a folder; name a checkpoint or a run's output folder");
  }
  const bool is_run = fs::is_directory(folder / kCheckpointsName);
  if (!is_run && (step_of(folder) || fs::exists(folder / kManifestFile))) {
    Checkpoint checkpoint(folder);
    checkpoint.verify();
    return checkpoint;
  }
  std::optional<Checkpoint> newest = newest_whole_in(is_run ? folder / kCheckpointsName : folder);
  if (!newest) throw InputError(path, " holds no checkpoint; name a checkpoint or a run's output folder");
  return *std::move(newest);
}

}  // namespace ckpt
