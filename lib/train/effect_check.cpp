#include "train/effect_check.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/log.h"
#include "base/visible_text.h"
#include "models/family.h"
#include "ops/kernels/fp8.h"
#include "optim/schedule.h"

namespace ckpt {
namespace {

void check_learning_rates(const OptimizerSettings& optimizer, int64_t total_steps) {
  if (optimizer.learning_rate == 0) {
    log::warning("optimizer.learning_rate is 0, so no weight will change");
    return;
  }
  const int64_t warmup = warmup_steps(optimizer, total_steps);
  const char* key = optimizer.warmup_steps ? "optimizer.warmup_steps" : "optimizer.warmup_ratio";
  if (total_steps == 1 && warmup > 0) {
    throw InputError(
        "the run has one step, and ", key, " gives that step a learning rate of 0, so no weight would ",
        "change; set it to 0, or make more steps with train.steps, train.epochs or a lower train.batch_size");
  }
  if (warmup > total_steps) {
    log::warning("the warm-up takes ", warmup, " steps and the run has ", total_steps,
                 ", so it never reaches optimizer.learning_rate; lower ", key);
  }
}

void check_added_tokens(const Model& model, const std::vector<bool>& trainable) {
  if (std::ranges::any_of(model.trained_tokens, [&](const TrainedTokens& each) { return trainable[each.rows]; }))
    return;
  std::string frozen;
  for (ParameterId id = 0; id < model.parameters.size(); ++id) {
    if (model.parameters[id].stored != Stored::kWithFewerRows) continue;
    if (trainable[id]) return;
    frozen = model.parameters[id].tensor.name;
  }
  if (frozen.empty()) return;
  log::warning("model.add_tokens adds rows to ", frozen, ", which model.freeze keeps as they start, so the new tokens ",
               "are not learnt; do not freeze it");
}

/// Transformers 5 ties a T5's head to its embedding when it resizes them, and so loses a separate head.
void check_adapter_can_load(const Model& model) {
  if (!model.inputs.encoder_decoder || model.trained_tokens.empty()) return;
  const TrainedTokens& last = model.trained_tokens.back();
  if (last.modules.front() != kHeadModule || std::ranges::max(last.ids) + 1 < model.inputs.vocab_size) return;
  log::warning(
      "model.add_tokens takes more than this T5's spare rows, and PEFT's Auto classes lose its head when they ",
      "make room; use the adapter elsewhere after `ckpt-train export --merge-lora`, or add fewer tokens");
}

void check_fp8_applies(const Model& model) {
  const auto suits = [](const Parameter& parameter) {
    return parameter.role == Role::kMatrix && parameter.stored != Stored::kAsAdapter &&
           std::ranges::all_of(parameter.tensor.shape, [](int64_t side) { return side % kernels::kFp8Unit == 0; });
  };
  if (std::ranges::any_of(model.parameters, suits)) return;
  log::warning(R"(train.precision "fp8" has no effect, since no projection's sides are both multiples of )",
               kernels::kFp8Unit, R"(; use "bf16")");
}

void check_token_spellings(const std::vector<std::string>& tokens) {
  if (tokens.size() != 1) return;
  const auto holds = [&](const char* seam) { return tokens.front().find(seam) != std::string::npos; };
  if (std::ranges::none_of(std::array{">,<", ">, <", "],[", "], ["}, holds)) return;
  log::warning(R"(model.add_tokens is one token with a comma in it; write several as a list, as in ["<a>", "<b>"])");
}

}  // namespace

void check_inherited_prompts(const DataSettings& before, const DataSettings& now) {
  const auto check = [&](const char* key, std::string DataSettings::* text) {
    if ((before.*text).empty() || !(now.*text).empty()) return;
    log::warning("the model was trained with ", key, '=', string_literal(before.*text),
                 ", and this run has none; set it again, unless the new rows are meant to go without");
  };
  check("data.source_prefix", &DataSettings::source_prefix);
  check("data.system_prompt", &DataSettings::system_prompt);
}

void require_effect(const Settings& settings, int64_t total_steps, const Model& model,
                    const std::vector<bool>& trainable) {
  check_learning_rates(settings.optimizer, total_steps);
  check_added_tokens(model, trainable);
  check_adapter_can_load(model);
  if (settings.train.precision == Precision::kFp8) check_fp8_applies(model);
  check_token_spellings(settings.model.add_tokens);
  for (const std::string& warning : model.training_warnings) log::warning(warning);
}

}  // namespace ckpt
