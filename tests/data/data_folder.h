#pragma once

#include <atomic>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/durable_file.h"
#include "base/error.h"
#include "data/data_report.h"
#include "data/dataset.h"
#include "hub/model_folder.h"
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
  std::string files_hash() const override { return ""; }
  std::string decode_without_special(std::span<const int32_t> ids) const override { return decode(ids); }
  std::optional<int32_t> pad_id() const override { return std::nullopt; }
  std::optional<int32_t> unknown_id() const override { return unknown; }
  bool is_added_token(int32_t id) const override { return id == kEnd || id == kStart; }
  const ChatSettings& chat_settings() const override { return chat; }
  int64_t size() const override { return 256; }

  std::optional<int32_t> start;
  std::optional<int32_t> end = kEnd;
  std::optional<int32_t> unknown;
  ChatSettings chat;
  mutable std::atomic<int> texts_encoded = 0;
};

/// Loads rows for a decoder-only model, unless a test changes the members.
struct DataFolder {
  DataFolder() { setenv("CKPT_TOKEN_CACHE", cache.c_str(), /*overwrite=*/1); }

  Dataset load_sources(const std::vector<DataSource>& sources, std::optional<int64_t> limit = {}) const {
    DataSettings with_sources = settings;
    (split == Split::kTrain || settings.eval_fraction ? with_sources.train : with_sources.eval) = sources;
    return Dataset::load(split, with_sources, model, has_tokenizer ? &tokenizer : nullptr, limit);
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

  /// The folder of the cache's one table.
  std::filesystem::path only_entry() const {
    std::vector<std::filesystem::path> entries = list_folder(cache);
    std::erase_if(entries, [](const std::filesystem::path& path) { return !exists(path / "summary"); });
    if (entries.size() != 1) throw std::logic_error(concat("the cache has ", entries.size(), " entries"));
    return entries.front();
  }

  /// All that a run would warn of.
  std::vector<std::string> warnings(const Dataset& train, const Dataset* eval = nullptr) const {
    return report_on_data(&train, eval, settings, model, &tokenizer).warnings;
  }

  ScratchFolder folder;
  std::filesystem::path cache = folder.path() / "cache";
  DataSettings settings;
  ModelInputs model{.vocab_size = 256, .position_limit = std::nullopt};
  ByteTokenizer tokenizer;
  bool has_tokenizer = true;
  Split split = Split::kTrain;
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

/// A decoder-only row's text, with brackets around each run of scored labels.
inline std::string marked(const Example& example) {
  const auto [ids, labels] = example;
  std::string text;
  bool scoring = false;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (scoring != (labels[i] == ids[i])) text += (scoring = !scoring) ? '[' : ']';
    text += static_cast<char>(ids[i]);
  }
  return scoring ? text + ']' : text;
}

inline std::string marked(const Dataset& dataset, int64_t row = 0) {
  return marked(dataset[row]);
}

/// With a template of its own that shows every part of a conversation, and closes an answer with the end token.
struct ChatModelFolder : DataFolder {
  ChatModelFolder() {
    tokenizer.chat.named_tokens = {{"eos_token", "\1"}};
    tokenizer.chat.chat_template =
        "{% if tools %}{{ tools | tojson }}|{% endif %}{% for turn in messages %}{{ turn.role[0] }}:"
        "{% if turn.reasoning_content %}({{ turn.reasoning_content }}){% endif %}{{ turn.content }}"
        "{% for call in turn.tool_calls or [] %}{{ call.function.name }}{{ call.function.arguments | tojson }}"
        "{% endfor %}{{ eos_token }} {% endfor %}{% if add_generation_prompt %}a:{% endif %}";
  }
};

}  // namespace ckpt::testing
