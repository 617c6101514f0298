#include "data/load_report.h"

#include <algorithm>

#include "base/text.h"
#include "data/readers/json_value.h"
#include "data/readers/text_file.h"
#include "data/rows/row_encoder.h"

namespace ckpt::data {
namespace {

/// A remark can hold a name from the data, so a file could have any number of them.
constexpr size_t kMaxRemarks = 64;

/// "3 lost part of their prompt and 1 the end of their answer..."
std::string what_was_lost(const LoadReport& report) {
  std::string text;
  const auto add = [&](RowEvent event, const char* what) {
    if (report[event].count > 0) text += concat(text.empty() ? "" : ", ", report[event].count, " lost ", what);
  };
  add(RowEvent::kLostPromptPart, "part of the prompt");
  add(RowEvent::kLostAnswerEnd, "the end of the answer and its end token");
  add(RowEvent::kLostLaterTurns, "later turns");
  return text;
}

}  // namespace

void Tally::add(LinePlace place) {
  if (count++ < kListedLines) first.push_back(place);
}

std::string Tally::places(std::span<const std::filesystem::path> files) const {
  std::string text;
  for (size_t i = 0; i < first.size(); ++i) {
    const auto [file, line] = first[i];
    const bool same_file = i > 0 && file == first[i - 1].file;
    text += concat(i == 0 ? "" : ", ", same_file ? concat(line) : file_and_line(files[file], line));
  }
  return count > kListedLines ? text + ", ..." : text;
}

void LoadReport::add_remarks(const Remarks& of_row, LinePlace place) {
  for (auto remark = of_row.begin(); remark != of_row.end(); ++remark) {
    if (std::find(of_row.begin(), remark, *remark) != remark) continue;
    const auto known = std::ranges::find(remarks, *remark, &CountedRemark::remark);
    if (known != remarks.end()) {
      known->rows.add(place);
    } else if (remarks.size() < kMaxRemarks) {
      remarks.push_back({*remark, {1, {place}}});
    }
  }
}

std::vector<std::string> LoadReport::warnings(std::span<const std::filesystem::path> files,
                                              const LengthLimits& limits) const {
  std::vector<std::string> messages;
  const auto report = [&](const Tally& tally, const std::string& what, const std::string& remedy) {
    if (tally.count > 0) messages.push_back(concat(tally.count, ' ', what, " (", tally.places(files), "); ", remedy));
  };
  const std::string of_rows = concat("of ", rows_read, " rows ");
  const auto report_cut = [&](RowEvent event, const LengthLimit& limit, const std::string& lost, int64_t longest) {
    report((*this)[event], concat(of_rows, "truncated to ", limit.tokens, " tokens"),
           concat(lost, "; raise ", limit.config_key, " (the longest has ", longest, "), or set data.long_rows"));
  };
  using enum RowEvent;
  const LoadReport& all = *this;
  const bool has_encoder = limits.target.tokens > 0;
  report_cut(kInputCut, limits.input, has_encoder ? "they lost the end of the source" : what_was_lost(all),
             longest_input);
  report_cut(kTargetCut, limits.target, "they lost the end of the target", longest_target);
  report(all[kNoRoom], of_rows + "dropped, since what stands around their prompt leaves no room for an answer",
         concat("raise ", limits.input.config_key));
  report(all[kUnlabelled], of_rows + "dropped with no label to learn from", "give them a target or remove them");
  report(all[kEmptySource], of_rows + "kept with an empty source",
         "check that data.source_field names the right field");
  report(all[kEmptyTarget], of_rows + "kept with an empty target", "they teach the model to write nothing");
  report(all[kSameAnswers], of_rows + "have the same chosen and rejected answer, as they are or once they are cut",
         "they teach nothing, so remove them, or raise the length limit");
  report(all[kUnknownToken],
         of_rows + "have characters that the tokenizer turns into its unknown token: " +
             quoted_list(unknown_characters) + (unknown_characters.size() == kMaxListed ? ", ..." : ""),
         "the model can neither read nor write them, so choose a model that has them, or list them in "
         "model.add_tokens, which makes each a word");
  for (const auto& [remark, rows] : remarks) report(rows, of_rows + remark.what, remark.remedy);
  report(all[kAboveHeader], "line(s) skipped above a table's header", "move any that are rows below it");
  report(all[kRepeatedHeader], "line(s) skipped for repeating a table's header", "remove them");
  report(all[kPaddedHeader],
         "header(s) with a space after each separator, so spaces around the cells below are dropped",
         "quote a cell to keep them");
  return messages;
}

void add_distinct(std::vector<std::string>& list, std::span<const std::string> more, size_t room) {
  for (const std::string& item : more) {
    if (list.size() < room && std::ranges::find(list, item) == list.end()) list.push_back(item);
  }
}

std::string quoted_list(std::span<const std::string> texts) {
  constexpr size_t kMaxShownBytes = 60;
  std::string list;
  for (const std::string& text : texts) list += (list.empty() ? "" : ", ") + in_quotes(text.substr(0, kMaxShownBytes));
  return list;
}

}  // namespace ckpt::data
