#include <sys/stat.h>

#include <fstream>
#include <map>

#include "base/json_file.h"
#include "data/cache/mapped_file.h"
#include "data/cache/overlap.h"
#include "data/data_folder.h"
#include "support/catch.h"

namespace ckpt::testing {
namespace {

namespace fs = std::filesystem;

const std::string kRows = "{\"text\": \"ab\"}\n{\"source\": \"c\", \"target\": \"d\"}\n";

/// All that a run can learn from a data set's rows.
std::string content_of(const Dataset& dataset) {
  std::string text = dataset.fingerprint();
  for (int64_t row = 0; row < dataset.size(); ++row) text += marked(dataset, row) + dataset.origin(row);
  for (const Reference& reference : dataset.references())
    text += concat(reference.prompt_hash, reference.text.value_or(""));
  return text;
}

/// In place, so that a mapping of the file shows it.
void overwrite(const fs::path& file, size_t offset, std::string_view bytes) {
  std::fstream(file, std::ios::in | std::ios::out).seekp(static_cast<std::streamoff>(offset)) << bytes;
}

/// By name, each file's inode and content.
using Files = std::map<fs::path, std::pair<ino_t, std::string>>;

Files files_in(const fs::path& folder) {
  Files files;
  for (const fs::path& file : list_folder(folder)) {
    struct stat status{};
    ::stat(file.c_str(), &status);
    files[file.filename()] = {status.st_ino, read_text_file(file)};
  }
  return files;
}

/// Evaluation rows, since only they have references.
struct CachedRows : DataFolder {
  CachedRows() {
    split = Split::kEval;
    expected = content_of(reload());
    entry = only_entry();
    whole = files_in(entry);
  }

  Dataset reload() const { return load_files({file}); }

