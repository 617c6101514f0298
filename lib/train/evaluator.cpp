#include "train/evaluator.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "data/prompt.h"
#include "generate/text_metrics.h"

namespace ckpt {
namespace {

/// In the order of BestMetric.
constexpr std::array kMetricNames{"loss", "exact_match", "rouge1", "rouge2", "rougeL", "bleu"};

const char* name_of(BestMetric metric) {
  return kMetricNames.at(static_cast<size_t>(metric));
}

}  // namespace

double Evaluation::value_of(BestMetric metric) const {
  const auto found = std::ranges::find(scores, metric, &std::pair<BestMetric, double>::first);
  return found != scores.end() ? found->second : loss;
}

Json Evaluation::figures() const {
  Json line{{"eval_loss", loss}, {"eval_label_tokens", label_tokens}};
  for (const auto& [metric, value] : scores) line[concat("eval_", name_of(metric))] = value;
  return line;
}

std::string Evaluation::summary() const {
  std::string text = "loss " + format_fixed(loss, 4);
  for (const auto& [metric, value] : scores) text += concat(", ", name_of(metric), ' ', format_fixed(value, 4));
  return text;
}

Evaluator::Evaluator(const Settings& settings, const Dataset& data, const Model& model, ModelSource& source)
    : settings_(settings.eval), data_(data), model_(model.inputs), tokenizer_(source.tokenizer()) {
  if (!settings_.computes(Metric::kExactMatch) && !settings_.computes(Metric::kRouge) &&
      !settings_.computes(Metric::kBleu))
    return;
  GenerationOverrides overrides;
  overrides.max_new_tokens = settings_.max_new_tokens.value_or(settings.data.max_target_length);
  overrides.num_beams = settings_.num_beams;
  overrides.temperature = 0;  // A score should not depend on luck.
  GenerationSettings search = read_generation_settings(source.generation_defaults(), model.config_json, overrides);
  if (data.has_conversations()) stop_after_an_answer(settings.data.chat_format, *tokenizer_, search);
  generation_.emplace(model_, std::move(search));
  for (int64_t row = 0; row < data.size(); ++row) {
    auto [prompt, reference] = split_example(data[row], model_);
    generation_->add_prompt(std::move(prompt), data.origin(row));
    references_.push_back(text_of(reference));
  }
}

std::optional<GenerationBounds> Evaluator::generation_bounds() const {
  return generation_ ? std::optional(generation_->bounds()) : std::nullopt;
}

std::optional<Evaluation> Evaluator::run(Trainer& trainer, int64_t batch_size, Channel& ranks,
                                         const std::function<bool()>& interrupted) const {
  Evaluation result;
  if (!find_loss(trainer, batch_size, ranks.size(), interrupted, result)) return std::nullopt;
  if (!generation_) return result;
  std::vector<std::string> predictions;
  const auto take = [&](size_t /*row*/, const TokenIds& output) { predictions.push_back(text_of(output)); };
  if (!generation_->run(*trainer.generator(), batch_size, ranks, take, interrupted)) return std::nullopt;
  score(predictions, result);
  return result;
}

bool Evaluator::find_loss(Trainer& trainer, int64_t batch_size, int ranks, const std::function<bool()>& interrupted,
                          Evaluation& result) const {
  for (int64_t first = 0; first < data_.size();) {
    std::vector<PackedBatch> round;
    for (; first < data_.size() && std::ssize(round) < ranks; first += batch_size) {
      std::vector<int64_t> rows(std::min(batch_size, data_.size() - first));
      std::iota(rows.begin(), rows.end(), first);
      result.label_tokens += std::ssize(round.emplace_back(pack(data_, rows, model_)).label_ids);
    }
    for (const double loss : trainer.losses(round)) result.loss += loss;
    if (std::ranges::max(trainer.share({interrupted() ? 1.0 : 0.0}))[0] > 0) return false;
  }
  result.loss /= static_cast<double>(result.label_tokens);
  return true;
}

void Evaluator::score(const std::vector<std::string>& predictions, Evaluation& result) const {
  using enum BestMetric;
  if (settings_.computes(Metric::kExactMatch))
    result.scores.emplace_back(kExactMatch, exact_match(predictions, references_));
  if (settings_.computes(Metric::kRouge)) {
    const RougeScores scores = rouge(predictions, references_);
    result.scores.insert(result.scores.end(),
                         {{kRouge1, scores.rouge1}, {kRouge2, scores.rouge2}, {kRougeL, scores.rouge_l}});
  }
  if (settings_.computes(Metric::kBleu)) result.scores.emplace_back(kBleu, bleu(predictions, references_));
  for (size_t row = 0; row < predictions.size(); ++row) {
    const Json line{{"prompt", text_of(generation_->prompts()[row])},
                    {"output", predictions[row]},
                    {"reference", references_[row]}};
    result.predictions += line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
  }
}

/// With no tokenizer, each id is a word.
std::string Evaluator::text_of(std::span<const int32_t> ids) const {
  if (tokenizer_ != nullptr) return tokenizer_->decode_without_special(ids);
  std::string text;
  for (const int32_t id : ids) text += concat(text.empty() ? "" : " ", id);
  return text;
}

}  // namespace ckpt
