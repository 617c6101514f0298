#include "data/cache/record_encoder.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "data/readers/text_file.h"

namespace ckpt::data {

RecordEncoder::RecordEncoder(const TokenizeJob& job)
    : job_(job),
      parser_(job.settings, job.model, job.tokenizer),
      encoder_(job.settings, job.model, job.tokenizer),
      preference_encoder_(encoder_, job.model, job.tokenizer) {}

/// The hash is spread evenly, so that a larger fraction holds out the same rows and more.
bool RecordEncoder::is_for_other_split(const Row& row) const {
  const std::optional<double> fraction = job_.settings.eval_fraction;
  return fraction && (std::ldexp(static_cast<double>(prompt_hash(row, job_.settings.source_prefix)), -64) <
                      *fraction) != (job_.split == Split::kEval);
}

EncodedRecord RecordEncoder::encode(const Value& fields) const {
  EncodedRecord record;
  record.parsed = parser_.parse(fields);
  const std::vector<Row> rows = std::move(record.parsed.rows);
  record.is_for_other_split = is_for_other_split(rows.front());
  if (record.is_for_other_split) return record;
  const bool is_preference = job_.settings.reads_preferences;
  record.has_several_references = !is_preference && rows.size() > 1;
  if (record.has_several_references && job_.split == Split::kTrain) {
    throw InputError("the target is a list of ", rows.size(),
                     " texts, which only an evaluation row may have; give each ",
                     "a row of its own, or pick one with .0 after the name in data.target_field");
  }

  if (is_preference) record.rows = preference_encoder_.encode(rows.front(), rows.back(), record.parsed.remarks);
  for (const Row& row : rows) {
    record.is_conversation = std::holds_alternative<Conversation>(row);
    if (const auto* pair = std::get_if<PairRow>(&row)) {
      record.is_joined_pair = pair->is_one_text && !job_.model.encoder_decoder;
      record.has_last_space = pair->source.ends_with(' ') || pair->source.ends_with('\t');
      record.has_empty_source |= is_blank(pair->source);
      record.has_empty_target |= !is_preference && is_blank(pair->target);
    }
    if (!is_preference) std::ranges::move(encoder_.encode(row, record.parsed.remarks), std::back_inserter(record.rows));
  }

  const std::optional<int32_t> unknown = job_.tokenizer != nullptr ? job_.tokenizer->unknown_id() : std::nullopt;
  const auto has_unknown = [&](const EncodedRow& row) {
    return std::ranges::count(row.input_ids, *unknown) + std::ranges::count(row.labels, *unknown) > 0;
  };
  if (unknown && std::ranges::any_of(record.rows, has_unknown)) {
    for (const Row& row : rows) {
      add_distinct(record.unknown_characters,
                   unknown_characters(text_of(row), *job_.tokenizer, LoadReport::kMaxListed));
    }
  }
  return record;
}

void RecordEncoder::write(const EncodedRecord& record, LinePlace place, int64_t row_limit, TableWriter& table) const {
  TableSummary& summary = table.summary();
  LoadReport& report = summary.report;
  const ParsedRow& parsed = record.parsed;
  add_distinct(report.found_fields, parsed.found_fields, /*room=*/SIZE_MAX);
  if (record.is_for_other_split) {
    ++summary.rows_of_other_split;
    return;
  }
  ++report.rows_read;
  const bool is_preference = job_.settings.reads_preferences;
  const bool became_chat = record.is_conversation && (is_preference || parsed.form != Form::kConversation);
  ++report.forms[std::string(is_preference ? "preferences" : name_of(parsed.form)) +
                 (became_chat ? " as conversations" : "")];
  summary.has_conversations |= record.is_conversation;
  summary.has_sources |= parsed.has_source;
  summary.has_plain_pairs |= parsed.has_source && !record.is_conversation;
  summary.has_last_spaces |= record.has_last_space;
  summary.has_joined_pairs |= record.is_joined_pair;
  add_distinct(report.unused_fields, parsed.unused_fields);
  add_distinct(report.unknown_characters, record.unknown_characters);
  report.add_remarks(parsed.remarks, place);
  if (record.has_empty_source) report[RowEvent::kEmptySource].add(place);
  if (record.has_empty_target) report[RowEvent::kEmptyTarget].add(place);
  if (!record.unknown_characters.empty()) report[RowEvent::kUnknownToken].add(place);

  if (is_preference) {
    write_row(record.rows, /*is_alternative=*/false, place, table);
    return;
  }
  const int64_t rows_before = summary.rows;
  for (const EncodedRow& row : record.rows) {
    if (summary.rows >= row_limit && !record.has_several_references) return;
    write_row(std::span(&row, 1), record.has_several_references && summary.rows > rows_before, place, table);
  }
}

void RecordEncoder::write_row(std::span<const EncodedRow> sequences, bool is_alternative, LinePlace place,
                              TableWriter& table) const {
  LoadReport& report = table.summary().report;
  if (!keeps(sequences, place, report)) return;
  const EncodedRow& first = sequences.front();
  if (sequences.size() > 1 && first.labels == sequences.back().labels) report[RowEvent::kSameAnswers].add(place);
  if (job_.split == Split::kEval) table.append_reference({first.prompt_hash, first.reference, is_alternative});
  std::vector<Example> examples;
  examples.reserve(sequences.size());
  for (const EncodedRow& sequence : sequences) examples.push_back({sequence.input_ids, sequence.labels});
  table.append_row(examples, place);
}

/// What happens to one of a row's sequences happens to the row.
bool RecordEncoder::keeps(std::span<const EncodedRow> sequences, LinePlace place, LoadReport& report) const {
  using enum RowEvent;
  const auto is_ignored = [](int32_t label) { return label == kIgnoredLabel; };
  Losses lost;
  bool is_unlabelled = false;
  for (const EncodedRow& sequence : sequences) {
    report.longest_input = std::max(report.longest_input, sequence.whole_input);
    report.longest_target = std::max(report.longest_target, sequence.whole_target);
    lost.add(sequence.lost);
    is_unlabelled |= std::ranges::all_of(predicted_labels(sequence.labels, job_.model), is_ignored);
  }
  const auto note = [&](RowEvent event, bool happened) {
    if (happened) report[event].add(place);
    return happened;
  };
  if (note(kDroppedAsLong, lost.any() && job_.settings.long_rows == LongRows::kDrop)) return false;
  if (note(kNoRoom, lost.everything)) return false;
  if (job_.model.encoder_decoder) {
    note(kInputCut, lost.prompt_part);
    note(kTargetCut, lost.answer_end);
  } else if (note(kInputCut, lost.any())) {
    note(kLostPromptPart, lost.prompt_part);
    note(kLostAnswerEnd, lost.answer_end);
    note(kLostLaterTurns, lost.later_turns);
  }
  return !note(kUnlabelled, is_unlabelled);
}

}  // namespace ckpt::data
