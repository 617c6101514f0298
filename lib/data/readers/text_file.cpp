#include "data/readers/text_file.h"

#include <algorithm>
#include <utility>

#include "base/limits.h"
#include "tokenizer/unicode.h"

namespace ckpt::data {
namespace {

constexpr unsigned kBufferBytes = 1 << 17;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

std::string file_and_line(const std::filesystem::path& file, uint32_t line) {
  return concat(file.native(), ':', line);
}

bool is_blank(std::string_view text) {
  return text.find_first_not_of(" \t\n") == std::string_view::npos;
}

void require_utf8(std::string_view text) {
  const auto has_zero = [](std::string_view part) { return part.find('\0') != std::string_view::npos; };
  if (!has_zero(text) && unicode::is_valid(text)) return;
  const bool one_line = text.find('\n') == std::string_view::npos;
  for (int number = 1;; ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (has_zero(line) || !unicode::is_valid(line)) {
      throw InputError(one_line ? "the text" : concat("line ", number, " of the text that starts here"),
                       has_zero(line) ? " has a zero byte, as UTF-16 and binary files do" : " is not valid UTF-8",
                       "; save the file as UTF-8 text");
    }
    text.remove_prefix(line.size() + 1);
  }
}

TextFile::TextFile(std::filesystem::path path) : path_(std::move(path)), bytes_(open_bytes(path_)) {
  if (peek().starts_with(kByteOrderMark)) skip(kByteOrderMark.size());
}

bool TextFile::fill_buffer() {
  buffer_.resize(kBufferBytes);
  try {
    buffer_.resize(bytes_->read(buffer_));
  } catch (const InputError& error) {
    refuse(line_, error.what());
  }
  position_ = 0;
  if (buffer_.empty()) return false;
  if (!after_return_ && buffer_.find('\r') == std::string::npos) return true;
  size_t kept = 0;
  for (const char byte : buffer_) {
    const bool ends_pair = std::exchange(after_return_, byte == '\r') && byte == '\n';
    if (!ends_pair) buffer_[kept++] = byte == '\r' ? '\n' : byte;
  }
  buffer_.resize(kept);
  return true;
}

void TextFile::drain_if_pipe() {
  if (std::error_code unknown; !std::filesystem::is_other(path_, unknown)) return;
  std::string all;
  int64_t lines = 0;
  for (std::string_view more; !(more = peek()).empty(); position_ += more.size()) {
    lines += std::ranges::count(more, '\n');
    if (std::ssize(all) + std::ssize(more) > limits::kMostPipedBytes || lines > limits::kMostPipedLines) {
      throw InputError(path_, " goes on past the limit for a pipe, which is ", format_bytes(limits::kMostPipedBytes),
                       " and ", limits::kMostPipedLines, " lines; send less at a time, or save it to a file");
    }
    all += more;
  }
  buffer_ = std::move(all);
  position_ = 0;
}

std::string_view TextFile::peek() {
  while (position_ == buffer_.size() && fill_buffer()) {
  }
  return std::string_view(buffer_).substr(position_);
}

void TextFile::skip(size_t bytes) {
  line_ += std::ranges::count(std::string_view(buffer_).substr(position_, bytes), '\n');
  position_ += bytes;
}

bool TextFile::read_line(std::string& text) {
  text.clear();
  if (peek().empty()) return false;
  for (std::string_view rest; !(rest = peek()).empty();) {
    const size_t end = std::min(rest.find('\n'), rest.size());
    text += rest.substr(0, end);
    position_ += end;
    require_within_limit(text.size(), line_);
    if (end == rest.size()) continue;
    skip(1);
    break;
  }
  // Files that were joined with `cat` have one mark each.
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return true;
}

int64_t TextFile::bytes_read() const {
  return bytes_->bytes_read();
}

void TextFile::require_within_limit(size_t row_bytes, uint32_t line) const {
  if (row_bytes <= kMaxRowBytes) return;
  refuse(line, "the row that starts here is over ", format_bytes(kMaxRowBytes),
         " long; split it, or close a quote or bracket that was left open");
}

}  // namespace ckpt::data
