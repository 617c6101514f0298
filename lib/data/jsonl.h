#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "data/row.h"

namespace ckpt::data {

struct Line {
  uint32_t number = 0;  ///< From 1, as an editor counts.
  std::string text;
};

/// A file's lines without the blank ones, a block at a time, so that a large file is never held whole.
class LineReader {
 public:
  explicit LineReader(std::filesystem::path file);

  /// At most `limit` lines; none at the end of the file.
  std::vector<Line> next_block(int64_t limit);

 private:
  std::filesystem::path file_;
  std::ifstream stream_;
  uint32_t lines_read_ = 0;
};

/// Picks the row out of one line of JSON. An InputError gives cause and remedy; the caller adds the place.
Row parse_jsonl_row(std::string_view line, const DataSettings& settings);

}  // namespace ckpt::data
