#include "data/text_reader.h"

namespace ckpt::data {
namespace {

class PlainText final : public RowReader {
 public:
  PlainText(TextFile file, const DataSettings& settings) : RowReader(std::move(file), settings) {}

  std::optional<Record> next() override {
    Record record;
    while (record.text.empty()) {
      record.line = file_.line();
      if (!read_line(record.text)) return std::nullopt;
    }
    for (std::string line; settings_.text_unit != TextUnit::kLine && read_line(line);) {
      if (line.empty() && settings_.text_unit == TextUnit::kParagraph) break;
      record.text += '\n' + line;
      file_.require_within_limit(record.text.size(), record.line);
    }
    record.text.erase(record.text.find_last_not_of('\n') + 1);
    return record;
  }

  Row parse(const Record& record) const override {
    require_utf8(record.text);
    return TextRow{record.text};
  }

 private:
  /// Nobody sees the spaces at a line's end, and some editors remove them on saving.
  bool read_line(std::string& line) {
    if (!file_.read_line(line)) return false;
    line.erase(line.find_last_not_of(" \t") + 1);
    return true;
  }
};

}  // namespace

std::unique_ptr<RowReader> read_plain_text(TextFile file, const DataSettings& settings) {
  return std::make_unique<PlainText>(std::move(file), settings);
}

}  // namespace ckpt::data
