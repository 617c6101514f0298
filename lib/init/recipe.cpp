#include "init/recipe.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace ckpt::init {
namespace {

constexpr int64_t kLargeModelParameters = 1'000'000'000;
constexpr int64_t kFewChatRows = 5000;

constexpr int64_t kLeastBatch = 4;
constexpr int64_t kLeastSteps = 40;
constexpr int64_t kStepsBeforeLargerBatch = 200;
constexpr int64_t kMostEpochs = 10;

int64_t steps_in_epoch(int64_t rows, int64_t batch_size) {
  return (rows + batch_size - 1) / batch_size;
}

int64_t usual_epochs(int64_t rows) {
  return rows >= 100'000 ? 1 : rows >= 20'000 ? 2 : 3;
}

int64_t batch_size_for(int64_t rows, bool uses_gpu) {
  int64_t size = uses_gpu ? 32 : 8;
  while (size > kLeastBatch && steps_in_epoch(rows, size) * usual_epochs(rows) < kStepsBeforeLargerBatch) size /= 2;
  return size;
}

/// Adapters on a frozen model cannot make up for weights that start at random.
bool is_wholly_pretrained(const ModelSettings& model) {
  return !model.from.empty();
}

/// Empty for full tuning.
std::string reason_for_lora(int64_t rows, bool has_conversations, const InitRequest& request, const Settings& full) {
  if (full.model.quantize) return "quantised weights cannot be trained";
  if (!is_wholly_pretrained(full.model) || !full.model.freeze.empty()) return "";
  if (request.parameters >= kLargeModelParameters) return "the model is large";
  const bool is_chat_model = request.tokenizer != nullptr && !request.tokenizer->chat_settings().chat_template.empty();
  if (is_chat_model && has_conversations && rows < kFewChatRows) {
    return "full tuning on so few rows makes a chat model forget more";
  }
  return request.fits(full) ? "" : "full tuning does not fit in memory without offload";
}

/// T5 has larger weights than other families, so it takes larger steps to move them.
double learning_rate_for(const ModelSettings& model, const InitRequest& request) {
  const bool is_t5 = request.model_type.ends_with("t5");
  const bool is_large = request.parameters >= kLargeModelParameters;
  if (model.lora) return is_t5 ? 1e-3 : 2e-4;
  if (is_t5 || !model.architecture.empty()) return is_large ? 1e-4 : 3e-4;
  return is_large ? 1e-5 : 5e-5;
}

}  // namespace

std::string choose_steps(int64_t rows, const InitRequest& request, Draft& draft) {
  const TrainSettings& given = request.settings.train;
  const int64_t batch_size = draft.is_given("train.batch_size")
                                 ? given.batch_size
                                 : std::max(batch_size_for(rows, request.uses_gpu), given.micro_batch_size.value_or(1));
  draft.choose("train.batch_size", batch_size, "Rows in one step. They are split to fit in memory as needed.");
  const int64_t epoch_steps = steps_in_epoch(rows, batch_size);
  const int64_t epochs = std::clamp((kLeastSteps + epoch_steps - 1) / epoch_steps, usual_epochs(rows), kMostEpochs);
  if (!given.steps) draft.choose("train.epochs", epochs, concat("About ", epochs * epoch_steps, " steps in all."));
  const double passes = draft.settings().train.epochs.value_or(1);
  const int64_t steps = given.steps.value_or(std::ceil(passes * static_cast<double>(epoch_steps)));

  // A warm-up's first step has a rate of 0, which a very short run cannot spare.
  constexpr int64_t kLeastStepsForWarmup = 10;
  constexpr int64_t kLongRunSteps = 1000;
  if (steps >= kLeastStepsForWarmup && !draft.is_given("optimizer.warmup_steps")) {
    draft.choose("optimizer.warmup_ratio", steps < kLongRunSteps ? 0.1 : 0.03);
  }
  return concat("steps: ", given.steps ? "" : "about ", steps, ", in batches of ", batch_size);
}

std::string choose_method(int64_t rows, bool has_conversations, const InitRequest& request, Draft& draft) {
  const std::string reason =
      draft.is_given("model.lora") ? "" : reason_for_lora(rows, has_conversations, request, draft.settings());
  if (!reason.empty()) {
    const LoraSettings usual;
    draft.choose("model.lora", Json::object(), concat("LoRA, since ", reason, ". Remove it to tune all weights."));
    draft.choose("model.lora.rank", usual.rank);
    draft.choose("model.lora.alpha", std::llround(usual.alpha));
  }
  const ModelSettings model = draft.settings().model;
  ModelSettings other = model;
  other.lora = model.lora ? std::nullopt : std::optional(LoraSettings());
  draft.choose("optimizer.learning_rate",
               std::max(learning_rate_for(model, request), request.settings.optimizer.min_learning_rate),
               concat(model.lora ? "For LoRA. Full tuning" : "For full tuning. LoRA", " would want about ",
                      learning_rate_for(other, request), '.'));
  return concat("method: ", model.lora ? "LoRA" : "full tuning", " at a learning rate of ",
                draft.settings().optimizer.learning_rate, reason.empty() ? "" : "; " + reason);
}

}  // namespace ckpt::init
