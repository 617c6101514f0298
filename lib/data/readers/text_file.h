#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "data/readers/byte_source.h"

namespace ckpt::data {

inline constexpr size_t kMaxRowBytes = size_t{64} << 20;

/// "FILE:LINE".
std::string file_and_line(const std::filesystem::path& file, uint32_t line);

bool is_blank(std::string_view text);

/// An InputError gives cause and remedy; the caller adds the place.
void require_utf8(std::string_view text);

/// A file's text a buffer at a time: unpacked if it is compressed, with no byte-order mark, and with LF for every line
/// end.
class TextFile {
 public:
  explicit TextFile(std::filesystem::path path);

  /// Takes in all that is left of a pipe now, and refuses one that is over the limits. For a caller that keeps every
  /// row, and would otherwise fill the memory from a pipe that never ends. Does nothing to a regular file.
  void drain_if_pipe();

  /// Some of what comes next; empty only at the end of the file. Valid until the next call.
  std::string_view peek();

  /// Moves past the first bytes of what `peek` gave.
  void skip(size_t bytes);

  /// Without the line's end. False at the end of the file.
  bool read_line(std::string& text);

  /// That of the next byte, from 1, as an editor counts.
  uint32_t line() const { return line_; }

  /// As the file is stored, for progress.
  int64_t bytes_read() const;

  void require_within_limit(size_t row_bytes, uint32_t line) const;

  template <typename... Parts>
  [[noreturn]] void refuse(uint32_t line, const Parts&... parts) const {
    throw InputError(file_and_line(path_, line), ": ", parts...);
  }

 private:
  /// False at the end of the file.
  bool fill_buffer();

  std::filesystem::path path_;
  std::unique_ptr<ByteSource> bytes_;
  std::string buffer_;
  size_t position_ = 0;
  bool after_return_ = false;  ///< A CRLF can straddle two buffers.
  uint32_t line_ = 1;
};

}  // namespace ckpt::data
