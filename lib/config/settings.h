#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ckpt {

// One struct a config section, with its defaults. Paths are absolute. An empty optional is a key that was left
// out or set to "auto".

struct LoraSettings {
  int64_t rank = 16;
  double alpha = 32;
  double dropout = 0;
  std::vector<std::string> targets;  ///< Empty for every projection in the blocks.
};

enum class Quantization : uint8_t { kNf4 };

/// Exactly one of `from`, `architecture` and the pair `encoder_from`, `decoder_from` is set.
struct ModelSettings {
  std::string from;          ///< A Hub id or an absolute folder.
  std::string architecture;  ///< A Hugging Face config as JSON text.
  std::string encoder_from;  ///< Like `from`, as is the next.
  std::string decoder_from;
  std::string revision = "main";
  std::string tokenizer;  ///< A Hub id or an absolute folder; empty for the model's own.
  std::optional<double> dropout;
  std::vector<std::string> freeze;
  std::vector<std::string> add_tokens;
  std::optional<LoraSettings> lora;
  std::optional<Quantization> quantize;
};

/// A source's part in a mixture. It moves in a straight line from `initial` to `final` over `ramp_steps`.
struct SourceWeight {
  double initial = 1;
  double final = 1;
  int64_t ramp_steps = 0;

  double after(int64_t steps_taken) const;
  bool operator==(const SourceWeight&) const = default;
};

struct DataSource {
  std::filesystem::path path;  ///< A file, a glob, a folder of `save_to_disk`, or an hf:// address.
  std::optional<SourceWeight> weight = std::nullopt;

  bool operator==(const DataSource&) const = default;
};

/// One weight for each source if any has one, which makes them a mixture; otherwise none.
std::vector<SourceWeight> mixture_weights(const std::vector<DataSource>& sources);

/// What stands around the content of one role's turns.
struct TurnText {
  std::string before, after;
};

/// kModel is the model's own Jinja template. kAuto is that if there is one, and else kChatMl.
enum class ChatStyle : uint8_t { kAuto, kModel, kChatMl, kLlama3, kVicuna, kCustom, kFile };

struct ChatFormat {
  ChatStyle style = ChatStyle::kAuto;
  std::optional<TurnText> system = std::nullopt;  ///< With kCustom only, as are the next two.
  TurnText user = {};
  TurnText assistant = {};
  std::filesystem::path file = {};  ///< With kFile only: a Jinja template.
  std::string file_text = {};       ///< If set, it stands for that file, which need not exist any more.
};

enum class LongRows : uint8_t { kCut, kDrop, kError };

/// What decides a run's rows besides its config. A checkpoint records it, so that a resume reads the same rows.
struct RowContext {
  /// Version 1 knew pairs, text, token ids and the roles and contents of conversations, and no other field. It also cut
  /// a long row's whole prompt before any of its answer.
  static constexpr int64_t kCurrentRules = 2;

  int64_t rules = kCurrentRules;
  std::string date = today();  ///< YYYY-MM-DD, for a template that asks.

  bool is_version_1() const { return rules == 1; }
  static std::string today();
};

enum class TextUnit : uint8_t { kLine, kParagraph, kFile };

struct DataSettings {
  std::vector<DataSource> train;
  std::vector<DataSource> eval;  ///< Never a mixture.
  std::string source_field = "source";
  std::string target_field = "target";
  std::string text_field = "text";
  std::string messages_field = "messages";
  std::string source_template;
  std::string target_template;
  std::string source_prefix;
  std::string source_language, target_language;
  std::vector<std::string> ignore_fields;
  bool pairs_as_chat = false;
  ChatFormat chat_format;
  std::string chat_variables = "{}";  ///< A JSON object.
  std::string system_prompt;
  TextUnit text_unit = TextUnit::kLine;
  int64_t max_source_length = 512;
  int64_t max_target_length = 128;
  std::optional<int64_t> max_length;
  LongRows long_rows = LongRows::kCut;
  std::optional<double> eval_fraction;  ///< Never together with `eval`.
  std::optional<int64_t> max_rows;
  std::optional<int64_t> max_eval_rows;
  bool shuffle = true;
  RowContext context;              ///< No config key.
  bool reads_preferences = false;  ///< Nor this: whether train.objective needs a chosen and a rejected answer a row.

  bool has_eval_rows() const { return !eval.empty() || eval_fraction; }
};

enum class DeviceChoice : uint8_t { kAuto, kCpu, kCuda };
enum class Precision : uint8_t { kAuto, kFp32, kBf16, kFp8 };

