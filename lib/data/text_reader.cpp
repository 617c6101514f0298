#include "data/text_reader.h"

namespace ckpt::data {
namespace {

class PlainText final : public RowReader {
 public:
  PlainText(TextFile file, const DataSettings& settings) : RowReader(std::move(file), settings) {}

  std::optional<Record> next() override {
    Record record;
    do {
      record.line = file_.line();
      if (!file_.read_line(record.text)) return std::nullopt;
    } while (is_blank(record.text));
    if (settings_.text_unit == TextUnit::kLine) return record;

    size_t filled_bytes = record.text.size();
    for (std::string line; file_.read_line(line);) {
      if (is_blank(line) && settings_.text_unit == TextUnit::kParagraph) break;
      record.text += '\n' + line;
      file_.require_within_limit(record.text.size(), record.line);
      if (!is_blank(line)) filled_bytes = record.text.size();
    }
    record.text.resize(filled_bytes);
    return record;
  }

  Row parse(const Record& record) const override {
    require_utf8(record.text);
    return TextRow{record.text};
  }
};

}  // namespace

std::unique_ptr<RowReader> read_plain_text(TextFile file, const DataSettings& settings) {
  return std::make_unique<PlainText>(std::move(file), settings);
}

}  // namespace ckpt::data
