#include "train/run_start.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "config/load.h"
#include "load/hardware.h"
#include "source/base_check.h"
#include "train/run_folder.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

Settings requested_settings(const RunRequest& request, const std::optional<Checkpoint>& named) {
  if (!request.config.empty()) return load_settings(request.config, request.overrides);
  if (!named && !request.overrides.empty()) return load_settings({}, request.overrides);
  if (!named) {
    throw InputError(
        "nothing to do; give --config FILE, --set KEY=VALUE or --resume FOLDER, start with `ckpt-train "
        "init`, or see --help");
  }
  std::vector<std::string> overrides = request.overrides;
  if (const fs::path run = run_of(*named); !run.empty())
    overrides.insert(overrides.begin(), "output_dir=" + run.string());
  return recorded_settings(*named, overrides);
}

void require_allowed_changes(const RunRequest& request, const Settings& recorded, const Settings& settings) {
  std::string changes;
  std::string flags;
  for (const SettingChange& change : result_changing_differences(recorded, settings)) {
    if (change.key.starts_with("model.") && change.key != "model.dropout") {
      throw InputError(change.key,
                       " differs from the checkpoint's, and a run cannot change its model or what it "
                       "freezes; restore it, or choose a new output_dir");
    }
    if (change.key == "optimizer.name" || change.key == "train.objective") {
      throw InputError(change.key, " was ", change.before, " and is now ", change.after,
                       ", which a run cannot change; restore it, or name this run in model.from and choose a new "
                       "output_dir");
    }
    if (std::ranges::count(request.allowed_changes, change.key) > 0) continue;
    changes += concat(changes.empty() ? "" : ", ", change.key, " was ", change.before, " and is now ", change.after);
    flags += concat(" --allow-change ", change.key);
  }
  // "auto" has these two as it chose them for the old device, unless they may change as well.
  for (const char* key : {"train.precision", "train.micro_batch_size"}) {
    if (flags.find("train.device") != std::string::npos && flags.find(key) == std::string::npos) {
      flags += concat(" --allow-change ", key);
    }
  }
  if (changes.empty()) return;
  throw InputError("resuming would change the result: ", changes, "; restore that, choose a new output_dir, or add",
                   flags);
}

/// A resume reads its rows as the run did, unless it is allowed to change them anyway.
void adopt_recorded_rows(const RunRequest& request, const DataSettings& recorded, DataSettings& data) {
  // "auto" never stood for a file or for texts in the config, so leaving those out is a change.
  const bool may_have_been_auto =
      recorded.chat_format.style == ChatStyle::kModel || recorded.chat_format.style == ChatStyle::kChatMl;
  if (data.chat_format.style == ChatStyle::kAuto && may_have_been_auto &&
      std::ranges::count(request.allowed_changes, "data.chat_format") == 0) {
    data.chat_format = recorded.chat_format;
  }
  data.context.rules = request.allows_other_rows() ? RowContext::kCurrentRules : recorded.context.rules;
  if (!recorded.context.date.empty()) data.context.date = recorded.context.date;
}

std::optional<Checkpoint> open_named(const RunRequest& request, const CheckpointCheck& check) {
  return request.resume.empty() ? std::nullopt : std::optional(open_checkpoint_or_run(request.resume, check));
}