/// Under fp8, only the operands of some products are not bf16.
constexpr bool holds_bf16(Precision precision) {
  return precision == Precision::kBf16 || precision == Precision::kFp8;
}
enum class OnNonFinite : uint8_t { kStop, kSkip };
enum class ObjectiveName : uint8_t { kSft, kDpo };

struct TrainSettings {
  std::optional<int64_t> steps;  ///< At most one of this and `epochs` is set; neither means one epoch.
  std::optional<double> epochs;
  int64_t batch_size = 8;
  std::optional<int64_t> micro_batch_size;
  int64_t seed = 0;
  DeviceChoice device = DeviceChoice::kAuto;
  Precision precision = Precision::kAuto;
  std::optional<int64_t> threads;
  ObjectiveName objective = ObjectiveName::kSft;
  double dpo_beta = 0.1;
  double label_smoothing = 0;
  OnNonFinite on_non_finite = OnNonFinite::kStop;
  double stall_seconds = 600;
  bool check_kernels = true;
};

enum class OptimizerName : uint8_t { kAdamW, kAdafactor };
enum class StatePrecision : uint8_t { kFp32, kBf16 };
enum class Schedule : uint8_t { kLinear, kCosine, kConstant, kInverseSqrt };

struct OptimizerSettings {
  OptimizerName name = OptimizerName::kAdamW;
  double learning_rate = 5e-5;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  double max_grad_norm = 1;  ///< 0 turns clipping off.
  Schedule schedule = Schedule::kLinear;
  std::optional<int64_t> warmup_steps;  ///< At most one of this and `warmup_ratio` is set.
  std::optional<double> warmup_ratio;
  double min_learning_rate = 0;
  StatePrecision state_precision = StatePrecision::kFp32;
};

enum class Recompute : uint8_t { kAuto, kNone, kSelective, kBlock, kSegments };
enum class Offload : uint8_t { kAuto, kNone, kOptimizer, kAll, kDisk };

/// Whether weights and gradients leave the device too, and not only the optimizer's state.
constexpr bool offloads_weights(Offload offload) {
  return offload == Offload::kAll || offload == Offload::kDisk;
}

struct RecomputeChoice {
  Recompute kind = Recompute::kAuto;
  int64_t segments = 0;  ///< With kSegments only.
};

struct MemorySettings {
  std::optional<int64_t> budget;  ///< Bytes for each rank, as are the next two.
  std::optional<int64_t> host_budget;
  std::optional<int64_t> disk_budget;
  std::optional<bool> keep_gathered;
  RecomputeChoice recompute;
  Offload offload = Offload::kAuto;
  std::filesystem::path offload_dir;  ///< Empty if left out.
  std::optional<bool> offload_activations;
};

struct CheckpointSettings {
  std::optional<int64_t> every_steps;
  double every_minutes = 30;
  int64_t keep = 2;
};

enum class Metric : uint8_t { kLoss, kExactMatch, kRouge, kBleu, kChrf, kF1 };
enum class BestMetric : uint8_t { kLoss, kExactMatch, kRouge1, kRouge2, kRougeL, kBleu, kChrf, kF1 };
inline constexpr std::array kBestMetricNames{"loss", "exact_match", "rouge1", "rouge2", "rougeL", "bleu", "chrf", "f1"};

struct EvalSettings {
  std::optional<int64_t> every_steps;
  std::vector<Metric> metrics = {Metric::kLoss};  ///< As listed; `computes` also counts `best_metric`.
  std::optional<int64_t> num_beams;
  std::optional<int64_t> max_new_tokens;
  std::string answer_pattern;
  bool group_references = false;
  std::optional<BestMetric> best_metric;
  std::optional<int64_t> patience;  ///< Only with `best_metric`.

  /// Whether the metric is listed, or needed for `best_metric`.
  bool computes(Metric metric) const;

  /// Whether it computes any but the loss.
  bool generates_text() const;
};

struct Settings {
  ModelSettings model;
  DataSettings data;
  TrainSettings train;
  OptimizerSettings optimizer;
  MemorySettings memory;
  CheckpointSettings checkpoint;
  EvalSettings eval;
  std::filesystem::path output_dir;  ///< Empty if left out; only training needs it.

  /// Where state on disk goes. Empty if there is no such place.
  const std::filesystem::path& offload_folder() const {
    return memory.offload_dir.empty() ? output_dir : memory.offload_dir;
  }
};

}  // namespace ckpt
