#include "data/cache/table_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/durable_file.h"
#include "base/error.h"
#include "data/cache/checked_text.h"

namespace ckpt::data {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LinePlace, file, line)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tally, count, first)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Remark, what, remedy)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CountedRemark, remark, rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoadReport, rows_read, longest_input, longest_target, tallies, remarks, forms,
                                   unused_fields, found_fields, unknown_characters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableSummary, rows, sequences_per_row, tokens, reference_bytes, longest_row_tokens,
                                   rows_of_other_split, is_partial, has_conversations, has_sources, has_plain_pairs,
                                   has_last_spaces, has_joined_pairs, encoder_lengths, decoder_lengths, scored_labels,
                                   fingerprint, report)

namespace {

namespace fs = std::filesystem;

constexpr int64_t kComparedBytes = int64_t{1} << 20;

/// An item of the file `rows`.
struct CheckedSequence {
  StoredSequence stored;
  uint64_t checksum = 0;
};
static_assert(std::has_unique_object_representations_v<CheckedSequence>,
              "padding would make the bytes of two writes differ");

uint64_t checksum_of(uint64_t key_hash, uint64_t index, const StoredSequence& row, std::span<const int32_t> tokens) {
  const std::array parts{key_hash, index, hash_number(std::as_bytes(std::span(&row, 1))),
                         hash_number(std::as_bytes(tokens))};
  return hash_number(std::as_bytes(std::span(parts)));
}

/// Nothing if the row's range is not inside the table's tokens.
std::optional<std::span<const int32_t>> tokens_of(const StoredSequence& row, std::span<const int32_t> all) {
  if (row.start > all.size() || all.size() - row.start < row.token_count()) return std::nullopt;
  return all.subspan(row.start, row.token_count());
}

/// False also if the read fails, which a write may mend.
bool holds(const Descriptor& file, int64_t offset, const std::string& expected) {
  std::string found(expected.size(), '\0');
  return ::pread(file.number(), found.data(), found.size(), offset) == std::ssize(found) && found == expected;
}

void repair_file(const fs::path& damaged, const InputFile& whole) {
  const auto check = [&](bool succeeded) {
    if (!succeeded) throw RunError("cannot repair ", damaged, ": ", std::generic_category().message(errno));
  };
  const Descriptor file(::open(damaged.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  check(file.number() >= 0);
  for (int64_t offset = 0; offset < whole.size();) {
    const std::string piece = whole.read_string(offset, std::min(kComparedBytes, whole.size() - offset));
    const ssize_t done =
        holds(file, offset, piece) ? std::ssize(piece) : ::pwrite(file.number(), piece.data(), piece.size(), offset);
    check(done > 0);
    offset += done;
  }
  if (::lseek(file.number(), 0, SEEK_END) > whole.size()) check(::ftruncate(file.number(), whole.size()) == 0);
  check(::fsync(file.number()) == 0);
}

}  // namespace

void write_table(const fs::path& folder, const std::string& key, const TableSource& source) {
  OutputFile row_file(folder / "rows");
  OutputFile token_file(folder / "tokens");
  OutputFile reference_file(folder / "references");
  const uint64_t key_hash = hash_number(bytes_of(key));
  uint64_t index = 0;
  Hasher reference_hasher;
  const TableSummary summary = source([&](auto rows, auto tokens, auto references) {
    std::vector<CheckedSequence> checked;
    for (const StoredSequence& row : rows) {
      const auto own_tokens = tokens.subspan(row.start - rows.front().start, row.token_count());
      checked.push_back({row, checksum_of(key_hash, index++, row, own_tokens)});
    }
    row_file.write(std::as_bytes(std::span(checked)));
    token_file.write(std::as_bytes(tokens));
    reference_file.write(std::as_bytes(references));
    reference_hasher.add(std::as_bytes(references));
  });
  row_file.finish();
  token_file.finish();
  reference_file.finish();
  nlohmann::json fields = summary;
  fields["reference_hash"] = reference_hasher.hex();
  write_file(folder / "summary",
             with_checksum(key, fields.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)));
}

void repair_table(const fs::path& damaged, const fs::path& whole) {
  for (const char* name : {"rows", "tokens", "references", "summary"}) {
    repair_file(damaged / name, InputFile(whole / name));
  }
}

std::optional<MappedTable> MappedTable::open(const fs::path& folder, const std::string& key) {
  const std::optional<std::string> text = checked_text(key, concat(std::ifstream(folder / "summary").rdbuf()));
  if (!text) return std::nullopt;
  const nlohmann::json fields = nlohmann::json::parse(*text);
  MappedTable table;
  table.key_hash_ = hash_number(bytes_of(key));
  table.reference_hash_ = fields.at("reference_hash");
  const TableSummary& summary = fields.get_to(table.summary_);
  const auto rows = MappedFile::open(folder / "rows", summary.sequences() * sizeof(CheckedSequence));
  const auto tokens = MappedFile::open(folder / "tokens", summary.tokens * sizeof(int32_t));
  const auto references = MappedFile::open(folder / "references", summary.reference_bytes);
  if (!rows || !tokens || !references) return std::nullopt;
  table.rows_ = *rows;
  table.tokens_ = *tokens;
  table.references_ = *references;
  return table;
}

int64_t MappedTable::bytes() const {
  return std::ssize(rows_.items<char>()) + std::ssize(tokens_.items<char>()) + std::ssize(references_.items<char>());
}

std::optional<TableSequence> MappedTable::sequence(int64_t index) const {
  return checked_sequence(index, /*is_paged_in=*/false);
}

std::optional<TableSequence> MappedTable::checked_sequence(int64_t index, bool is_paged_in) const {
  const auto can_read = [&](auto items) { return is_paged_in || page_in(std::as_bytes(items)); };
  const std::span<const CheckedSequence> item = rows_.items<CheckedSequence>().subspan(index, 1);
  if (!can_read(item)) return std::nullopt;
  const auto [stored, checksum] = item.front();
  const auto tokens = tokens_of(stored, tokens_.items<int32_t>());
  if (!tokens || !can_read(*tokens) || checksum_of(key_hash_, index, stored, *tokens) != checksum) return std::nullopt;
  return TableSequence(stored, *tokens);
}

std::optional<std::vector<Reference>> MappedTable::references() const {
  if (!has_whole_references()) return std::nullopt;
  const std::span<const char> lines = references_.items<char>();
  return parse_references({lines.data(), lines.size()});
}

bool MappedTable::is_whole() const {
  // Two system calls for each row would take longer than its checksum.
  if (!page_in(rows_.items<std::byte>()) || !page_in(tokens_.items<std::byte>())) return false;
  for (int64_t index = 0; index < summary_.sequences(); ++index) {
    if (!checked_sequence(index, /*is_paged_in=*/true)) return false;
  }
  return has_whole_references();
}

bool MappedTable::has_whole_references() const {
  const std::span<const std::byte> lines = references_.items<std::byte>();
  return page_in(lines) && hash_hex(lines) == reference_hash_;
}

}  // namespace ckpt::data
