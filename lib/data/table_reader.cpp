#include "data/table_reader.h"

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>

#include "data/cell_splitter.h"
#include "data/folded_name.h"
#include "data/json_row.h"
#include "data/table_header.h"

namespace ckpt::data {
namespace {

constexpr size_t kHeaderSearchLines = 20;
constexpr size_t kMaxShownBytes = 100;
constexpr std::string_view kQuotingRemedy =
    R"(put a cell that holds a quote, separator or line break in quotes and double its own, as in "say ""hi""")";

bool is_empty_row(std::string_view line) {
  return line.find_first_not_of(" \t,;|\"") == std::string_view::npos;
}

/// Without blank cells at the end.
std::vector<std::string> folded_names(std::span<const std::string> cells) {
  while (!cells.empty() && is_blank(cells.back())) cells = cells.first(cells.size() - 1);
  std::vector<std::string> names(cells.size());
  std::ranges::transform(cells, names.begin(), folded_name);
  return names;
}

class Table final : public RowReader {
 public:
  Table(TextFile file, char usual_separator, const DataSettings& settings) : RowReader(std::move(file), settings) {
    for (std::string line; first_lines_.size() < kHeaderSearchLines && file_.read_line(line);) {
      first_lines_.push_back(line);
    }
    const auto filled = std::ranges::find_if_not(first_lines_, is_empty_row);
    if (filled == first_lines_.end() && file_.peek().empty()) {
      first_lines_.clear();
      return;
    }
    const std::optional<HeaderPlace> place = find_header(first_lines_, usual_separator, settings);
    if (!place) refuse_missing_header(filled == first_lines_.end() ? 0 : filled - first_lines_.begin());
    read_header(*place);
  }

  std::optional<Record> next() override {
    if (!notices_.empty()) {
      Record notice = std::move(notices_.front());
      notices_.pop_front();
      return notice;
    }
    while (std::optional<Record> record = splitter_ ? read_cells(*splitter_) : std::nullopt) {
      if (std::ranges::all_of(record->cells, is_blank)) continue;
      if (repeats_header(*record)) record->notice = RowEvent::kRepeatedHeader;
      return record;
    }
    return std::nullopt;
  }

  Row parse(const Record& record) const override {
    const std::vector<std::string>& cells = record.cells;
    std::ranges::for_each(cells, require_utf8);
    const bool too_many = cells.size() > width_ && !std::all_of(cells.begin() + width_, cells.end(), is_blank);
    if (too_many || cells.size() < least_width_) {
      throw InputError("the row has ", cells.size(), cells.size() == 1 ? " cell" : " cells", " and the header has ",
                       width_, "; remove the line if it is no row, or ", kQuotingRemedy);
    }
    return row_from_json(to_object(cells), settings_);
  }

 private:
  struct Column {
    std::string field;
    size_t index = 0;
  };

  /// Files that were joined end to end each bring their header. With one column, only an exact copy is no data.
  bool repeats_header(const Record& record) const {
    if (record.cells == header_) return true;
    const auto could_be_name = [](const std::string& cell) { return cell.size() <= kMaxShownBytes; };
    if (header_names_.size() < 2 || !std::ranges::all_of(record.cells, could_be_name)) return false;
    const std::vector<std::string> names = folded_names(record.cells);
    if (names != header_names_ && std::ranges::is_permutation(names, header_names_)) {
      file_.refuse(record.line,
                   "this line has the header's columns in another order; keep such tables in separate files");
    }
    return names == header_names_;
  }

  [[noreturn]] void refuse_missing_header(size_t first_filled) const {
    for (size_t index = 0; index < first_lines_.size(); ++index) {
      try {
        require_utf8(first_lines_[index]);
      } catch (const InputError& error) {
        file_.refuse(index + 1, error.what());
      }
    }
    const RowJson shown = first_lines_[first_filled].substr(0, kMaxShownBytes);
    file_.refuse(first_filled + 1, "no header in the first ", kHeaderSearchLines, " lines has the columns \"",
                 settings_.source_field, "\" and \"", settings_.target_field, "\", or \"", settings_.text_field,
                 "\" (this line is ", shown.dump(-1, ' ', false, RowJson::error_handler_t::replace),
                 "); add one, or set data.source_field and data.target_field, or data.text_field. A title above a text "
                 "column must have fewer cells than the header; remove one that has not");
  }

  void read_header(const HeaderPlace& place) {
    for (; replayed_ < place.index; ++replayed_) {
      if (!is_empty_row(first_lines_[replayed_]))
        notices_.push_back({.line = replayed_ + 1, .notice = RowEvent::kAboveHeader});
    }
    CellSplitter trimming(place.separator, /*trims=*/true);
    const Record header = read_cells(trimming).value();
    if (place.padded) notices_.push_back({.line = header.line, .notice = RowEvent::kPaddedHeader});
    splitter_.emplace(place.separator, place.padded);
    header_ = header.cells;
    header_names_ = folded_names(header_);
    width_ = header_.size();

    const auto find = [&](const std::string& field) -> std::optional<Column> {
      const std::vector<size_t> found = columns_named(field, header_);
      if (found.size() > 1) file_.refuse(header.line, found.size(), " columns are named \"", field, "\"; keep one");
      if (found.empty()) return std::nullopt;
      least_width_ = std::max(least_width_, found.front() + 1);
      return Column{field, found.front()};
    };
    source_ = find(settings_.source_field);
    target_ = find(settings_.target_field);
    text_ = find(settings_.text_field);
    messages_ = find(settings_.messages_field);
    if (const std::optional<Column> ids = find("input_ids"))
      token_columns_ = {ids, find("labels"), find("attention_mask")};
  }

  bool read_line(std::string& line) {
    if (replayed_ == first_lines_.size()) return file_.read_line(line);
    line = std::move(first_lines_[replayed_++]);
    return true;
  }

  std::optional<Record> read_cells(CellSplitter& splitter) {
    Record record{replayed_ < first_lines_.size() ? replayed_ + 1 : file_.line()};
    size_t bytes = 0;
    for (std::string line; read_line(line);) {
      bytes += line.size() + 1;
      file_.require_within_limit(bytes, record.line);
      const CellSplitter::State state = splitter.add_line(line);
      if (state == CellSplitter::State::kInQuotes) continue;
      if (state == CellSplitter::State::kStrayQuote) {
        file_.refuse(record.line, "a quote in this row neither opens nor closes a whole cell; ", kQuotingRemedy);
      }
      record.cells = splitter.take_cells();
      return record;
    }
    if (bytes > 0) file_.refuse(record.line, "a quote in this row is never closed; ", kQuotingRemedy);
    return std::nullopt;
  }

  /// A table has no null, so an empty cell stands for one where the row can do without the field.
  RowJson to_object(const std::vector<std::string>& cells) const {
    RowJson row = RowJson::object();
    const auto is_filled = [&](const std::optional<Column>& column) { return column && !cells[column->index].empty(); };
    const auto add_text = [&](const std::optional<Column>& column) {
      if (column) row[column->field] = cells[column->index];
    };
    const auto add_json = [&](const std::optional<Column>& column) {
      if (!is_filled(column)) return;
      row[column->field] =
          parse_json(cells[column->index], "write the cell of \"" + column->field + "\" as a JSON list");
    };
    std::ranges::for_each(token_columns_, add_json);
    if (!source_ || !is_filled(target_)) add_json(messages_);
    const bool has_other_form = !row.empty() || (is_filled(text_) && settings_.text_field != settings_.source_field);
    if (is_filled(target_) || !has_other_form) add_text(target_);
    add_text(source_);
    add_text(text_);
    return row;
  }

  std::vector<std::string> first_lines_;  ///< Read ahead to find the header, and then replayed.
  uint32_t replayed_ = 0;
  std::deque<Record> notices_;
  std::optional<CellSplitter> splitter_;  ///< None for an empty file.
  std::vector<std::string> header_, header_names_;
  size_t width_ = 0;
  size_t least_width_ = 0;  ///< Some programs leave out a row's last cells if they are empty.
  std::optional<Column> source_, target_, text_, messages_;
  std::vector<std::optional<Column>> token_columns_;
};

}  // namespace

std::unique_ptr<RowReader> read_table(TextFile file, char usual_separator, const DataSettings& settings) {
  return std::make_unique<Table>(std::move(file), usual_separator, settings);
}

}  // namespace ckpt::data
