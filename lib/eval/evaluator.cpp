#include "eval/evaluator.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/log.h"
#include "data/prompt.h"
#include "eval/joint_read.h"
#include "metrics/tokens.h"
#include "objectives/objective.h"

namespace ckpt {
namespace {

const char* name_of(BestMetric metric) {
  return kBestMetricNames.at(static_cast<size_t>(metric));
}

}  // namespace

double Evaluation::value_of(BestMetric metric) const {
  const auto found = std::ranges::find(scores, metric, &std::pair<BestMetric, double>::first);
  return found != scores.end() ? found->second : loss;
}

Json Evaluation::figures() const {
  Json line{{"eval_loss", loss}, {"eval_label_tokens", label_tokens}};
  for (const auto& [name, value] : metrics) line["eval_" + name] = value;
  for (const auto& [metric, value] : scores) line[concat("eval_", name_of(metric))] = value;
  return line;
}

std::string Evaluation::summary() const {
  std::string text = "loss " + format_fixed(loss, 4);
  for (const auto& [name, value] : metrics) {
    if (name == headline_metric) text += concat(", ", name, ' ', format_fixed(value, 4));
  }
  for (const auto& [metric, value] : scores) text += concat(", ", name_of(metric), ' ', format_fixed(value, 4));
  return text;
}

Evaluator::Evaluator(const Settings& settings, const Dataset& data, const Batcher& batcher, const Model& model,
                     ModelSource& source)
    : data_(data),
      batcher_(batcher),
      model_(model.inputs),
      headline_metric_(make_objective(settings.train)->headline_metric()),
      shows_answers_(!settings.eval.answer_pattern.empty()) {
  const EvalSettings& eval = settings.eval;
  if (shows_answers_ && !eval.computes(Metric::kExactMatch) && !eval.computes(Metric::kF1)) {
    log::warning(R"(eval.answer_pattern has no effect; add "exact_match" or "f1" to eval.metrics, or remove it)");
  }
  if (!eval.generates_text()) return;
  const int64_t max_new_tokens = eval.max_new_tokens.value_or(settings.data.max_target_length);
  GenerationOverrides overrides;
  overrides.max_new_tokens = max_new_tokens;
  overrides.num_beams = eval.num_beams;
  overrides.temperature = 0;  // A score should not depend on luck.
  GenerationSettings search = read_generation_settings(source.generation_config(), model.config_json, overrides);
  if (data.has_conversations()) stop_after_an_answer(settings.data, *source.tokenizer(), search);
  if (source.tokenizer() != nullptr) force_target_language(*source.tokenizer(), model_, search);
  if (model_.encoder_decoder) allow_short_answers(data.greatest_sizes(1).labels.front(), search);
  decoder_.emplace(source.tokenizer(), search.eos_token_ids, data.has_conversations());
  generation_.emplace(model_, std::move(search));
  items_ = eval_items(data, model_, *decoder_, eval, max_new_tokens);
  for (EvalItem& item : items_) generation_->add_prompt(std::move(item.prompt), data.origin(item.row));
  scorer_.emplace(eval, items_, data);
}

std::optional<GenerationBounds> Evaluator::generation_bounds() const {
  return generation_ ? std::optional(generation_->bounds()) : std::nullopt;
}

bool Evaluator::references_are_plain() const {
  return std::ranges::all_of(items_, [&](const EvalItem& item) {
    const std::string& reference = item.references.front();
    const std::string decoded = decoder_->text_of(split_example(data_[item.row], model_).reference);
    return metrics::trimmed(reference) == metrics::trimmed(decoded) &&
           std::ranges::all_of(reference, [](unsigned char byte) { return byte < 0x80; });
  });
}

std::optional<Evaluation> Evaluator::run(Trainer& trainer, int64_t batch_size, Channel& ranks,
                                         const std::function<bool()>& interrupted) const {
  Evaluation result;
  result.headline_metric = headline_metric_;
  if (!find_loss(trainer, batch_size, ranks, interrupted, result)) return std::nullopt;
  if (!generation_) return result;
  std::vector<std::string> outputs;
  const auto take = [&](size_t /*item*/, const TokenIds& output) { outputs.push_back(decoder_->answer_of(output)); };
  if (!generation_->run(*trainer.generator(), batch_size, ranks, take, interrupted)) return std::nullopt;
  result.scores = scorer_->score(outputs);
  result.predictions = predictions(outputs);
  return result;
}

bool Evaluator::find_loss(Trainer& trainer, int64_t batch_size, Channel& ranks,
                          const std::function<bool()>& interrupted, Evaluation& result) const {
  log::ProgressBar bar("evaluating");
  LossSums total;
  for (int64_t first = 0; first < data_.size();) {
    bar.update(static_cast<double>(first) / static_cast<double>(data_.size()),
               concat(first, '/', data_.size(), " rows"));
    int64_t batch_start = first;
    std::vector<PackedBatch> wave;
    read_jointly(trainer, ranks, [&] {
      for (; first < data_.size() && std::ssize(wave) < trainer.batches_at_once(); first += batch_size) {
        std::vector<int64_t> rows(std::min(batch_size, data_.size() - first));
        std::iota(rows.begin(), rows.end(), first);
        result.label_tokens += std::ssize(wave.emplace_back(batcher_.pack(rows)).label_ids);
      }
    });
    for (const LossSums& sums : trainer.losses(wave)) {
      if (!std::isfinite(sums.loss))
        refuse_non_finite(trainer, batch_start, std::min(batch_size, data_.size() - batch_start), sums.loss);
      total.add(sums);
      batch_start += batch_size;
    }
    if (std::ranges::max(trainer.share({interrupted() ? 1.0 : 0.0}))[0] > 0) return false;
  }
  result.loss = total.loss / static_cast<double>(total.count);
  result.metrics = total.mean_metrics();
  return true;
}

/// Tries the batch's rows one at a time, to name the first at fault.
void Evaluator::refuse_non_finite(Trainer& trainer, int64_t first, int64_t rows, double loss) const {
  std::vector<int64_t> guilty(rows);
  std::iota(guilty.begin(), guilty.end(), first);
  const auto alone = std::ranges::find_if(guilty, [&](int64_t row) {
    const PackedBatch batch = batcher_.pack(std::span(&row, 1));
    return !std::isfinite(trainer.losses(std::span(&batch, 1)).front().loss);
  });
  throw NonFiniteEvaluation(concat("the evaluation loss is ", std::isnan(loss) ? "NaN" : "infinite", " at ",
                                   alone != guilty.end() ? data_.origin(*alone) : data_.origins(guilty)));
}

std::string Evaluator::predictions(std::span<const std::string> outputs) const {
  std::string lines;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const metrics::References& references = items_[index].references;
    Json line{{"prompt", decoder_->text_of(generation_->prompts()[index])},
              {"output", outputs[index]},
              {"reference", references.front()}};
    if (references.size() > 1) line["references"] = references;
    if (shows_answers_) {
      const std::optional<std::string> answer = scorer_->answer_in(outputs[index]);
      line["answer"] = answer ? Json(*answer) : Json();
    }
    lines += line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
  }
  return lines;
}

}  // namespace ckpt