  fs::path file = folder.write("rows.jsonl", kRows);
  std::string expected;
  fs::path entry;
  Files whole;
};

TEST_CASE_METHOD(CachedRows, "a change to any field of the rows, tokens or references is repaired in place") {
  const bool is_running = GENERATE(false, true);
  const Dataset running = reload();
  for (const char* name : {"rows", "tokens", "references"}) {
    const std::string& bytes = whole.at(name).second;
    REQUIRE_FALSE(bytes.empty());
    for (size_t offset = 0; offset < bytes.size(); offset += sizeof(int32_t)) {
      CAPTURE(name, offset);
      overwrite(entry / name, offset, std::string(1, static_cast<char>(bytes[offset] ^ 1)));
      REQUIRE(content_of(is_running ? running : reload()) == expected);
      REQUIRE(files_in(entry) == whole);
    }
  }
}

TEST_CASE_METHOD(CachedRows, "a changed digit of the summary is repaired") {
  const std::string& summary = whole.at("summary").second;
  for (const std::string_view field : {"\"fingerprint\":\"", "\"longest_row_tokens\":", "\"rows_read\":"}) {
    REQUIRE(summary.find(field) != std::string::npos);
    const size_t offset = summary.find(field) + field.size();
    overwrite(entry / "summary", offset, summary[offset] == '7' ? "8" : "7");
    CHECK(content_of(reload()) == expected);
    CHECK(files_in(entry) == whole);
  }
}

TEST_CASE_METHOD(CachedRows, "a file that is zeroed, cut short, too long or missing is repaired") {
  for (const auto& [name, stored] : whole) {
    const std::string& bytes = stored.second;
    for (const std::string& damaged : {std::string(bytes.size(), '\0'), bytes.substr(0, 5), bytes + "more"}) {
      write_file(entry / name, damaged);
      CHECK(content_of(reload()) == expected);
      CHECK(read_text_file(entry / name) == bytes);
    }
    fs::remove(entry / name);
    CHECK(content_of(reload()) == expected);
    CHECK(read_text_file(entry / name) == bytes);
  }
}

TEST_CASE_METHOD(CachedRows, "sound rows in another order, or from another entry, do not pass") {
  const std::string& rows = whole.at("rows").second;
  overwrite(entry / "rows", 0, rows.substr(rows.size() / 2) + rows.substr(0, rows.size() / 2));
  CHECK(content_of(reload()) == expected);

  fs::remove_all(entry);
  load_as("other.jsonl", "{\"text\": \"xy\"}\n{\"source\": \"z\", \"target\": \"d\"}\n");
  fs::rename(only_entry(), entry);
  CHECK(content_of(reload()) == expected);
}

TEST_CASE_METHOD(CachedRows, "a run outlives the truncation or deletion of its entry") {
  const Dataset running = reload();
  const Example first = running[0];
  SECTION("truncation") {
    const auto probe = data::MappedFile::open(folder.write("probe", "a"), 1);
    fs::resize_file(folder.path() / "probe", 0);
    if (data::page_in(probe->items<std::byte>())) {
      WARN("this kernel cannot tell what would raise SIGBUS");
      return;
    }
    for (const char* name : {"rows", "tokens", "references"}) {
      fs::resize_file(entry / name, 0);
      CHECK(content_of(running) == expected);
    }
  }
  SECTION("damage, and then deletion") {
    overwrite(entry / "rows", 0, "?");
    fs::remove_all(cache);
    CHECK(content_of(running) == expected);
  }
  CHECK(Ids(first.input_ids.begin(), first.input_ids.end()) == ids_of("ab\1"));
}

TEST_CASE_METHOD(CachedRows, "a run repairs its entry only from the rows that it started with") {
  const Dataset running = reload();
  overwrite(entry / "tokens", 0, "?");
  write_file(file, "{\"text\": \"xy\"}\n");
  CHECK_THROWS_WITH(running[0], ContainsSubstring("its files have changed since the run started; put the files back"));
  fs::remove(file);
  CHECK_THROWS_AS(running[0], RunError);
  write_file(file, kRows);
  CHECK(content_of(running) == expected);
  CHECK(files_in(entry) == whole);
}

TEST_CASE_METHOD(CachedRows, "an entry that cannot be repaired gives way to a copy") {
  fs::remove(entry / "tokens");
  fs::create_directory(entry / "tokens");
  CHECK(content_of(reload()) == expected);
  CHECK(list_folder(cache / "staging").empty());
}

TEST_CASE_METHOD(DataFolder, "a large entry is checked only as it is read, unless a repair was cut short") {
  constexpr int kLines = 300;
  settings.max_length = 20000;
  std::string text;
  for (int line = 0; line < kLines; ++line) text += std::string(15000, 'a') + '\n';
  const fs::path file = folder.write("a.txt", text);
  const Ids last_row = inputs(load_files({file}), kLines - 1);
  const fs::path tokens = only_entry() / "tokens";
  overwrite(tokens, fs::file_size(tokens) - 8, std::string(8, '\0'));

  tokenizer.texts_encoded = 0;
  const Dataset running = load_files({file});
  CHECK(inputs(running, 0) == last_row);
  CHECK(tokenizer.texts_encoded == 0);
  SECTION("by the run") {
    CHECK(inputs(running, kLines - 1) == last_row);
  }
  SECTION("by the next start") {
    fs::remove(file);
    CHECK_THROWS_AS(running[kLines - 1], RunError);
    load_as("a.txt", text);
  }
  CHECK(tokenizer.texts_encoded.exchange(0) >= kLines);
  CHECK(inputs(load_files({file}), kLines - 1) == last_row);
  CHECK(tokenizer.texts_encoded == 0);
}

TEST_CASE_METHOD(DataFolder, "a damaged list of the rows that both splits have is not believed") {
  const Dataset train = load(kRows);
  split = Split::kEval;
  const Dataset eval = load_as("eval.jsonl", "{\"text\": \"xy\"}\n{\"text\": \"ab\"}\n");
  REQUIRE(data::cached_shared_rows(train, eval) == std::vector<int64_t>{1});
  const fs::path memo = cache / concat("shared-", train.fingerprint(), '-', eval.fingerprint());
  overwrite(memo, fs::file_size(memo) - 3, "[0]");
  CHECK(data::cached_shared_rows(train, eval) == std::vector<int64_t>{1});
}

}  // namespace
}  // namespace ckpt::testing
