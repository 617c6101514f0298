#include "weights/zip_directory.h"

#include "weights/byte_reader.h"
#include "weights/safetensors_format.h"

namespace ckpt {
namespace {

using strict_json::Malformed;
using strict_json::quote;

constexpr std::string_view kMemberMark = "PK\1\2";
constexpr std::string_view kEndMark = "PK\5\6";
constexpr std::string_view kWideEndMark = "PK\6\6";
constexpr std::string_view kWideLocatorMark = "PK\6\7";
constexpr size_t kLocalHeaderBytes = 30;
constexpr size_t kWideEndBytes = 56;
constexpr size_t kWideLocatorBytes = 20;
constexpr int64_t kTailBytes = 66'000;  // The end records and the longest comment.
constexpr uint16_t kWideFieldsTag = 1;
constexpr uint32_t kSeeWideField = 0xFFFFFFFF;

void check_inside(const InputFile& file, uint64_t offset, uint64_t bytes) {
  const auto size = static_cast<uint64_t>(file.size());
  if (offset > size || bytes > size - offset) throw Malformed("its zip directory points past its end");
}

std::string read_record(const InputFile& file, uint64_t offset, uint64_t bytes) {
  check_inside(file, offset, bytes);
  if (bytes > kMaxHeaderBytes) throw Malformed("its zip directory is impossibly large");
  return file.read_string(static_cast<int64_t>(offset), static_cast<int64_t>(bytes));
}

void expect(ByteReader& reader, std::string_view mark) {
  if (reader.take(mark.size()) != mark) throw Malformed("its zip directory is damaged");
}

std::string read_directory(const InputFile& file) {
  const int64_t tail_bytes = std::min(file.size(), kTailBytes);
  const std::string tail = file.read_string(file.size() - tail_bytes, tail_bytes);
  const size_t end = tail.rfind(kEndMark);
  if (end == std::string::npos) throw Malformed("it is cut short, before its zip directory");

  ByteReader locator(std::string_view(tail).substr(end - std::min(end, kWideLocatorBytes)));
  if (locator.take(kWideLocatorMark.size()) != kWideLocatorMark) {
    ByteReader fields(std::string_view(tail).substr(end));
    fields.take(12);  // The mark, disks and counts.
    const auto bytes = fields.number<uint32_t>();
    return read_record(file, fields.number<uint32_t>(), bytes);
  }
  locator.take(4);  // The disk.
  const std::string wide_end = read_record(file, locator.number<uint64_t>(), kWideEndBytes);
  ByteReader fields(wide_end);
  expect(fields, kWideEndMark);
  fields.take(36);  // The record's size, versions, disks and counts.
  const auto bytes = fields.number<uint64_t>();
  return read_record(file, fields.number<uint64_t>(), bytes);
}

/// The 64-bit values of those sizes and offsets that 32 bits cannot hold.
ByteReader wide_fields(ByteReader extras) {
  while (extras.rest().size() >= 2 * sizeof(uint16_t)) {
    const auto tag = extras.number<uint16_t>();
    const ByteReader content(extras.take(extras.number<uint16_t>()));
    if (tag == kWideFieldsTag) return content;
  }
  return ByteReader("");
}

}  // namespace

ZipDirectory::ZipDirectory(const InputFile& file) : file_(file) {
  const std::string directory = read_directory(file);
  for (ByteReader fields(directory); !fields.rest().empty();) {
    expect(fields, kMemberMark);
    fields.take(6);  // Versions and flags.
    const bool compressed = fields.number<uint16_t>() != 0;
    fields.take(8);  // Time and checksum.
    uint64_t stored_bytes = fields.number<uint32_t>();
    uint64_t bytes = fields.number<uint32_t>();
    const auto name_bytes = fields.number<uint16_t>();
    const auto extra_bytes = fields.number<uint16_t>();
    const auto comment_bytes = fields.number<uint16_t>();
    fields.take(8);  // Disk and attributes.
    uint64_t header_offset = fields.number<uint32_t>();
    const std::string_view name = fields.take(name_bytes);
    ByteReader wide = wide_fields(ByteReader(fields.take(extra_bytes)));
    fields.take(comment_bytes);
    for (uint64_t* value : {&bytes, &stored_bytes, &header_offset}) {
      if (*value == kSeeWideField) *value = wide.number<uint64_t>();
    }
    members_.emplace(name.substr(name.find('/') + 1), Member{header_offset, bytes, compressed});
  }
}

ZipDirectory::Extent ZipDirectory::locate(const std::string& name) const {
  const auto found = members_.find(name);
  if (found == members_.end()) throw Malformed("it lacks the member ", quote(name));
  const Member& member = found->second;
  if (member.compressed) throw Malformed("its member ", quote(name), " is compressed, which torch.save never does");

  const std::string header = read_record(file_, member.header_offset, kLocalHeaderBytes);
  ByteReader fields(header);
  expect(fields, kZipStart);
  fields.take(22);  // All that the directory repeats.
  const auto name_bytes = fields.number<uint16_t>();
  const uint64_t offset = member.header_offset + kLocalHeaderBytes + name_bytes + fields.number<uint16_t>();
  check_inside(file_, offset, member.bytes);
  return {static_cast<int64_t>(offset), static_cast<int64_t>(member.bytes)};
}

}  // namespace ckpt
