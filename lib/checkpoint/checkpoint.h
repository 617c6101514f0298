#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/order.h"
#include "weights/tensor_spec.h"

namespace ckpt {

/// All that a checkpoint holds besides tensors. With the seed in `settings_json`, `step` is the random state.
struct RunRecord {
  int64_t step = 0;  ///< Finished optimizer steps.
  DataPosition data_position;
  std::string settings_json;       ///< The resolved config.
  std::string model_config_json;   ///< The model's Hugging Face config.
  std::string base_commit;         ///< The Hub commit of the base model; empty for a folder or an architecture.
  std::string frozen_fingerprint;  ///< A hash of the frozen weights, which are not stored; empty if there are none.
  std::string data_fingerprint;    ///< Of the training rows.
};

/// One committed checkpoint folder, open for reading. It keeps no file open, so it may outlive the folder.
class Checkpoint {
 public:
  /// Reads and verifies the manifest and the files' headers and sizes. InputError if they are damaged or of a
  /// newer format.
  explicit Checkpoint(const std::filesystem::path& folder);

  const std::filesystem::path& folder() const;
  const RunRecord& record() const;

  /// Null if there is no such tensor.
  const TensorSpec* find(const std::string& name) const;

  /// Any range of elements. Reads and verifies just the chunks that it touches; InputError on a wrong checksum.
  void read(const std::string& name, int64_t first, std::span<float> out) const;

  /// Reads every chunk. InputError on the first that is damaged.
  void verify() const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

/// The `checkpoints` folder of one run.
class CheckpointFolder {
 public:
  /// Touches nothing.
  explicit CheckpointFolder(const std::filesystem::path& output_dir);

  /// The newest checkpoint whose every byte verifies, with a warning for each damaged one that is passed over.
  /// Empty if the run has none; InputError if it has only damaged ones, since starting again must never be silent.
  std::optional<Checkpoint> newest_whole() const;

  /// Streams the fp32 tensors into a staged folder, commits it durably, and only then prunes to the newest `keep`.
  /// RunError on an I/O failure, with every older checkpoint intact. Returns the checkpoint's folder. A damaged
  /// checkpoint of the same step is replaced. A whole one never is: with an equal record it stands for this save,
  /// and with another record it is a RunError.
  std::filesystem::path save(const RunRecord& record, const std::vector<TensorSpec>& tensors, const FloatSource& source,
                             int64_t keep) const;

 private:
  std::filesystem::path folder_;
};

/// What `--resume` and `export` are given: a checkpoint folder, a run's output folder or its `checkpoints` folder.
/// A named checkpoint is verified and never replaced by another; for a run, this is its newest whole one.
Checkpoint open_checkpoint_or_run(const std::filesystem::path& path);

}  // namespace ckpt
