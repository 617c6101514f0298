#include "data/data_report.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "data/cache/overlap.h"
#include "data/cache/token_table.h"
#include "data/chat/chat_writer.h"
#include "data/readers/json_value.h"
#include "data/rows/row_forms.h"

namespace ckpt {
namespace {

using data::Histogram;
using data::TableSummary;

int64_t total_of(const Histogram& sizes) {
  int64_t total = 0;
  for (const auto& [size, count] : sizes) total += size * count;
  return total;
}

/// "median 12, longest 40".
std::string spread_of(const Histogram& sizes, int64_t sequences) {
  auto median = sizes.begin();
  for (int64_t seen = median->second; seen * 2 < sequences; seen += median->second) ++median;
  return concat("median ", median->first, ", longest ", sizes.rbegin()->first);
}

std::string forms_of(const TableSummary& summary) {
  const auto& forms = summary.report.forms;
  if (forms.size() == 1) return forms.begin()->first;
  std::string text;
  for (const auto& [name, count] : forms) text += concat(text.empty() ? "" : ", ", name, " (", count, ')');
  return text;
}

void describe(const Dataset& dataset, const DataSettings& settings, const ModelInputs& model,
              const Tokenizer* tokenizer, std::vector<std::string>& lines) {
  const TableSummary summary = dataset.summary();
  const data::LoadReport& report = summary.report;
  const bool is_held_out = dataset.split() == Split::kEval && settings.eval_fraction;
  lines.push_back(concat(name_of(dataset.split(), settings), ": ", summary.is_partial ? "the first " : "", summary.rows,
                         summary.rows == 1 ? " row" : " rows", is_held_out ? " held out of data.train" : "", ": ",
                         forms_of(summary)));
  if (summary.has_conversations) {
    lines.back() += ", in " + data::describe(data::resolve_chat_format(settings.chat_format, tokenizer));
  }
  if (summary.has_plain_pairs && !model.encoder_decoder && !tokenizer->chat_settings().chat_template.empty()) {
    lines.emplace_back("  pairs are not written in the model's chat template; data.pairs_as_chat would do that");
  }
  const std::string decoder = spread_of(summary.decoder_lengths, summary.sequences());
  const char* sequence = settings.reads_preferences ? "a prompt with one answer" : "a row";
  lines.push_back(model.encoder_decoder
                      ? concat("  tokens of a source: ", spread_of(summary.encoder_lengths, summary.sequences()),
                               "; of a target: ", decoder)
                      : concat("  tokens of ", sequence, ": ", decoder, "; the loss is on ",
                               total_of(summary.scored_labels), " of ", total_of(summary.decoder_lengths)));
  if (const int64_t dropped = report[data::RowEvent::kDroppedAsLong].count; dropped > 0) {
    lines.push_back(concat("  dropped as too long: ", dropped, " of ", report.rows_read, " rows"));
  }
  if (!report.unused_fields.empty()) lines.push_back("  unused fields: " + data::quoted_list(report.unused_fields));
}

/// Rows fall back to other forms, so a misspelt name would otherwise train on other text than the user meant.
void check_named_fields(const TableSummary& all, const DataSettings& settings, bool is_certain,
                        std::vector<std::string>& warnings) {
  for (const auto& [config_key, name] : data::named_fields(settings)) {
    if (std::ranges::count(all.report.found_fields, name) > 0) continue;
    const std::vector<std::string>& unused = all.report.unused_fields;
    const std::string message =
        concat(config_key, " names the field ", data::in_quotes(name), ", which no row has",
               unused.empty() ? "" : " (unused fields: " + data::quoted_list(unused) + ')', "; correct or remove it");
    if (is_certain) throw InputError(message);
    warnings.push_back(message);
  }
}

void check_chat_settings(const DataSettings& settings, const Tokenizer& tokenizer, std::vector<std::string>& warnings) {
  const std::unique_ptr<data::ChatWriter> writer = data::make_chat_writer(settings, tokenizer);
  if (writer->closing().empty()) {
    warnings.emplace_back(
        "the chat format puts nothing after a conversation's last answer, so the model does not learn to stop there; "
        "set data.chat_format to one that closes each answer");
  } else if (!writer->stop_id()) {
    warnings.push_back(concat("what closes an assistant's turn in data.chat_format, ",
                              data::in_quotes(writer->closing()),
                              ", is not one token, so generation cannot stop at it; list it in model.add_tokens, or "
                              "choose the format that the model was made for"));
  }
  const data::Value variables = data::parse_json(settings.chat_variables, "correct data.chat_variables");
  for (const auto& [name, value] : *variables.as<data::Value::Object>()) {
    if (writer->reads_variable(name)) continue;
    warnings.push_back(concat("data.chat_variables sets ", data::in_quotes(name),
                              ", which the chat format does not read; correct or remove it"));
  }
}

/// Keys that shape one form of row change nothing if there is no such row.
void check_idle_keys(const TableSummary& all, const DataSettings& settings, const ModelInputs& model,
                     std::vector<std::string>& warnings) {
  const auto warn = [&](bool is_set, const char* config_key, const char* cause_and_remedy) {
    if (is_set) warnings.push_back(concat(config_key, " has no effect, since ", cause_and_remedy));
  };
  if (!all.has_conversations) {
    constexpr const char* kNoChat = "no row is a conversation; set data.pairs_as_chat to make pairs so, or remove it";
    const ChatStyle style = settings.chat_format.style;
    // A run records "auto" as one of these two, whatever its rows are.
    warn(style != ChatStyle::kAuto && style != ChatStyle::kModel && style != ChatStyle::kChatMl, "data.chat_format",
         kNoChat);
    warn(!settings.system_prompt.empty(), "data.system_prompt", kNoChat);
    warn(settings.chat_variables != DataSettings().chat_variables, "data.chat_variables", kNoChat);
  }
  if (!all.has_sources) {
    warn(!settings.source_prefix.empty(), "data.source_prefix", "no row has a source; remove it");
    warn(settings.pairs_as_chat && !all.has_conversations, "data.pairs_as_chat", "no row is a pair; remove it");
  }
  warn(model.encoder_decoder && settings.max_length, "data.max_length",
       "the model is an encoder-decoder; set data.max_source_length and data.max_target_length");
  warn(!model.encoder_decoder && settings.max_source_length != DataSettings().max_source_length,
       "data.max_source_length", "the model has no encoder; set data.max_length");
}

/// Rows with one prompt stay together, so a few common prompts can tip the split.
void check_held_out_share(const Dataset& train, double fraction, std::vector<std::string>& warnings) {
  constexpr double kChanceRows = 10;
  const TableSummary summary = train.summary();
  const auto held_out = static_cast<double>(summary.rows_of_other_split);
  const double all = held_out + static_cast<double>(summary.report.rows_read);
  const double expected = fraction * all;
  if (summary.is_partial || (held_out < 2 * expected + kChanceRows && held_out > expected / 2 - kChanceRows)) return;
  warnings.push_back(concat("data.eval_fraction is ", fraction, " but holds out ", summary.rows_of_other_split, " of ",
                            std::llround(all),
                            " rows, since many share a prompt; name evaluation rows in data.eval instead"));
}

void check_overlap(const Dataset& train, const Dataset& eval, const DataSettings& settings,
                   std::vector<std::string>& warnings) {
  const std::vector<int64_t> shared =
      train.is_sample() ? data::find_shared_rows(train, eval) : data::cached_shared_rows(train, eval);
  if (shared.empty()) return;
  warnings.push_back(concat(name_of(Split::kEval, settings), ": ", shared.size(), " of ", eval.size(),
                            " rows are in data.train too (", eval.origins(shared),
                            "), so the scores will flatter the model; take them out of data.train, or hold rows out "
                            "with data.eval_fraction"));
}

}  // namespace

void DataReport::log() const {
  for (const std::string& line : lines) log::info(line);
  for (const std::string& warning : warnings) log::warning(warning);
}

DataReport report_on_data(const Dataset* train, const Dataset* eval, const DataSettings& settings,
                          const ModelInputs& model, const Tokenizer* tokenizer) {
  DataReport report;
  TableSummary all;
  bool has_seen_all = train != nullptr;
  for (const Dataset* dataset : {train, eval}) {
    if (dataset == nullptr) continue;
    describe(*dataset, settings, model, tokenizer, report.lines);
    std::ranges::copy(dataset->warnings(), std::back_inserter(report.warnings));
    all.add(dataset->summary());
    has_seen_all &= !dataset->is_sample() || !dataset->summary().is_partial;
  }
  if (settings.context.is_version_1()) {
    report.lines.emplace_back("this run was started by an earlier release, and goes on reading its rows as that did");
  } else {
    check_named_fields(all, settings, has_seen_all, report.warnings);
  }
  if (all.has_conversations) check_chat_settings(settings, *tokenizer, report.warnings);
  if (has_seen_all) check_idle_keys(all, settings, model, report.warnings);
  if (train != nullptr && settings.eval_fraction)
    check_held_out_share(*train, *settings.eval_fraction, report.warnings);
  if (train != nullptr && eval != nullptr) check_overlap(*train, *eval, settings, report.warnings);
  return report;
}

}  // namespace ckpt
