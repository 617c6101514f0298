#include "init/draft_config.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/error.h"
#include "config/load.h"
#include "data/cache/token_table.h"
#include "data/data_report.h"
#include "init/evaluation.h"
#include "init/lengths.h"
#include "init/prompt_format.h"
#include "init/recipe.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

/// Lowercase letters and digits with single hyphens, which no shell needs quoted.
std::string plain_name(const std::string& text) {
  constexpr size_t kMaxLetters = 60;
  std::string name;
  for (const unsigned char byte : text.substr(0, kMaxLetters)) {
    if (std::isalnum(byte) != 0) {
      name += static_cast<char>(std::tolower(byte));
    } else if (!name.empty() && !name.ends_with('-')) {
      name += '-';
    }
  }
  if (name.ends_with('-')) name.pop_back();
  return name;
}

fs::path unused_output_dir(const InitRequest& request) {
  const std::string& from = request.settings.model.from;
  const std::string file = request.settings.data.train.front().path.filename();
  std::string name = plain_name(concat(from.empty() ? request.model_type : fs::path(from).filename().native(), '-',
                                       file.substr(0, file.find('.'))));
  if (name.empty()) name = "run";
  const fs::path runs = config_folder(request.config_file) / "runs";
  fs::path folder = runs / name;
  std::error_code absent;
  for (int number = 2; fs::exists(fs::symlink_status(folder, absent)); ++number)
    folder = runs / concat(name, '-', number);
  return folder;
}

/// A folder wins over a Hub id of its name, and the config's folder need not be the one that the user typed it in.
void require_same_model(const Settings& loaded, const InitRequest& request) {
  if (loaded.model.from == request.settings.model.from) return;
  throw InputError("beside ", request.config_file, ", model.from would name the folder ", fs::path(loaded.model.from),
                   "; write the config in another folder");
}

/// The rows of the training split, where a long text counts once for each of its windows.
int64_t training_rows(const DataSettings& settings, int64_t file_rows, const InitRequest& request) {
  const data::TableSummary sample =
      Dataset::load(Split::kTrain, settings, request.model, request.tokenizer, init::kTokenisedRows).summary();
  if (!sample.is_partial) return sample.rows;
  const auto read = static_cast<double>(sample.report.rows_read + sample.rows_of_other_split);
  const int64_t rows = std::llround(static_cast<double>(sample.rows) * static_cast<double>(file_rows) / read);
  return std::clamp<int64_t>(rows, 1, settings.max_rows.value_or(INT64_MAX));
}

/// Loads the rows as training will, but only the first of a large file.
DataReport check_rows(const DataSettings& settings, const InitRequest& request) {
  const auto load = [&](Split split, int64_t rows) {
    return Dataset::load(split, settings, request.model, request.tokenizer, rows);
  };
  const Dataset train = load(Split::kTrain, init::kTokenisedRows);
  // The held-out rows of a large file are spread over all of it.
  std::optional<Dataset> eval;
  if (!settings.eval.empty() || (settings.eval_fraction && !train.summary().is_partial)) {
    eval = load(Split::kEval, init::kTokenisedRows);
  }
  return report_on_data(&train, eval ? &*eval : nullptr, settings, request.model, request.tokenizer);
}

}  // namespace

InitResult draft_config(const InitRequest& request) {
  if (request.settings.data.reads_preferences) {
    throw InputError(R"(init chooses settings for train.objective "sft" only; write a config for "dpo" yourself, )",
                     "with model.from, data.train and train.objective");
  }
  const bool is_encoder_decoder = request.model.encoder_decoder;
  init::Draft draft(request.settings, request.overrides, request.config_file);
  require_same_model(draft.settings(), request);

  const init::Columns columns = init::read_columns(request.settings.data, is_encoder_decoder);
  if (const std::optional<init::PairFields> pair = init::choose_fields(columns, is_encoder_decoder, draft)) {
    init::choose_prompt_format(*pair, columns, request, draft);
  }

  const auto measure = [&](Split split) {
    return init::measure_rows(split, init::without_length_limits(draft, request.model), request);
  };
  init::RowStatistics train = measure(Split::kTrain);
  if (train.has_conversations && init::choose_chat_format(request, draft)) train = measure(Split::kTrain);
  const init::RowStatistics eval = measure(Split::kEval);
  const init::RowCount count = init::count_rows(draft.settings().data, is_encoder_decoder);
  init::choose_lengths(train, eval, request, draft);
  init::choose_held_out_share(train, count.rows, request, draft);
  init::choose_metrics(eval.rows > 0 ? eval : train, request, draft);
  draft.choose("output_dir", unused_output_dir(request));

  const int64_t rows = training_rows(draft.settings().data, count.rows, request);
  const std::string steps = init::choose_steps(rows, request, draft);
  const std::string method = init::choose_method(rows, train.has_conversations, request, draft);

  InitResult result{draft.text(), draft.settings(), {}, {}};
  DataReport report = check_rows(result.settings.data, request);
  result.warnings = std::move(report.warnings);
  result.summary = std::move(report.lines);
  if (train.is_partial) {
    result.summary.push_back(concat("data.train has ", count.is_exact ? "" : "about ", count.rows, " rows in all"));
  }
  if (!result.settings.data.has_eval_rows() && !draft.is_given("data.eval_fraction") && !draft.is_given("data.eval")) {
    result.summary.emplace_back(
        "no rows are held out, since there are too few rows or prompts; data.eval can name some");
  }
  result.summary.insert(result.summary.end(), {method, steps});
  return result;
}

}  // namespace ckpt
