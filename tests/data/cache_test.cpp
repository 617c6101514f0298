#include <future>

#include "base/durable_file.h"
#include "data/cache/checked_text.h"
#include "data/cache/file_hash.h"
#include "data/data_folder.h"
#include "support/catch.h"

namespace ckpt::testing {
namespace {

namespace fs = std::filesystem;

const std::string kRows = "{\"text\": \"ab\"}\n{\"text\": \"\"}\n{\"source\": \"c\", \"target\": \"d\"}\n";

TEST_CASE_METHOD(DataFolder, "the same content is tokenised once, wherever it lies, and still reports its losses") {
  const Dataset first = load(kRows);
  tokenizer.texts_encoded = 0;
  settings.shuffle = false;
  const Dataset moved = load_as("moved.jsonl", kRows);
  CHECK(tokenizer.texts_encoded == 0);
  CHECK(moved.fingerprint() == first.fingerprint());
  CHECK(moved.fingerprint() == load(kRows, 100).fingerprint());
  CHECK(labels(moved, 1) == Ids{kNone, 'd', kEnd});
  CHECK(moved.greatest_sizes(2).labels == std::vector<int64_t>{2, 2});
  CHECK(moved.origin(1) == folder.path() / "moved.jsonl:3");
  CHECK_THAT(moved.warnings().at(0), ContainsSubstring("moved.jsonl:2)"));
}

TEST_CASE_METHOD(DataFolder, "whatever changes the tokens misses the cache") {
  const auto is_fresh = [&](const std::string& name, const std::string& text) {
    const fs::path file = folder.write(name, text);
    return load_files({file}).fingerprint() == load_files({file}, 100).fingerprint();
  };
  const std::string row = R"({"source": "abc", "target": "d"})";
  CHECK(is_fresh("a.jsonl", R"({"source": "xyz", "target": "d"})"));
  CHECK(is_fresh("a.jsonl", row));
  CHECK(is_fresh("a.txt", row));
  settings.source_prefix = "p";
  CHECK(is_fresh("a.jsonl", row));
  tokenizer.start = kStart;
  CHECK(is_fresh("a.jsonl", row));
  model.encoder_decoder = true;
  CHECK(is_fresh("a.jsonl", row));
  model.encoder_decoder = false;
  model.position_limit = 4;
  CHECK(is_fresh("a.jsonl", row));

  model.position_limit = std::nullopt;
  settings.pairs_as_chat = true;
  CHECK(is_fresh("a.jsonl", row));
  tokenizer.chat.chat_template = "{% for turn in messages %}{{ turn.content }}.{% endfor %}";
  CHECK(is_fresh("a.jsonl", row));
  for (const char* closing : {"!", "?", "{{ strftime_now('%d') }}"}) {
    const std::string text = concat("{% for turn in messages %}{{ turn.content }}", closing, "{% endfor %}");
    settings.chat_format = {.style = ChatStyle::kFile, .file = folder.write("a.jinja", text)};
    settings.context.date = "2020-01-02";
    CHECK(is_fresh("a.jsonl", row));
  }
  settings.context.date = "2020-01-03";
  CHECK(is_fresh("a.jsonl", row));
}

TEST_CASE_METHOD(DataFolder, "a token that no file holds misses the cache") {
  struct Extended : ByteTokenizer {
    Ids encode(std::string_view text) const override { return text == "ab" ? Ids{255} : ByteTokenizer::encode(text); }
    std::string decode(std::span<const int32_t> ids) const override {
      std::string text;
      for (const int32_t id : ids) text += id == 255 ? "ab" : std::string(1, static_cast<char>(id));
      return text;
    }
  } extended;
  CHECK(inputs(load(kRows)) == Ids{'a', 'b', kEnd});
  settings.train = {{folder.path() / "rows.jsonl"}};
  CHECK(inputs(Dataset::load(Split::kTrain, settings, model, &extended)) == Ids{255, kEnd});
}

TEST_CASE_METHOD(DataFolder, "a hash is remembered by the file's identity, but not while the file is new") {
  const fs::path file = folder.write("a.txt", "a");
  make_folders(cache);
  const std::string first = data::content_hash(file, cache);
  CHECK(list_folder(cache).empty());
  const std::string identity = data::file_identity(file);
  fs::create_symlink(data::with_checksum(identity, "0123456789abcdef"), cache / identity);
  CHECK(data::content_hash(file, cache) == "0123456789abcdef");
  folder.write("a.txt", "bb");
  CHECK(data::content_hash(file, cache) != "0123456789abcdef");
  CHECK(data::content_hash(folder.write("b.txt", "a"), cache) == first);

  const fs::path old_file = "/bin/sh";
  const std::string hash = data::content_hash(old_file, cache);
  const std::string old_identity = data::file_identity(old_file);
  const std::string memo = fs::read_symlink(cache / old_identity);
  CHECK(data::checked_text(old_identity, memo) == hash);

  // A changed digit, a memo that is cut short, and the sound memo of another file.
  for (const std::string& damaged : {memo.substr(0, memo.size() - 1) + (memo.back() == '0' ? '1' : '0'),
                                     memo.substr(0, 16), fs::read_symlink(cache / identity).string()}) {
    fs::remove(cache / old_identity);
    fs::create_symlink(damaged, cache / old_identity);
    CHECK(data::content_hash(old_file, cache) == hash);
    CHECK(fs::read_symlink(cache / old_identity) == memo);
  }
}

TEST_CASE_METHOD(DataFolder, "of several loads at once, one tokenises") {
  constexpr int kLines = 20000;
  std::string text;
  for (int line = 0; line < kLines; ++line) text += concat(line, '\n');
  const fs::path file = folder.write("a.txt", text);
  std::array<std::future<Dataset>, 4> loads;
  for (std::future<Dataset>& each : loads) each = std::async(std::launch::async, [&] { return load_files({file}); });
  for (std::future<Dataset>& each : loads) CHECK(inputs(each.get(), kLines - 1) == ids_of("19999\1"));
  // The one also tries the tokenizer on a few texts of its own.
  const int texts_of_all = tokenizer.texts_encoded.exchange(0);
  load_files({file}, kLines);
  CHECK(texts_of_all == tokenizer.texts_encoded);
  CHECK(texts_of_all >= kLines);
}

TEST_CASE_METHOD(DataFolder, "a file that changes while it is read leaves no entry") {
  struct Meddling : ByteTokenizer {
    Ids encode(std::string_view text) const override {
      write_file(file, "longer\n");
      return ByteTokenizer::encode(text);
    }
    fs::path file;
  } meddling;
  meddling.file = folder.write("a.txt", "a\n");
  settings.train = {{meddling.file}};
  CHECK_THROWS_WITH(Dataset::load(Split::kTrain, settings, model, &meddling),
                    ContainsSubstring("changed while it was read"));
  CHECK(list_folder(cache / "staging").empty());
  CHECK(inputs(load_files({meddling.file})) == ids_of("longer\1"));
  only_entry();
}

TEST_CASE_METHOD(DataFolder, "a cache that cannot be written says how to name another, and a preview needs none") {
  folder.write("cache", "a file");
  CHECK_THROWS_WITH(load(kRows), ContainsSubstring("CKPT_TOKEN_CACHE names another folder"));
  CHECK(load(kRows, 100).size() == 2);
}

}  // namespace
}  // namespace ckpt::testing
