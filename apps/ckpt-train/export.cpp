#include "checkpoint/checkpoint_folder.h"
#include "commands.h"
#include "config/load.h"

namespace ckpt {

void export_command(const std::filesystem::path& checkpoint_or_run, const std::vector<std::string>& overrides,
                    const std::filesystem::path& folder, const ExportOptions& options) {
  if (std::filesystem::exists(checkpoint_or_run / kAdapterConfigFile)) {
    if (!options.merge_lora)
      throw InputError(checkpoint_or_run, " is an exported adapter; add --merge-lora to merge it");
    std::vector<std::string> keys = overrides;
    keys.push_back("model.from=" + checkpoint_or_run.string());
    const Settings settings = load_settings({}, keys);
    ModelSource adapted(settings, settings.model.from);
    export_merged(adapted, folder, options.type);
    return;
  }
  const Checkpoint checkpoint = open_checkpoint_or_run(checkpoint_or_run);
  const Settings settings = recorded_settings(checkpoint, overrides);
  ModelSource base(settings, &checkpoint);
  export_model(checkpoint, settings, base, folder, options);
}

}  // namespace ckpt
