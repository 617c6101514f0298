#include "data/readers/table_reader.h"

#include <algorithm>
#include <deque>

#include "data/readers/cell_splitter.h"
#include "data/readers/folded_name.h"
#include "data/readers/json_value.h"
#include "data/readers/table_header.h"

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
  Table(TextFile file, char usual_separator, const ReaderOptions& options) : file_(std::move(file)) {
    for (std::string line; first_lines_.size() < kHeaderSearchLines && file_.read_line(line);) {
      first_lines_.push_back(line);
    }
    const auto filled = std::ranges::find_if_not(first_lines_, is_empty_row);
    if (filled == first_lines_.end() && file_.peek().empty()) {
      first_lines_.clear();
      return;
    }
    const std::optional<HeaderPlace> place = find_header(first_lines_, usual_separator, options.column_sets);
    if (!place) refuse_missing_header(filled == first_lines_.end() ? 0 : filled - first_lines_.begin(), options);
    read_header(*place);
    name_fields(options);
  }

  std::optional<Record> next() override {
    if (!notices_.empty()) {
      Record notice = std::move(notices_.front());
      notices_.pop_front();
      return notice;
    }
    while (std::optional<Line> line = splitter_ ? read_cells(*splitter_) : std::nullopt) {
      if (std::ranges::all_of(line->cells, is_blank)) continue;
      if (repeats_header(*line)) return Record{.line = line->line, .notice = Notice::kRepeatedHeader};
      Value::List cells;
      for (std::string& cell : line->cells) cells.push_back({Value::Cell{std::move(cell)}});
      return Record{line->line, {std::move(cells)}};
    }
    return std::nullopt;
  }

  Value parse(Value raw) const override {
    auto& cells = std::get<Value::List>(raw.content);
    bool too_many = false;
    for (size_t column = 0; column < cells.size(); ++column) {
      const std::string& text = cells[column].as<Value::Cell>()->text;
      require_utf8(text);
      too_many |= column >= fields_.size() && !is_blank(text);
    }
    if (too_many || cells.size() < least_width_) {
      throw InputError("the row has ", cells.size(), cells.size() == 1 ? " cell" : " cells", " and the header has ",
                       fields_.size(), "; remove the line if it is no row, or ", kQuotingRemedy);
    }
    cells.resize(fields_.size(), {Value::Cell()});
    Value::Object row;
    for (size_t column = 0; column < cells.size(); ++column) {
      for (const std::string& field : fields_[column]) row.emplace_back(field, cells[column]);
    }
    return {std::move(row)};
  }

  int64_t bytes_read() const override { return file_.bytes_read(); }

 private:
  /// One row of the table, which may span several lines of the file.
  struct Line {
    uint32_t line = 0;
    std::vector<std::string> cells = {};
  };

  /// Files that were joined end to end each bring their header. With one column, only an exact copy is no data.
  bool repeats_header(const Line& record) const {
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

  [[noreturn]] void refuse_missing_header(size_t first_filled, const ReaderOptions& options) const {
    for (size_t index = 0; index < first_lines_.size(); ++index) {
      try {
        require_utf8(first_lines_[index]);
      } catch (const InputError& error) {
        file_.refuse(index + 1, error.what());
      }
    }
    std::string wanted;
    for (const std::vector<std::string>& columns : options.column_sets) {
      wanted += wanted.empty() ? "" : ", or ";
      for (const std::string& column : columns)
        wanted += (&column == columns.data() ? "" : " and ") + in_quotes(column);
    }
    file_.refuse(first_filled + 1, "no header names the fields (this line is ",
                 in_quotes(first_lines_[first_filled].substr(0, kMaxShownBytes)), "); ", options.header_remedy,
                 ". A header is looked for in the first ", kHeaderSearchLines, " lines, by the columns ", wanted,
                 ". A title above a text column must have fewer cells than the header; remove one that has not");
  }

  void read_header(const HeaderPlace& place) {
    for (; replayed_ < place.index; ++replayed_) {
      if (!is_empty_row(first_lines_[replayed_]))
        notices_.push_back({.line = replayed_ + 1, .notice = Notice::kAboveHeader});
    }
    CellSplitter trimming(place.separator, /*trims=*/true);
    const Line header = read_cells(trimming).value();
    if (place.padded) notices_.push_back({.line = header.line, .notice = Notice::kPaddedHeader});
    splitter_.emplace(place.separator, place.padded);
    header_ = header.cells;
    header_names_ = folded_names(header_);
    header_line_ = header.line;
  }

  /// A column that is asked for takes the spelling in which it is asked for. Any other keeps the header's.
  void name_fields(const ReaderOptions& options) {
    fields_.resize(header_.size());
    const auto name = [&](const std::string& field, size_t column) {
      if (std::ranges::count(fields_[column], field) == 0) fields_[column].push_back(field);
    };
    const auto is_there = [&](const std::string& field) { return !columns_named(field, header_).empty(); };
    for (const std::vector<std::string>& columns : options.column_sets) {
      const bool is_needed = std::ranges::all_of(columns, is_there);
      for (const std::string& field : columns) {
        const std::vector<size_t> found = columns_named(field, header_);
        if (found.empty()) continue;
        name(field, found.front());
        if (!is_needed) continue;
        if (found.size() > 1) file_.refuse(header_line_, found.size(), " columns are named \"", field, "\"; keep one");
        least_width_ = std::max(least_width_, found.front() + 1);
      }
    }
    for (const std::string& field : options.optional_columns) {
      for (const size_t column : columns_named(field, header_)) name(field, column);
    }
    for (size_t column = 0; column < header_.size(); ++column) {
      if (fields_[column].empty() && !is_blank(header_[column])) name(header_[column], column);
    }
  }

  bool read_line(std::string& line) {
    if (replayed_ == first_lines_.size()) return file_.read_line(line);
    line = std::move(first_lines_[replayed_++]);
    return true;
  }

  std::optional<Line> read_cells(CellSplitter& splitter) {
    Line record{replayed_ < first_lines_.size() ? replayed_ + 1 : file_.line()};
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

  TextFile file_;
  std::vector<std::string> first_lines_;  ///< Read ahead to find the header, and then replayed.
  uint32_t replayed_ = 0;
  std::deque<Record> notices_;
  std::optional<CellSplitter> splitter_;  ///< None for an empty file.
  std::vector<std::string> header_, header_names_;
  uint32_t header_line_ = 0;
  std::vector<std::vector<std::string>> fields_;  ///< By column, the names under which a row has its cell.
  size_t least_width_ = 0;                        ///< Some programs leave out a row's last cells if they are empty.
};

}  // namespace

std::unique_ptr<RowReader> read_table(TextFile file, char usual_separator, const ReaderOptions& options) {
  return std::make_unique<Table>(std::move(file), usual_separator, options);
}

}  // namespace ckpt::data
