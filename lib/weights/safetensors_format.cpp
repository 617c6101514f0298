#include "weights/safetensors_format.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "base/durable_file.h"
#include "base/error.h"
#include "weights/float_codec.h"
#include "weights/strict_json.h"

namespace ckpt {
namespace {

using strict_json::Malformed;
using strict_json::quote;
using strict_json::Value;

constexpr int64_t kLengthBytes = sizeof(uint64_t);
constexpr size_t kDataAlignment = 8;
constexpr int64_t kFileStartBytes = 32;
constexpr std::string_view kLfsPointerStart = "version https://git-lfs";
constexpr const char* kMetadataKey = "__metadata__";

int64_t data_bytes(const HeaderEntry& entry) {
  return entry.spec.elements() * dtype_bytes(entry.dtype);
}

HeaderEntry parse_entry(const std::string& name, const Value& fields, int64_t data_start) try {
  const Value& offsets = strict_json::array(fields, "data_offsets");
  if (offsets.size() != 2) throw Malformed("\"data_offsets\" is not a pair");
  const int64_t begin = strict_json::as_count(offsets[0], "data_offsets");
  const int64_t bytes = strict_json::as_count(offsets[1], "data_offsets") - begin;
  HeaderEntry entry{{name, strict_json::shape(fields)}, strict_json::text(fields, "dtype"), data_start + begin};
  if (bytes != data_bytes(entry)) throw Malformed("it has ", bytes, " bytes but its shape needs ", data_bytes(entry));
  return entry;
} catch (const Malformed& fault) {
  throw Malformed("in tensor ", quote(name), ", ", fault.what());
}

void check_layout(const Header& header, int64_t data_start, int64_t file_bytes) {
  std::vector<std::tuple<int64_t, int64_t, std::string>> ranges;
  for (const auto& [name, entry] : header) ranges.emplace_back(entry.file_offset, data_bytes(entry), name);
  std::ranges::sort(ranges);
  int64_t end = data_start;
  for (const auto& [offset, bytes, name] : ranges) {
    if (offset != end) throw Malformed("tensor ", quote(name), offset < end ? " overlaps another" : " follows a gap");
    end += bytes;
  }
  if (end != file_bytes) {
    throw Malformed(end > file_bytes ? "it is cut short" : "it is too long", ", with ", file_bytes,
                    " bytes where its header describes ", end);
  }
}

Header parse_header(const InputFile& file) {
  if (file.size() < kLengthBytes) throw Malformed("it is cut short, with only ", file.size(), " bytes");
  uint64_t length = 0;
  file.read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > kMaxHeaderBytes) throw Malformed("its header claims an impossible ", length, " bytes");
  const int64_t data_start = kLengthBytes + static_cast<int64_t>(length);
  if (data_start > file.size()) throw Malformed("it is cut short inside its header");

  const Value fields = strict_json::parse(file.read_string(kLengthBytes, data_start - kLengthBytes));
  Header header;
  for (const auto& [name, entry] : fields.items()) {
    if (name != kMetadataKey) header.emplace(name, parse_entry(name, entry, data_start));
  }
  check_layout(header, data_start, file.size());
  return header;
}

}  // namespace

int64_t dtype_bytes(const std::string& dtype) {
  static const std::map<std::string, int64_t> sizes{{"BOOL", 1}, {"U8", 1},  {"I8", 1},  {"F8_E4M3", 1}, {"F8_E5M2", 1},
                                                    {"U16", 2},  {"I16", 2}, {"F16", 2}, {"BF16", 2},    {"U32", 4},
                                                    {"I32", 4},  {"F32", 4}, {"U64", 8}, {"I64", 8},     {"F64", 8}};
  const auto found = sizes.find(dtype);
  if (found == sizes.end()) throw Malformed("the dtype ", quote(dtype), " is unknown");
  return found->second;
}

std::string read_file_start(const InputFile& file, const std::filesystem::path& path) {
  std::string start = file.read_string(0, std::min(file.size(), kFileStartBytes));
  if (start.starts_with(kLfsPointerStart)) {
    throw InputError(path, " is a Git LFS pointer, not the weights; run `git lfs pull` in its folder");
  }
  return start;
}

Header read_header(const std::filesystem::path& path) try {
  const InputFile file(path);
  read_file_start(file, path);
  return parse_header(file);
} catch (const Malformed& fault) {
  throw InputError(path, " is not a valid safetensors file: ", fault.what(), "; download or copy it again");
}

std::string encode_header(const std::vector<TensorSpec>& tensors, StoredType type) {
  Value fields{{kMetadataKey, {{"format", "pt"}}}};
  int64_t end = 0;
  for (const TensorSpec& tensor : tensors) {
    if (fields.contains(tensor.name)) throw std::logic_error("two tensors are named " + tensor.name);
    const int64_t begin = end;
    end += tensor.elements() * bytes_per_element(type);
    fields[tensor.name] = {{"dtype", dtype_name(type)}, {"shape", tensor.shape}, {"data_offsets", {begin, end}}};
  }
  std::string header = std::string(kLengthBytes, '\0') + fields.dump();
  header.resize((header.size() + kDataAlignment - 1) / kDataAlignment * kDataAlignment, ' ');
  const uint64_t length = header.size() - kLengthBytes;
  std::memcpy(header.data(), &length, sizeof length);
  return header;
}

WeightMap read_index(const std::filesystem::path& path) try {
  const InputFile file(path);
  if (file.size() > kMaxHeaderBytes) throw Malformed("it is impossibly large");
  const Value index = strict_json::parse(file.read_string(0, file.size()));
  const Value& listed = strict_json::object(index, "weight_map");
  WeightMap weight_map;
  for (const auto& item : listed.items()) {
    const std::string shard = strict_json::text(listed, item.key());
    if (!stays_in_folder(shard)) throw Malformed("the file ", quote(shard), " is outside the model's folder");
    weight_map.emplace(item.key(), shard);
  }
  return weight_map;
} catch (const Malformed& fault) {
  throw InputError(path, " is not a valid index of weights: ", fault.what(), "; download or copy it again");
}

std::string encode_index(const WeightMap& weight_map, int64_t total_bytes) {
  return Value{{"metadata", {{"total_size", total_bytes}}}, {"weight_map", weight_map}}.dump(2) + '\n';
}

bool stays_in_folder(const std::string& path) {
  const std::filesystem::path parts(path);
  return !path.empty() && path.find('\0') == std::string::npos && parts.is_relative() &&
         std::ranges::none_of(parts, [](const auto& part) { return part == ".."; });
}

}  // namespace ckpt
