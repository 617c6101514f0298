#include "data/readers/row_reader.h"

#include <algorithm>
#include <array>

#include "data/readers/columnar/columnar_reader.h"
#include "data/readers/file_signature.h"
#include "data/readers/json_reader.h"
#include "data/readers/table_reader.h"
#include "data/readers/text_reader.h"

namespace ckpt::data {
namespace {

namespace fs = std::filesystem;

constexpr auto kExtensions = std::to_array<std::pair<std::string_view, FileFormat>>({
    {".jsonl", FileFormat::kJsonLines},
    {".ndjson", FileFormat::kJsonLines},
    {".json", FileFormat::kJson},
    {".csv", FileFormat::kCsv},
    {".tsv", FileFormat::kTsv},
    {".tab", FileFormat::kTsv},
    {".txt", FileFormat::kText},
    {".md", FileFormat::kText},
    {".parquet", FileFormat::kParquet},
    {".arrow", FileFormat::kArrow},
    {".feather", FileFormat::kArrow},
});
constexpr auto kCompressionExtensions = std::to_array<std::string_view>({".gz", ".zst", ".zstd"});
constexpr auto kUnreadExtensions =
    std::to_array<std::string_view>({".xlsx", ".xls", ".zip", ".tar", ".tgz", ".xz", ".bz2"});

/// The last parts of a file's name, in lower case.
struct Extensions {
  std::string format;
  std::string compression;
};

Extensions extensions_of(const fs::path& file) {
  std::string lowercase = file.filename();
  for (char& letter : lowercase) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const fs::path name = lowercase;
  if (std::ranges::count(kCompressionExtensions, name.extension().native()) == 0) return {name.extension(), ""};
  return {name.stem().extension(), name.extension()};
}

std::optional<FileFormat> known_format(std::string_view extension) {
  for (const auto& [known, format] : kExtensions) {
    if (extension == known) return format;
  }
  return std::nullopt;
}

bool is_columnar(FileFormat format) {
  return format == FileFormat::kParquet || format == FileFormat::kArrow;
}

/// Says what a mislabelled file really is, which helps more than the first error that its reader would meet.
void require_fitting_content(const fs::path& file, FileFormat format) {
  switch (signature_of(file)) {
    case Signature::kLfsPointer:
      throw InputError(file, " is a Git LFS pointer, not the data; fetch that with `git lfs pull`");
    case Signature::kFeatherV1:
      throw InputError(file, " is in version 1 of the Feather format; write it again in version 2, or as Parquet");
    case Signature::kParquet:
      if (format == FileFormat::kParquet) return;
      throw InputError(file, " is a Parquet file; rename it to end in .parquet");
    case Signature::kArrowFile:
    case Signature::kArrowStream:
      if (format == FileFormat::kArrow) return;
      throw InputError(file, " is an Arrow file; rename it to end in .arrow");
    case Signature::kGzip:
    case Signature::kZstd:
      if (!is_columnar(format)) return;
      throw InputError(file, " is compressed as a whole, which only the text formats may be; unpack it");
    case Signature::kNone:
      if (!is_columnar(format)) return;
      throw InputError(file, " does not begin as ", format == FileFormat::kParquet ? "a Parquet" : "an Arrow",
                       " file does; download or write it again, or give it the extension of its real format");
  }
}

}  // namespace

FileFormat format_of(const fs::path& file) {
  const std::string extension = extensions_of(file).format;
  if (std::ranges::count(kUnreadExtensions, extension) > 0) {
    throw InputError(file, " is a ", extension, " file; unpack or export it as JSONL, JSON, CSV, TSV or plain text ",
                     "(gzip and zstd are read), or as Parquet or Arrow");
  }
  return known_format(extension).value_or(FileFormat::kJsonLines);
}

std::string format_suffix(const fs::path& file) {
  const auto [format, compression] = extensions_of(file);
  const std::string name = file.filename();
  return known_format(format) ? name.substr(name.size() - format.size() - compression.size()) : "";
}

std::unique_ptr<RowReader> open_rows(const fs::path& file, const ReaderOptions& options) {
  const FileFormat format = format_of(file);
  require_fitting_content(file, format);
  if (is_columnar(format)) return read_columnar(file, format);
  TextFile text(file);
  if (options.keeps_all_rows) text.drain_if_pipe();
  if (format == FileFormat::kText) return read_plain_text(std::move(text), options);
  if (format == FileFormat::kCsv) return read_table(std::move(text), ',', options);
  if (format == FileFormat::kTsv) return read_table(std::move(text), '\t', options);
  const std::string_view start = text.peek();
  const size_t first = start.find_first_not_of(" \t\n");
  const bool is_list = first != std::string_view::npos && start[first] == '[';
  if (format == FileFormat::kJson || is_list) return read_json_objects(std::move(text));
  return read_json_lines(std::move(text));
}

}  // namespace ckpt::data
