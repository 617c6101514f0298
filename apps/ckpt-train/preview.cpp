#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json_file.h"
#include "base/log.h"
#include "commands.h"
#include "data/data_report.h"
#include "source/model_source.h"

namespace ckpt {
namespace {

/// The report covers so many rows of each data set, so that a preview of any file is quick.
constexpr int64_t kReportedRows = 10000;

Json list_of(std::span<const int32_t> ids) {
  return std::vector(ids.begin(), ids.end());
}

/// The text is shown as a JSON string, so that spaces are visible and control characters do not reach the terminal.
void show(const char* title, std::span<const int32_t> ids, const Tokenizer* tokenizer) {
  std::cout << "  " << title << " (" << ids.size() << " tokens): ";
  const Json shown = tokenizer != nullptr ? Json(tokenizer->decode(ids)) : list_of(ids);
  std::cout << shown.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

std::vector<int32_t> scored_labels(const Example& example, const ModelInputs& model) {
  std::vector<int32_t> scored;
  std::ranges::remove_copy(predicted_labels(example.labels, model), std::back_inserter(scored), kIgnoredLabel);
  return scored;
}

Json json_of(const Dataset& data, int64_t row) {
  Json fields{{"input_ids", list_of(data[row].input_ids)}, {"labels", list_of(data[row].labels)}};
  if (data.sequences_per_row() == 2) {
    fields["rejected_input_ids"] = list_of(data.rejected(row).input_ids);
    fields["rejected_labels"] = list_of(data.rejected(row).labels);
  }
  return fields;
}

void show_row(const Dataset& data, int64_t row, const ModelInputs& model, const Tokenizer* tokenizer) {
  const Example example = data[row];
  std::cout << data.origin(row) << '\n';
  if (data.sequences_per_row() == 1) {
    show("input", example.input_ids, tokenizer);
    show("loss on", scored_labels(example, model), tokenizer);
    return;
  }
  const std::vector<int32_t> chosen = scored_labels(example, model);
  show("prompt", example.input_ids.first(example.input_ids.size() - (model.encoder_decoder ? 0 : chosen.size())),
       tokenizer);
  show("chosen", chosen, tokenizer);
  show("rejected", scored_labels(data.rejected(row), model), tokenizer);
}

/// Nothing if a row is at fault, which is then added to `warnings`.
std::optional<Dataset> try_sample(Split split, int64_t rows, const DataSettings& settings, const ModelInputs& model,
                                  const Tokenizer* tokenizer, std::vector<std::string>& warnings) try {
  return Dataset::load(split, settings, model, tokenizer, std::max(kReportedRows, rows));
} catch (const Error& error) {
  warnings.push_back(concat("training would stop at this: ", error.what()));
  return std::nullopt;
}

/// At least the first `rows` training rows. A fault in a later one, or in the evaluation rows, is only a warning.
Dataset load_and_report(int64_t rows, const DataSettings& settings, const ModelInputs& model,
                        const Tokenizer* tokenizer) {
  std::vector<std::string> faults;
  std::optional<Dataset> train = try_sample(Split::kTrain, rows, settings, model, tokenizer, faults);
  if (!train) train = Dataset::load(Split::kTrain, settings, model, tokenizer, rows);
  std::optional<Dataset> eval;
  if (settings.has_eval_rows()) eval = try_sample(Split::kEval, 0, settings, model, tokenizer, faults);
  report_on_data(&*train, eval ? &*eval : nullptr, settings, model, tokenizer).log();
  for (const std::string& fault : faults) log::warning(fault);
  return std::move(*train);
}

}  // namespace

void preview_command(const Settings& settings, int64_t rows, bool as_json) {
  ModelSource source(settings);
  const ModelInputs model = source.describe_from_config().inputs;
  const Dataset data = load_and_report(rows, settings.data, model, source.tokenizer());
  for (int64_t row = 0; row < std::min(rows, data.size()); ++row) {
    if (as_json) {
      std::cout << json_of(data, row) << '\n';
    } else {
      show_row(data, row, model, source.tokenizer());
    }
  }
}

}  // namespace ckpt
