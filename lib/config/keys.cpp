#include "config/keys.h"

#include <optional>

#include "base/limits.h"
#include "config/data_types.h"
#include "config/memory_types.h"
#include "config/value_types.h"

namespace ckpt::config {
namespace {

constexpr int64_t kMaxSeed = int64_t{1} << 62;
constexpr int64_t kMaxThreads = 4096;

/// `field` finds the key's member in a Settings, const or not.
template <typename Field, typename Type>
Key key(std::string_view name, Field field, std::string_view meaning, const Type& type,
        Effect effect = Effect::kChangesResult) {
  return {
      name,
      meaning,
      type.describe(),
      effect,
      [type] { return type.schema(); },
      [type](const std::string& text, const Place& place) { return type.parse_argument(text, place); },
      [type, field](const Json& value, const Place& place, Settings& into) { field(into) = type.read(value, place); },
      [type, field](const Settings& from) { return type.write(field(from)); }};
}

template <typename Type>
auto or_null(const Type& type) {
  using Value = decltype(type.read(Json(), Place()));
  return Unsettable<Type, std::conditional_t<std::is_scalar_v<Value>, std::optional<Value>, Value>>{type, nullptr};
}

template <typename Type>
auto or_auto(const Type& type) {
  return Unsettable<Type, std::optional<decltype(type.read(Json(), Place()))>>{type, "auto"};
}

/// Setting any of its keys turns LoRA on.
LoraSettings& lora_of(Settings& settings) {
  return settings.model.lora ? *settings.model.lora : settings.model.lora.emplace();
}

const LoraSettings& lora_of(const Settings& settings) {
  static const LoraSettings defaults;
  return settings.model.lora ? *settings.model.lora : defaults;
}

// A key's name is its member's path in Settings, so the two cannot drift apart.
#define CKPT_KEY(path, ...) key(#path, [](auto& settings) -> auto& { return settings.path; }, __VA_ARGS__)
#define CKPT_LORA_KEY(member, meaning, type) \
  key("model.lora." #member, [](auto& settings) -> auto& { return lora_of(settings).member; }, meaning, type)

std::vector<Key> define_keys() {
  using enum Effect;
  using enum Number::Range;
  const Integer count(1, limits::kMostCounted);
  const ChoiceNames::Refusal fp16{"fp16", "its range is too narrow, and T5's activations overflow it; use \"bf16\""};
  return {
      CKPT_KEY(model.from,
               "The model to start from. A run's folder, a checkpoint or an adapter starts a fresh run from those "
               "weights. A folder wins over a Hub id of that name; ./ insists on one",
               or_null(FolderOrHubId()), kChangesResultUnlessPath),
      CKPT_KEY(model.architecture, "A Hugging Face model config, to start from random weights",
               or_null(InlineOrFile())),
      CKPT_KEY(model.encoder_from,
               "With model.decoder_from: the BERT that becomes the encoder of a new encoder-decoder",
               or_null(FolderOrHubId()), kChangesResultUnlessPath),
      CKPT_KEY(model.decoder_from,
               "With model.encoder_from: the BERT that becomes the decoder, with new cross-attention",
               or_null(FolderOrHubId()), kChangesResultUnlessPath),
      CKPT_KEY(model.revision, "The Hub branch, tag or commit of model.from, or of both BERTs", Name()),
      CKPT_KEY(model.tokenizer,
               "Where the tokenizer comes from, if not from the model. With model.architecture, rows of text need it",
               or_null(FolderOrHubId()), kNone),
      CKPT_KEY(model.dropout,
               "Replaces every dropout rate in the model's config, but not LoRA's. Under DPO it is 0 unless set",
               or_null(Number(kBelowOne))),
      CKPT_KEY(model.freeze,
               "Tensors that are not trained, as fnmatch globs over Hugging Face tensor names, such as "
               "encoder.block.[0-3].*",
               ListOf<Name>()),
      CKPT_KEY(model.add_tokens,
               "Tokens to add to the tokenizer. The embedding grows if it has no rows to spare. With LoRA, the new "
               "rows are trained too",
               ListOf<Token>()),
      CKPT_KEY(
          model.lora,
          "Trains LoRA adapters and freezes the model. {} takes the defaults, and setting any of its keys turns it on",
          OptionalSection<LoraSettings>()),
      CKPT_LORA_KEY(rank, "The inner size of each adapter", Integer(1)),
      CKPT_LORA_KEY(alpha, "An adapter's output is scaled by alpha / rank", Number(kPositive)),
      CKPT_LORA_KEY(dropout, "Dropout on an adapter's input", Number(kBelowOne)),
      CKPT_LORA_KEY(targets,
                    "The projections to adapt, by Hugging Face module name, such as q_proj. Empty means every "
                    "projection in the blocks",
                    ListOf<Name>()),
      CKPT_KEY(model.quantize,
               "Holds the frozen projections in 4 bits, as QLoRA does. Training needs model.lora with it",
               or_null(Choice<Quantization>({"nf4"}))),

      CKPT_KEY(data.train,
               "Files, globs, save_to_disk folders or hf:// addresses to train on. Weights make them a mixture",
               ListOf<Source>(), kWeightsChangeResult),
      CKPT_KEY(data.eval, "The rows to evaluate on, named as in data.train but with no weights", ListOf<Source>(),
               kNone),
      CKPT_KEY(data.source_field, "The field of a row that holds the source; dotted if nested", Name()),
      CKPT_KEY(data.target_field, "The field that holds the target", Name()),
      CKPT_KEY(data.text_field, "The field that holds plain text, for decoder-only models", Name()),
      CKPT_KEY(data.messages_field, "The field that holds a conversation, for decoder-only models", Name()),
      CKPT_KEY(data.source_template, "Jinja over a row's fields, in place of data.source_field", or_null(Text())),
      CKPT_KEY(data.target_template, "Jinja over a row's fields, in place of data.target_field", or_null(Text())),
      CKPT_KEY(data.source_prefix, "Put before every source", Text()),
      CKPT_KEY(data.source_language, "For mBART, M2M100 and NLLB: the code of the sources' language", or_null(Text())),
      CKPT_KEY(data.target_language, "The same for the targets, and for generated text", or_null(Text())),
      CKPT_KEY(data.ignore_fields, "Fields of a row or a turn to leave out, though they would change its meaning",
               ListOf<Name>()),
      CKPT_KEY(data.pairs_as_chat, "A pair becomes a user's turn and an assistant's", Flag()),
      CKPT_KEY(data.chat_format, "How a conversation is written out", ChatFormatChoice(), kChangesResultUnlessPath),
      CKPT_KEY(data.chat_variables, "Variables for the chat template, such as enable_thinking", TemplateVariables()),
      CKPT_KEY(data.system_prompt, "The system turn of conversations that have none", or_null(Text())),
      CKPT_KEY(data.text_unit, "What makes one row of a plain text file",
               Choice<TextUnit>({"line", "paragraph", "file"})),
      CKPT_KEY(data.max_source_length,
               "Encoder-decoder models only: the most tokens in a source, its end token included", Integer(1)),
      CKPT_KEY(data.max_target_length,
               "Encoder-decoder models only: the most tokens in a target, its end token included", Integer(1)),
      CKPT_KEY(data.max_length,
               "Decoder-only models only: the most tokens in a row. Unset, it is 1024, or the model's number of "
               "positions if that is lower",
               or_null(Integer(2))),
      CKPT_KEY(data.long_rows, "What happens to a row over the limit", Choice<LongRows>({"cut", "drop", "error"})),
      CKPT_KEY(data.eval_fraction, "In place of data.eval: the share of data.train to hold out",
               or_null(Number(kBetweenZeroAndOne))),
      CKPT_KEY(data.max_rows, "Train on only the first so many rows; in a mixture, of each source", or_null(count)),
      CKPT_KEY(data.max_eval_rows, "Evaluate on only the first so many rows", or_null(count),
               kChangesResultWithBestMetric),
      CKPT_KEY(data.shuffle, "A new order of rows in each epoch; otherwise file order", Flag()),

      CKPT_KEY(train.steps, "Optimizer steps to take, over as many epochs as that needs", or_null(count)),
      CKPT_KEY(
          train.epochs,
          "Passes over the data; a fraction rounds up to a whole step. With neither this nor train.steps, one epoch",
          or_null(Number(kPositive))),
      CKPT_KEY(train.batch_size, "Rows in one optimizer step, over all ranks. An epoch ends in a short batch",
               Integer(1)),
      CKPT_KEY(train.micro_batch_size,
               "The most rows in one forward and backward pass. Gradients accumulate over the batch",
               or_auto(Integer(1))),
      CKPT_KEY(train.seed, "Decides the order of rows, dropout and random weights", Integer(0, kMaxSeed)),
      CKPT_KEY(train.device, "Where to train", Choice<DeviceChoice>({"auto", "cpu", "cuda"})),
      CKPT_KEY(train.precision,
               "The type to compute in; master weights stay fp32. fp8 is bf16 with the blocks' matrix products in "
               "fp8. There is no fp16, because T5 overflows it",
               Choice<Precision>({"auto", "fp32", "bf16", "fp8"}, fp16)),
      CKPT_KEY(train.threads, "CPU threads for tensor operations, on each rank", or_auto(Integer(1, kMaxThreads))),
      CKPT_KEY(train.objective, "What is learnt: the answers, or which of two answers is preferred",
               Choice<ObjectiveName>({"sft", "dpo"})),
      CKPT_KEY(train.dpo_beta, "DPO only: the higher it is, the nearer the model stays to the one that it began as",
               Number(kPositive)),
      CKPT_KEY(train.label_smoothing,
               "SFT only: the share of each label's probability that is spread over the vocabulary", Number(kBelowOne)),
      CKPT_KEY(train.on_non_finite, "What a step whose loss or gradient is not finite does to the run",
               Choice<OnNonFinite>({"stop", "skip"}), kNone),
      CKPT_KEY(train.stall_seconds, "With several ranks, how long one may stand still before the job is ended",
               Number(kPositive), kNone),
      CKPT_KEY(train.check_kernels, "On an untried kind of GPU, compare the run's kernels with their twins first",
               Flag(), kNone),

      CKPT_KEY(optimizer.name, "AdamW, or Adafactor, which keeps next to no state",
               Choice<OptimizerName>({"adamw", "adafactor"})),
      CKPT_KEY(optimizer.learning_rate, "The peak rate, reached when warm-up ends", Number(kNonNegative)),
      CKPT_KEY(optimizer.betas, "AdamW only: decay of the first and second moments", Betas()),
      CKPT_KEY(optimizer.eps, "AdamW only: added to the root of the second moment", Number(kPositive)),
      CKPT_KEY(optimizer.weight_decay, "Never applied to biases, norms or position-bias tables", Number(kNonNegative)),
      CKPT_KEY(optimizer.max_grad_norm, "Gradients are scaled down to this global norm; 0 turns clipping off",
               Number(kNonNegative)),
      CKPT_KEY(optimizer.schedule, "How the rate changes after warm-up, by the formulas of Transformers",
               Choice<Schedule>({"linear", "cosine", "constant", "inverse_sqrt"})),
      CKPT_KEY(optimizer.warmup_steps,
               "Steps over which the rate rises linearly from 0. With neither this nor the ratio, none",
               or_null(Integer(0, limits::kMostCounted))),
      CKPT_KEY(optimizer.warmup_ratio, "The warm-up as a share of all steps, rounded up", or_null(Number(kUpToOne))),
      CKPT_KEY(optimizer.min_learning_rate,
               "The lowest rate that the schedule decays to; at most optimizer.learning_rate", Number(kNonNegative)),
      CKPT_KEY(optimizer.state_precision,
               "AdamW only: the type of both moments. bf16 halves them, and rounds stochastically",
               Choice<StatePrecision>({"fp32", "bf16"})),

      CKPT_KEY(memory.budget, "The most tensor memory on each rank's device", or_auto(ByteSize()), kNone),
      CKPT_KEY(memory.host_budget, "The most host memory on each rank for offloaded state and a checkpoint's snapshot",
               or_auto(ByteSize()), kNone),
      CKPT_KEY(memory.disk_budget, "The most disk space for each rank's offloaded state", or_auto(ByteSize()), kNone),
      CKPT_KEY(memory.keep_gathered,
               "Whether each rank holds all the weights throughout a step, or only those of two blocks",
               or_auto(Flag()), kNone),
      CKPT_KEY(memory.recompute, "What the backward pass computes again instead of keeping. The result is the same",
               NameOrSegments(), kNone),
      CKPT_KEY(memory.offload,
               "Which state stays in host memory, or on disk, until it is needed. The result is the same",
               Choice<Offload>({"auto", "none", "optimizer", "all", "disk"}), kNone),
      CKPT_KEY(memory.offload_dir, "A folder on the disk that takes offloaded state. Unset, it is output_dir",
               or_null(Path()), kNone),
      CKPT_KEY(memory.offload_activations,
               "Whether the inputs of recomputed blocks wait in host memory. The result is the same", or_auto(Flag()),
               kNone),

      CKPT_KEY(checkpoint.every_steps, "Save after every so many steps. The last step is always saved", or_null(count),
               kNone),
      CKPT_KEY(checkpoint.every_minutes, "Save when this long has passed since the last save", Number(kPositive),
               kNone),
      CKPT_KEY(checkpoint.keep, "How many of the newest checkpoints stay, besides the best", Integer(1), kNone),

      CKPT_KEY(eval.every_steps,
               "Evaluate after every so many steps; unset, at each epoch's end. The last step is always evaluated",
               or_null(count), kChangesResultWithBestMetric),
      CKPT_KEY(eval.metrics, "What an evaluation reports. All but the loss generate text",
               ListOf(Choice<Metric>({"loss", "exact_match", "rouge", "bleu", "chrf", "f1"})),
               kChangesResultWithBestMetric),
      CKPT_KEY(eval.num_beams, "Beams for generated text; 1 is greedy. Unset, the model's generation config decides",
               or_null(Integer(1)), kChangesResultWithBestMetric),
      CKPT_KEY(eval.max_new_tokens, "The most tokens generated for a row. Unset, data.max_target_length",
               or_null(Integer(1)), kChangesResultWithBestMetric),
      CKPT_KEY(eval.answer_pattern,
               "A regular expression that picks the answer for exact_match and f1 out of output and reference",
               or_null(Text()), kChangesResultWithBestMetric),
      CKPT_KEY(eval.group_references, "Rows with one prompt are one item with several references", Flag(),
               kChangesResultWithBestMetric),
      CKPT_KEY(eval.best_metric,
               "Picks the checkpoint that becomes the final model. It is computed even if eval.metrics leaves it out, "
               "and needs evaluation rows",
               or_null(Choice<BestMetric>(std::vector<std::string>(kBestMetricNames.begin(), kBestMetricNames.end()))),
               kChangesResultWithBestMetric),
      CKPT_KEY(eval.patience,
               "Ends the run after so many evaluations in a row with no new best. Needs eval.best_metric",
               or_null(Integer(1)), kChangesResultWithBestMetric),

      CKPT_KEY(output_dir, "The run's folder. Training needs it", or_null(Path()), kNone),
  };
}

#undef CKPT_KEY
#undef CKPT_LORA_KEY

}  // namespace

std::span<const Key> keys() {
  static const std::vector<Key> table = define_keys();
  return table;
}

}  // namespace ckpt::config
