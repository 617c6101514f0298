#include "data/jsonl.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "config/json_error.h"

namespace ckpt::data {
namespace {

/// Not the ordered type of base/json_file.h, which copies members recursively as an object grows.
using RowJson = nlohmann::json;

constexpr int64_t kBlockLines = 4096;
constexpr size_t kBlockBytes = size_t{16} << 20;
constexpr double kLargestExactInteger = 0x1p53;
constexpr size_t kMaxListedFields = 10;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kFormatRemedy =
    "a data file is UTF-8 text with one whole JSON object on each line, and lines end in LF or CRLF";

RowJson parse_object(std::string_view line) {
  // The parser would stop at a zero byte and lose what follows.
  if (line.find('\0') != std::string_view::npos) throw InputError("the line has a zero byte; ", kFormatRemedy);
  RowJson row;
  try {
    row = RowJson::parse(line);
  } catch (const RowJson::exception& error) {
    std::string cause = json_error_cause(error.what());
    constexpr std::string_view kOwnLineCount = "line 1, ";  // The parser sees one line, not the file.
    if (const size_t at = cause.find(kOwnLineCount); at != std::string::npos) cause.erase(at, kOwnLineCount.size());
    throw InputError("not valid JSON: ", cause, "; ", kFormatRemedy);
  }
  if (!row.is_object()) throw InputError("the line is a JSON ", row.type_name(), "; ", kFormatRemedy);
  return row;
}

/// An object's member, or a list's item by its number.
const RowJson* find_child(const RowJson& parent, std::string_view name) {
  if (parent.is_array()) {
    size_t index = 0;
    const auto [end, status] = std::from_chars(name.data(), name.data() + name.size(), index);
    return status == std::errc() && end == name.data() + name.size() && index < parent.size() ? &parent[index]
                                                                                              : nullptr;
  }
  const auto found = parent.find(std::string(name));
  return found == parent.end() ? nullptr : &*found;
}

/// A name with dots is a field of that very name if there is one, else a path. A null counts as missing, since
/// tables are exported with nulls in the columns that a row does not use.
const RowJson* find_field(const RowJson& row, std::string_view name) {
  for (const RowJson* parent = &row; parent != nullptr;) {
    if (const RowJson* field = find_child(*parent, name)) return field->is_null() ? nullptr : field;
    const size_t dot = name.find('.');
    if (dot == std::string_view::npos) break;
    parent = find_child(*parent, name.substr(0, dot));
    name.remove_prefix(dot + 1);
  }
  return nullptr;
}

std::string list_fields(const RowJson& row) {
  std::string names;
  size_t count = 0;
  for (const auto& field : row.items()) {
    if (count++ == kMaxListedFields) return names + ", ...";
    names += concat(names.empty() ? "" : ", ", RowJson(field.key()).dump(), field.value().is_null() ? " (null)" : "");
  }
  return names;
}

std::string read_text(const RowJson& row, const std::string& name, std::string_view config_key) {
  const RowJson* field = find_field(row, name);
  if (field == nullptr) {
    throw InputError("the row has no value for \"", name, "\" (its fields: ", list_fields(row), "); add one, or set ",
                     config_key);
  }
  if (!field->is_string()) {
    throw InputError('"', name, "\" is a JSON ", field->type_name(), "; make it a string, or set ", config_key,
                     " to a field that is one");
  }
  return field->get<std::string>();
}

/// Data frames write whole numbers as 7.0.
bool is_integer(const RowJson& value) {
  if (!value.is_number()) return false;
  const auto number = value.get<double>();
  return number == std::floor(number) && std::abs(number) < kLargestExactInteger;
}

std::vector<int64_t> read_integers(const RowJson& field, std::string_view name) {
  if (!field.is_array()) throw InputError(name, " is a JSON ", field.type_name(), "; make it a list of integers");
  std::vector<int64_t> numbers;
  numbers.reserve(field.size());
  for (const RowJson& item : field) {
    if (!is_integer(item)) {
      throw InputError(name, '[', numbers.size(), "] is ",
                       item.is_number() ? item.dump() : concat("a JSON ", item.type_name()), "; make ", name,
                       " a flat list of integers");
    }
    numbers.push_back(item.get<int64_t>());
  }
  return numbers;
}

TokenRow read_token_row(const RowJson& row, const RowJson& input_ids) {
  TokenRow tokens{read_integers(input_ids, "input_ids"), std::nullopt};
  if (const RowJson* labels = find_field(row, "labels")) tokens.labels = read_integers(*labels, "labels");
  const RowJson* mask = find_field(row, "attention_mask");
  if (mask != nullptr && std::ranges::count(read_integers(*mask, "attention_mask"), 0) > 0) {
    throw InputError("attention_mask has zeros, but batches are packed and every token is read; remove the padding");
  }
  return tokens;
}

/// Corpora often tag their text with a "source", so that field alone does not make a row a pair.
bool is_text_row(const RowJson& row, const DataSettings& settings) {
  return settings.text_field != settings.source_field && find_field(row, settings.text_field) != nullptr &&
         find_field(row, settings.target_field) == nullptr;
}

}  // namespace

LineReader::LineReader(std::filesystem::path file) : file_(std::move(file)), stream_(file_, std::ios::binary) {
  if (!stream_) {
    throw InputError("cannot read ", file_, ": ", std::generic_category().message(errno), "; check its permissions");
  }
}

std::vector<Line> LineReader::next_block(int64_t limit) {
  std::vector<Line> block;
  size_t bytes = 0;
  std::string text;
  while (std::ssize(block) < std::min(limit, kBlockLines) && bytes < kBlockBytes && std::getline(stream_, text)) {
    ++lines_read_;
    if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
    if (text.find_first_not_of(" \t\r") == std::string::npos) continue;
    bytes += text.size();
    block.push_back({lines_read_, text});
  }
  if (stream_.bad()) throw RunError("reading ", file_, " failed after line ", lines_read_, "; check the disk");
  return block;
}

Row parse_jsonl_row(std::string_view line, const DataSettings& settings) {
  const RowJson row = parse_object(line);
  if (row.empty()) throw InputError("the row is empty; remove the line");
  if (const RowJson* input_ids = find_field(row, "input_ids")) return read_token_row(row, *input_ids);
  if (is_text_row(row, settings)) return TextRow{read_text(row, settings.text_field, "data.text_field")};
  const bool has_target = find_field(row, settings.target_field) != nullptr;
  std::string source =
      read_text(row, settings.source_field,
                has_target ? "data.source_field" : "data.source_field (for plain text, data.text_field)");
  return PairRow{std::move(source), read_text(row, settings.target_field, "data.target_field")};
}

}  // namespace ckpt::data
