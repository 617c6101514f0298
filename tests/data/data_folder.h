#pragma once

#include <atomic>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/error.h"
#include "data/dataset.h"
#include "support/scratch_folder.h"

namespace ckpt::testing {

using Ids = std::vector<int32_t>;

inline constexpr int32_t kEnd = 1;
inline constexpr int32_t kStart = 2;
inline constexpr int32_t kNone = kIgnoredLabel;

/// Each byte is its own id, so expected ids can be written as characters.
struct ByteTokenizer : Tokenizer {
  Ids encode(std::string_view text) const override {
    ++texts_encoded;
    Ids ids;
    for (const unsigned char byte : text) ids.push_back(byte);
    return ids;
  }
  std::string decode(std::span<const int32_t> ids) const override { return {ids.begin(), ids.end()}; }
  std::optional<int32_t> start_id() const override { return start; }
  std::optional<int32_t> end_id() const override { return end; }
  std::vector<std::filesystem::path> files() const override { return {}; }
  std::string decode_without_special(std::span<const int32_t> ids) const override { return decode(ids); }
  std::optional<int32_t> pad_id() const override { return std::nullopt; }
  int64_t size() const override { return 256; }
  std::map<std::string, std::string> rewritten_files() const override { return {}; }

  std::optional<int32_t> start;
  std::optional<int32_t> end = kEnd;
  mutable std::atomic<int> texts_encoded = 0;
};

/// Loads rows for a decoder-only model, unless a test changes the members.
struct DataFolder {
  DataFolder() { setenv("CKPT_TOKEN_CACHE", cache.c_str(), /*overwrite=*/1); }

  Dataset load_sources(const std::vector<DataSource>& sources, std::optional<int64_t> limit = {}) const {
    return Dataset::load(sources, "data.train", settings, model, has_tokenizer ? &tokenizer : nullptr, limit);
  }

  Dataset load_files(const std::vector<std::filesystem::path>& patterns, std::optional<int64_t> limit = {}) const {
    std::vector<DataSource> sources;
    sources.reserve(patterns.size());
    for (const std::filesystem::path& pattern : patterns) sources.push_back({pattern});
    return load_sources(sources, limit);
  }

  Dataset load(const std::string& text, std::optional<int64_t> limit = {}) const {
    return load_files({folder.write("rows.jsonl", text)}, limit);
  }

  Dataset load_as(const std::string& name, const std::string& text) const {
    return load_files({folder.write(name, text)});
  }

  /// The message of the InputError that loading must throw.
  std::string refusal(const std::string& text, const std::string& name = "rows.jsonl") const {
    try {
      load_as(name, text);
    } catch (const InputError& error) {
      return error.what();
    }
    return "nothing was refused";
  }

  ScratchFolder folder;
  std::filesystem::path cache = folder.path() / "cache";
  DataSettings settings;
  ModelInputs model{.vocab_size = 256, .position_limit = std::nullopt};
  ByteTokenizer tokenizer;
  bool has_tokenizer = true;
};

inline Ids ids_of(std::string_view text) {
  return ByteTokenizer().encode(text);
}

inline Ids inputs(const Dataset& dataset, int64_t row = 0) {
  return {dataset[row].input_ids.begin(), dataset[row].input_ids.end()};
}

inline Ids labels(const Dataset& dataset, int64_t row = 0) {
  return {dataset[row].labels.begin(), dataset[row].labels.end()};
}

}  // namespace ckpt::testing
