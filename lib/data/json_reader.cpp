#include "data/json_reader.h"

#include <nlohmann/json.hpp>

#include "data/json_nesting.h"
#include "data/json_row.h"

namespace ckpt::data {
namespace {

constexpr std::string_view kLinesRemedy =
    "a JSONL file has one whole JSON object on each line, unlike a .json, .csv, .tsv or .txt file";
constexpr std::string_view kObjectsRemedy = R"(a JSON file is UTF-8 text that holds a list of objects, [{...}, {...}])";

Row parse_record(const Record& record, const DataSettings& settings, std::string_view remedy) {
  require_utf8(record.text);
  const RowJson row = parse_json(record.text, remedy);
  if (!row.is_object()) throw InputError("the row is a JSON ", row.type_name(), "; ", remedy);
  return row_from_json(row, settings);
}

class JsonLines final : public RowReader {
 public:
  JsonLines(TextFile file, const DataSettings& settings) : RowReader(std::move(file), settings) {}

  std::optional<Record> next() override {
    Record record;
    do {
      record.line = file_.line();
      if (!file_.read_line(record.text)) return std::nullopt;
    } while (is_blank(record.text));
    return record;
  }

  Row parse(const Record& record) const override { return parse_record(record, settings_, kLinesRemedy); }
};

class JsonObjects final : public RowReader {
 public:
  JsonObjects(TextFile file, const DataSettings& settings) : RowReader(std::move(file), settings) {}

  std::optional<Record> next() override {
    if (!find_object()) return std::nullopt;
    Record record{file_.line()};
    JsonNesting nesting;
    do {
      const std::string_view rest = file_.peek();
      if (rest.empty())
        file_.refuse(record.line, "the object that starts here is not closed; check its brackets and quotes");
      size_t bytes = 0;
      do {
        nesting.add(rest[bytes++]);
      } while (nesting.depth() > 0 && bytes < rest.size());
      record.text += rest.substr(0, bytes);
      file_.skip(bytes);
      file_.require_within_limit(record.text.size(), record.line);
    } while (nesting.depth() > 0 && !nesting.went_too_deep());  // `parse` refuses what is too deep.
    return record;
  }

  Row parse(const Record& record) const override { return parse_record(record, settings_, kObjectsRemedy); }

 private:
  /// Moves to the next opening brace, if there is one.
  bool find_object() {
    for (std::string_view rest; !(rest = file_.peek()).empty(); file_.skip(1)) {
      if (rest.front() == '{') return true;
      if (rest.front() == (in_list_ ? ']' : '[')) {
        in_list_ = !in_list_;
      } else if (!is_blank(rest.substr(0, 1)) && rest.front() != ',') {
        file_.refuse(file_.line(), "something other than an object starts here; ", kObjectsRemedy);
      }
    }
    if (in_list_) file_.refuse(file_.line(), "the file ends before its list does; if no rows are lost, add the ]");
    return false;
  }

  bool in_list_ = false;
};

}  // namespace

std::unique_ptr<RowReader> read_json_lines(TextFile file, const DataSettings& settings) {
  return std::make_unique<JsonLines>(std::move(file), settings);
}

std::unique_ptr<RowReader> read_json_objects(TextFile file, const DataSettings& settings) {
  return std::make_unique<JsonObjects>(std::move(file), settings);
}

}  // namespace ckpt::data
