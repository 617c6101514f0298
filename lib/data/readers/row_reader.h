#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "data/readers/value.h"

/// File formats. A reader gives each row as an object of fields, and knows nothing of what they mean.
namespace ckpt::data {

/// Something that a reader skipped or had to interpret, and that the user should hear of.
enum class Notice : uint8_t { kAboveHeader, kRepeatedHeader, kPaddedHeader };

/// A row as it is cut from its file.
struct Record {
  uint32_t line = 0;                            ///< Where it starts, from 1. A file that has no lines counts its rows.
  Value raw = {};                               ///< Whatever the reader's `parse` needs.
  std::optional<Notice> notice = std::nullopt;  ///< If set, this is no row but something to report.
};

/// Reads one file. Cutting it into records is serial, so all other work is left to `parse`.
class RowReader {
 public:
  virtual ~RowReader() = default;

  /// Nothing at the end of the file. An InputError names the place.
  virtual std::optional<Record> next() = 0;

  /// The row's fields, as an object whose texts are valid UTF-8. Safe on any thread, also during `next`. An InputError
  /// gives cause and remedy; the caller adds the place.
  virtual Value parse(Value raw) const = 0;

  /// Of the file as it is stored, for progress.
  virtual int64_t bytes_read() const = 0;
};

/// What the formats that do not name or delimit their own fields need to be told.
struct ReaderOptions {
  /// A table's header is the line that has all the columns of one of these sets.
  std::vector<std::vector<std::string>> column_sets;
  /// Columns that are also known in any letter case, but that no row needs to have.
  std::vector<std::string> optional_columns;
  std::string text_field;  ///< The name that plain text is given.
  TextUnit text_unit = TextUnit::kLine;
  bool keeps_all_rows = false;  ///< Whether the caller does, so that a pipe must end within its limits.
  /// For a table in which no header is found.
  std::string header_remedy = "name its columns in data.source_field and data.target_field, or in data.text_field";
};

enum class FileFormat : uint8_t { kJsonLines, kJson, kCsv, kTsv, kText, kParquet, kArrow };

/// By the name's extension. InputError for a known format that is not read.
FileFormat format_of(const std::filesystem::path& file);

/// The end of the name that gives the format, such as ".jsonl.gz". Empty if it gives none that is read.
std::string format_suffix(const std::filesystem::path& file);

std::unique_ptr<RowReader> open_rows(const std::filesystem::path& file, const ReaderOptions& options);

}  // namespace ckpt::data