RunStart choose_as_leader(const RunRequest& request, const KnownDamage& damage) {
  const CheckpointCheck undamaged = [&](const Checkpoint& checkpoint) {
    if (damage.contains(checkpoint.folder())) throw InputError(damage.at(checkpoint.folder()));
  };
  RunStart start;
  start.checkpoint = open_named(request, undamaged);
  start.settings = requested_settings(request, start.checkpoint);
  const fs::path& folder = start.settings.output_dir;
  if (folder.empty()) throw InputError("output_dir is not set; name the folder for checkpoints and the final model");
  if (!fs::exists(folder)) return start;

  RunFolder::require_usable(folder);
  start.lock = std::make_unique<FolderLock>(folder);
  start.saved_steps = CheckpointFolder(folder).steps();
  if (!start.checkpoint) {
    start.checkpoint = CheckpointFolder(folder).newest_whole(undamaged);
  } else if (!fs::equivalent(request.resume, folder)) {
    const auto is_named = [&](const Checkpoint& other) {
      return fs::equivalent(other.folder(), start.checkpoint->folder());
    };
    const auto newest = CheckpointFolder(folder).newest_whole([&](const Checkpoint& other) {
      if (!is_named(other)) other.verify();
    });
    if (newest && !is_named(*newest)) {
      throw InputError("output_dir already holds ", newest->folder(),
                       "; leave out --resume to go on from that, or "
                       "add --set output_dir=NEW_FOLDER to go on from ",
                       start.checkpoint->folder());
    }
  }
  return start;
}

}  // namespace

bool RunRequest::allows_other_rows() const {
  return std::ranges::any_of(allowed_changes, [](const std::string& key) {
    return key.starts_with("data.") && key != "data.shuffle" && key != "data.eval" && key != "data.max_eval_rows";
  });
}

void refuse_unused_changes(const Checkpoint& checkpoint, const Settings& settings,
                           const std::string& data_fingerprint) {
  // The other keys end the run, pick its model, name the hardware that exports it, or show in the rows.
  constexpr auto kStepKeys =
      std::to_array<std::string_view>({"optimizer.", "train.batch_size", "train.seed", "train.label_smoothing",
                                       "train.dpo_beta", "model.dropout", "data.shuffle"});
  std::string unused = data_fingerprint == checkpoint.record().data_fingerprint ? "" : "rows of data.train";
  for (const SettingChange& change : result_changing_differences(recorded_settings(checkpoint, {}), settings)) {
    const auto names_it = [&](std::string_view key) { return change.key.starts_with(key); };
    if (unused.empty() && std::ranges::any_of(kStepKeys, names_it)) unused = change.key;
  }
  if (unused.empty()) return;
  const fs::path run = run_of(checkpoint);
  throw InputError("this run is finished, at step ", checkpoint.record().step, ", so no step would use the new ",
                   unused, "; to train its model further, leave out --resume, set model.from to ",
                   run.empty() ? checkpoint.folder() : run, " and choose a new output_dir");
}

TrainSettings peek_at_training(const RunRequest& request) try {
  if (request.config.empty()) return requested_settings(request, open_named(request, [](const Checkpoint&) {})).train;
  std::error_code unreadable;
  return fs::is_regular_file(request.config, unreadable) ? requested_settings(request, {}).train : TrainSettings();
} catch (const Error&) {
  return {};
}

RunStart find_start(const RunRequest& request, const KnownDamage& damage, Channel& ranks) {
  for (const std::string& key : request.allowed_changes) require_known_key(key, "--allow-change");
  RunStart start = ranks.leads() ? choose_as_leader(request, damage) : RunStart();
  const std::string chosen = ranks.broadcast(start.checkpoint ? start.checkpoint->folder() : "");
  if (!ranks.leads()) {
    if (!chosen.empty()) start.checkpoint.emplace(chosen);
    start.settings = requested_settings(request, request.resume.empty() ? std::nullopt : start.checkpoint);
  }
  start.settings.data.context.date = ranks.broadcast(RowContext::today());
  if (start.checkpoint) {
    const Settings recorded = recorded_settings(*start.checkpoint, {});
    const bool device_was_auto = start.settings.train.device == DeviceChoice::kAuto;
    adopt_recorded(start.settings.train, recorded.train, request.allowed_changes);
    start.is_kept_on_cpu = device_was_auto && start.settings.train.device == DeviceChoice::kCpu;
    adopt_recorded_rows(request, recorded.data, start.settings.data);
    require_allowed_changes(request, recorded, start.settings);
    require_same_base(*start.checkpoint, recorded, start.settings);
  }
  return start;
}

}  // namespace ckpt
