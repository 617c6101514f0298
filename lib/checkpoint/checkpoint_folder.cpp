#include "checkpoint/checkpoint_folder.h"

#include <unistd.h>

#include <charconv>
#include <iomanip>

#include "base/durable_file.h"
#include "base/log.h"
#include "base/scratch_file.h"
#include "base/staged_folder.h"
#include "checkpoint/manifest.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCheckpointsName = "checkpoints";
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

/// Empty, with the reason in `fault`, unless it passes the check.
std::optional<Checkpoint> open_if_whole(const fs::path& path, const CheckpointCheck& check, std::string& fault) try {
  Checkpoint checkpoint(path);
  if (step_of(path) != checkpoint.record().step) {
    refuse_damaged(path, concat("it holds step ", checkpoint.record().step));
  }
  check(checkpoint);
  return checkpoint;
} catch (const NewerFormatError&) {
  throw;
} catch (const Error& error) {
  fault = error.what();
  return std::nullopt;
}

std::optional<Checkpoint> newest_whole_in(const fs::path& folder, const CheckpointCheck& check) {
  std::vector<std::string> faults;
  for (const auto& [step, path] : newest_first(folder)) {
    std::string fault;
    if (std::optional<Checkpoint> checkpoint = open_if_whole(path, check, fault)) {
      for (const std::string& passed_over : faults) log::warning("falling back to step ", step, ": ", passed_over);
      return checkpoint;
    }
    faults.push_back(fault);
  }
  if (faults.empty()) return std::nullopt;
  throw InputError("no checkpoint in ", folder, " is whole: ", faults.front(),
                   ", or remove that folder to train from the start");
}

/// Higher steps than the one just saved are damaged ones that the run fell back from, so they do not count.
void prune(const fs::path& folder, const RunRecord& saved, int64_t keep) {
  int64_t kept = 1;
  for (const auto& [step, path] : newest_first(folder)) {
    const bool is_best = saved.best && saved.best->step == step;
    if (step < saved.step && ++kept > keep && !is_best) discard_folder(path);
  }
}

void write_own_shards(const fs::path& folder, const SaveRequest& request, int rank, Manifest& manifest) {
  // On a network file system, another machine's new folder may not show until it is asked for.
  make_folders(folder);
  const auto write = [&](const std::vector<TensorRange>& ranges, StoredType type, const char* suffix) {
    const std::string name = concat("shard-", std::setfill('0'), std::setw(5), rank, suffix, ".safetensors");
    if (!ranges.empty())
      write_shard(folder / name, request.tensors, type, ranges, request.source, manifest, request.cache);
  };
  write(request.fp32_ranges, StoredType::kFp32, "");
  write(request.bf16_ranges, StoredType::kBf16, "-bf16");
}

/// Opening it shows that the slices cover every tensor, and that every rank's file is there with its full size.
void require_complete(const fs::path& staged) try { Checkpoint{staged}; } catch (const InputError& error) {
  throw RunError("the ranks' files do not make a checkpoint: ", error.what(),
                 ". Every rank must see the same output_dir");
}

/// Old files that cannot be removed, as on NFS while they are being read, are no reason to end a run.
void tidy(const std::function<void()>& removal) try { removal(); } catch (const RunError& error) {
  log::warning(error.what(), "; the next save will try again");
}

}  // namespace

CheckpointFolder::CheckpointFolder(const fs::path& output_dir) : folder_(output_dir / kCheckpointsName) {}

fs::path CheckpointFolder::path_of(int64_t step) const {
  return folder_ / step_name(step);
}

std::vector<int64_t> CheckpointFolder::steps() const {
  std::vector<int64_t> steps;
  for (const auto& [step, path] : newest_first(folder_)) steps.push_back(step);
  return steps;
}

std::optional<Checkpoint> CheckpointFolder::newest_whole(const CheckpointCheck& check) const {
  return newest_whole_in(folder_, check);
}

void CheckpointFolder::remove_leftovers() const {
  tidy([&] {
    for (const fs::path& path : list_folder(folder_)) {
      if (path.filename().string().starts_with(concat('.', kStepPrefix))) remove_tree(path);
    }
  });
}

