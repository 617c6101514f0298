#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/order.h"
#include "weights/tensor_spec.h"

namespace ckpt {

/// The evaluation with the best eval.best_metric so far.
struct BestEvaluation {
  int64_t step = 0;
  double value = 0;
  int64_t evaluations_since = 0;
  std::string data_fingerprint = {};  ///< Of the rows that it was judged on.
  bool used_file_references = false;  ///< Else a metric of text had references decoded from tokens, and ASCII words.
};

/// What an export says of the training rows, which it cannot read. Zeros stand for a manifest that has none of this.
struct RowFacts {
  int64_t rows = 0;
  int64_t longest_answer = 0;    ///< The most labels that a row with a prompt has.
  bool has_sources = false;      ///< Otherwise data.source_prefix had no effect.
  bool joins_pairs = false;      ///< Prompts were tokenised together with their completions, as TRL does.
  bool has_last_spaces = false;  ///< Some prompts end in a space.
};

/// All that a checkpoint holds besides tensors. With the seed in `settings_json`, `step` is the random state.
struct RunRecord {
  int64_t step = 0;  ///< Finished optimizer steps.
  DataPosition data_position;
  std::string settings_json;       ///< The resolved config.
  std::string model_config_json;   ///< The model's Hugging Face config.
  std::string base_commit;         ///< The Hub commit of the base model; empty for a folder or an architecture.
  std::string frozen_fingerprint;  ///< A hash of the frozen weights, which are not stored; empty if there are none.
  std::string data_fingerprint;    ///< Of the training rows.
  bool has_conversations = false;  ///< Whether an export needs a chat template.
  bool evaluation_owed = false;    ///< A signal cut this step's evaluation short.
  std::optional<BestEvaluation> best = std::nullopt;
  RowContext row_context = {.rules = 1, .date = ""};  ///< These values stand for a manifest that has none.
  std::string chat_template = {};     ///< The text of the file that data.chat_format names, if it names one.
  std::string base_fingerprint = {};  ///< A hash of samples of the weights that the run began with; may be empty.
  RowFacts row_facts = {};
  int64_t skipped_steps = 0;                         ///< Those of `step` that were not finite and changed nothing.
  int64_t skipped_in_a_row = 0;                      ///< How many of them came last, with no update since.
  std::optional<int64_t> first_seed = std::nullopt;  ///< The train.seed of step 1, if a resume has changed it.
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

  /// The size of its tensor files.
  int64_t bytes() const;
  size_t file_count() const;
  std::vector<TensorSpec> tensors() const;

  /// Reads every chunk. InputError on the first that is damaged.
  void verify() const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

/// The settings that a checkpoint was made with, and those of --set on top.
Settings recorded_settings(const Checkpoint& checkpoint, const std::vector<std::string>& overrides);

}  // namespace ckpt
