#include "source/start_copy.h"

#include <array>

#include "base/durable_file.h"
#include "base/error.h"
#include "base/log.h"
#include "base/staged_folder.h"
#include "checkpoint/checkpoint_folder.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

std::array<std::pair<const StoredModel*, fs::path>, 2> places_of(const StartModels& models, const fs::path& run) {
  return {{{models.base, run / kBaseCopyFolder}, {models.adapter, run / kBaseAdapterCopyFolder}}};
}

bool lies_at(const StoredModel* model, const fs::path& place) {
  std::error_code absent;
  return model != nullptr && fs::equivalent(model->folder(), place, absent);
}

}  // namespace

std::optional<fs::path> usable_start_copy(const Settings& settings, const Checkpoint* checkpoint) {
  if (checkpoint != nullptr) {
    if (auto own = start_copy_in(run_of(*checkpoint))) return own;
  }
  const std::string& from = settings.model.from;
  const bool is_wanted = checkpoint != nullptr || (from.starts_with('/') && !fs::exists(from));
  const std::optional<fs::path> copy = start_copy_in(settings.output_dir);
  return is_wanted && copy && is_copy_of(*copy, from) ? copy : std::nullopt;
}

std::optional<fs::path> base_copy_beside(const fs::path& adapter) {
  if (adapter.empty()) return std::nullopt;
  const fs::path folder = fs::canonical(adapter);
  const fs::path base = folder.parent_path() / kBaseCopyFolder;
  const bool is_of_run = folder.filename() == "model" || folder.filename() == kBaseAdapterCopyFolder;
  return is_of_run && is_start_copy(base) ? std::optional(base) : std::nullopt;
}

void require_place_for_copies(const StartModels& models, const Settings& settings) {
  const fs::path& run = settings.output_dir;
  for (const auto& [model, place] : places_of(models, run)) {
    if (!fs::exists(place) || lies_at(model, place)) continue;
    if (!is_start_copy(place)) {
      if (model == nullptr) continue;
      throw InputError("output_dir: a run would overwrite ", place, ", which no run wrote; choose another folder");
    }
    const bool is_made_again = model != nullptr && is_copy_of(place, settings.model.from);
    if (is_made_again || (!fs::exists(run / "model") && list_folder(run / "checkpoints").empty())) continue;
    throw InputError("output_dir: this run would replace ", place,
                     ", from which an earlier one there was trained; choose another folder");
  }
}

void keep_start_copies(const StartModels& models, const Settings& settings) {
  require_place_for_copies(models, settings);
  const std::string origin = origin_file_text(settings.model.from, settings.output_dir);
  for (const auto& [model, place] : places_of(models, settings.output_dir)) {
    if (model == nullptr) {
      if (is_start_copy(place)) discard_folder(place);
    } else if (lies_at(model, place)) {
      write_file_atomically(place / kOriginFile, origin);  // The original may have been moved.
    } else {
      model->copy_to(place, {{kOriginFile, origin}});
      log::info("keeping what the run starts from in ", place);
    }
  }
}

}  // namespace ckpt