void CheckpointFolder::require_writable() const {
  if (!fs::exists(fs::symlink_status(folder_)) || ::access((folder_ / ".").c_str(), W_OK) == 0) return;
  const std::string cause = std::generic_category().message(errno);
  throw InputError("output_dir: no checkpoint could be saved in ", folder_, ": ", cause,
                   "; make it a folder that can be written, or choose another output_dir");
}

void CheckpointFolder::require_room(int64_t checkpoint_bytes, int64_t most_at_once, int64_t export_bytes,
                                    int64_t scratch_bytes) const {
  const DiskInfo disk(folder_);
  const int64_t free = disk.free_bytes;
  const auto held = static_cast<int64_t>(newest_first(folder_).size());
  if (const int64_t least = scratch_bytes + checkpoint_bytes + (held == 0 ? export_bytes : 0); free < least) {
    throw RunError("output_dir: ", disk.existing, " has ", format_bytes(free), " free, and the run needs ",
                   format_bytes(least), scratch_bytes > 0 ? " to save and to offload" : " to save",
                   "; free some space, or choose a folder on another disk",
                   scratch_bytes > 0 ? " for it or for memory.offload_dir" : "");
  }
  // checkpoint.keep may be so large that the bytes would overflow.
  const int64_t to_come = std::min(most_at_once - held, (int64_t{1} << 62) / std::max<int64_t>(1, checkpoint_bytes));
  if (const int64_t most = to_come * checkpoint_bytes + export_bytes + scratch_bytes; free < most) {
    log::warning(disk.existing, " has ", format_bytes(free), " free, and a long run will need ", format_bytes(most),
                 "; free some space, or lower checkpoint.keep");
  }
}

fs::path CheckpointFolder::save(const SaveRequest& request, Channel& ranks) const {
  const RunRecord& record = request.record;
  fs::path target = path_of(record.step);
  std::optional<StagedFolder> staged;
  ranks.together([&] {
    if (!ranks.leads()) return;
    // Replacing takes two renames, and a crash between them could lose a run's only whole checkpoint.
    if (std::string fault;
        const std::optional<Checkpoint> existing = open_if_whole(target, &Checkpoint::verify, fault)) {
      if (same_record(existing->record(), record)) return;
      throw RunError(target, " already holds this step of a different run; choose another output_dir");
    }
    remove_leftovers();
    staged.emplace(target);
  });
  if (ranks.broadcast(staged ? "staged" : "").empty()) return target;

  Manifest manifest{record, kChunkElements, {}, {}};
  ranks.together([&] { write_own_shards(staging_path(target), request, ranks.rank(), manifest); });
  const std::vector<std::string> parts = ranks.gather(ranks.leads() ? "" : encode_part(manifest));
  ranks.together([&] {
    if (!ranks.leads()) return;
    request.before_commit();
    for (size_t rank = 1; rank < parts.size(); ++rank) merge_part(parts[rank], manifest);
    write_file(staged->path() / kManifestFile, encode_manifest(manifest));
    require_complete(staged->path());
    staged->commit();
    tidy([&] { prune(folder_, record, request.keep); });
  });
  return target;
}

fs::path run_of(const Checkpoint& checkpoint) {
  // A run's checkpoints may be a link to another disk, and a checkpoint may be named through a link.
  for (const fs::path& folder : {fs::absolute(checkpoint.folder()), fs::canonical(checkpoint.folder())}) {
    if (folder.parent_path().filename() == kCheckpointsName) return fs::canonical(folder.parent_path().parent_path());
  }
  return {};
}

Checkpoint open_checkpoint_or_run(const fs::path& path, const CheckpointCheck& check) {
  fs::path folder = fs::absolute(path).lexically_normal();
  if (!folder.has_filename()) folder = folder.parent_path();
  if (std::error_code unknown; !fs::is_directory(folder, unknown)) {
    throw InputError(path, " is not a folder; name a checkpoint or a run's output folder");
  }
  const bool is_run = fs::is_directory(folder / kCheckpointsName);
  if (!is_run && (step_of(folder) || fs::exists(folder / kManifestFile))) {
    Checkpoint checkpoint(folder);
    check(checkpoint);
    return checkpoint;
  }
  std::optional<Checkpoint> newest = newest_whole_in(is_run ? folder / kCheckpointsName : folder, check);
  if (!newest) throw InputError(path, " holds no checkpoint; name a checkpoint or a run's output folder");
  return *std::move(newest);
}

}  // namespace ckpt
