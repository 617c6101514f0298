#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "data/load_report.h"
#include "data/row.h"
#include "data/text_file.h"

namespace ckpt::data {

/// A row as it is cut from its file, not yet parsed.
struct Record {
  uint32_t line = 0;  ///< Where it starts.
  std::string text = {};
  std::vector<std::string> cells = {};            ///< In place of `text`, from a table.
  std::optional<RowEvent> notice = std::nullopt;  ///< If set, this is no row but something to report.
};

/// Reads one file. Cutting it into records is serial, so all other work is left to `parse`.
class RowReader {
 public:
  virtual ~RowReader() = default;

  /// Nothing at the end of the file.
  virtual std::optional<Record> next() = 0;

  /// Safe on any thread, also during `next`. An InputError gives cause and remedy; the caller adds the place.
  virtual Row parse(const Record& record) const = 0;

  int64_t bytes_read() const { return file_.bytes_read(); }

 protected:
  RowReader(TextFile file, const DataSettings& settings) : file_(std::move(file)), settings_(settings) {}

  TextFile file_;
  const DataSettings& settings_;
};

enum class FileFormat : uint8_t { kJsonLines, kJson, kCsv, kTsv, kText };

/// By the name's extension. InputError for a known format that is not read.
FileFormat format_of(const std::filesystem::path& file);

/// `settings` must outlive the reader.
std::unique_ptr<RowReader> open_rows(const std::filesystem::path& file, const DataSettings& settings);

}  // namespace ckpt::data
