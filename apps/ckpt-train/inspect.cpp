#include <iostream>
#include <nlohmann/json.hpp>

#include "base/json_file.h"
#include "checkpoint/checkpoint_folder.h"
#include "commands.h"

namespace ckpt {

void inspect_command(const std::filesystem::path& checkpoint_or_run, bool verify) {
  const Checkpoint checkpoint = open_checkpoint_or_run(checkpoint_or_run, [&](const Checkpoint& candidate) {
    if (verify) candidate.verify();
  });
  const RunRecord& record = checkpoint.record();
  int64_t parameters = 0;
  for (const TensorSpec& tensor : checkpoint.tensors())
    parameters += tensor.name.starts_with("weights/") ? tensor.elements() : 0;
  Json description{{"folder", checkpoint.folder()},
                   {"verified", verify ? "every byte" : "manifest, headers and sizes"},
                   {"step", record.step},
                   {"finished_epochs", record.data_position.epoch},
                   {"rows_into_epoch", record.data_position.index},
                   {"model_type", Json::parse(record.model_config_json)["model_type"]},
                   {"trained_parameters", parameters},
                   {"needs_base_weights", !record.frozen_fingerprint.empty()},
                   {"base_commit", record.base_commit},
                   {"files", checkpoint.file_count()},
                   {"bytes", checkpoint.bytes()}};
  if (record.best) description["best"] = {{"step", record.best->step}, {"value", record.best->value}};
  description["config"] = Json::parse(record.settings_json);
  std::cout << description.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace ckpt
