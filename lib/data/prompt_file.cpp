#include "data/prompt_file.h"

#include <functional>

#include "base/error.h"
#include "base/log.h"
#include "data/load_report.h"
#include "data/readers/json_value.h"
#include "data/readers/text_file.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

class PromptReader {
 public:
  PromptReader(fs::path path, const PromptEncoder& encoder) : path_(std::move(path)), encoder_(encoder) {}

  void read_lines(const LineRules& rules) {
    data::TextFile file(path_);
    file.drain_if_pipe();
    std::string line;
    for (uint32_t number = file.line(); file.read_line(line); number = file.line()) {
      if (data::is_blank(line)) continue;
      add(number, [&] {
        data::require_utf8(line);
        EncodedPrompt prompt = encoder_.encode(rules.source_in(line));
        prompt.text = rules.trimmed(line);
        return prompt;
      });
    }
    if (!prompts_.empty() && looks_like_rows()) {
      log::warning("each line of ", path_, " is taken as a prompt, as it stands; if it holds rows, add --rows");
    }
  }

  void read_rows() {
    data::ReaderOptions options = encoder_.reader_options();
    options.keeps_all_rows = true;
    const std::unique_ptr<data::RowReader> reader = data::open_rows(path_, options);
    data::Tally skipped;
    while (std::optional<data::Record> record = reader->next()) {
      if (record->notice && record->notice != data::Notice::kPaddedHeader) skipped.add({0, record->line});
      if (record->notice) continue;
      add(record->line, [&] { return encoder_.encode(encoder_.parse(reader->parse(std::move(record->raw)))); });
    }
    if (skipped.count == 0) return;
    log::warning(skipped.count, " line(s) skipped, for standing above the table's header or repeating it (",
                 skipped.places(std::span(&path_, 1)), "); remove them, or move any that are rows below it");
  }

  std::vector<PlacedPrompt> finish(std::string_view length_key) {
    if (prompts_.empty()) throw InputError(path_, " holds no prompt; write one on each line");
    if (cut_.count > 0) {
      log::warning(cut_.count, " of ", prompts_.size(), " prompts were cut (", cut_.places(std::span(&path_, 1)),
                   "); --set ", length_key, "=N allows more");
    }
    return std::move(prompts_);
  }

 private:
  void add(uint32_t line, const std::function<EncodedPrompt()>& encode) {
    std::string place = data::file_and_line(path_, line);
    try {
      prompts_.push_back({encode(), place});
    } catch (const InputError& error) {
      throw InputError(place, ": ", error.what());
    }
    if (prompts_.back().prompt.truncated) cut_.add({0, line});
  }

  bool looks_like_rows() const {
    if (!data::format_suffix(path_).empty()) return data::format_of(path_) != data::FileFormat::kText;
    const std::optional<data::Value> first = data::try_parse_json(prompts_.front().prompt.text);
    return first && first->as<data::Value::Object>() != nullptr;
  }

  fs::path path_;
  const PromptEncoder& encoder_;
  std::vector<PlacedPrompt> prompts_;
  data::Tally cut_;
};

bool holds_rows(const fs::path& path) {
  if (data::format_suffix(path).empty()) return false;
  const data::FileFormat format = data::format_of(path);
  return format == data::FileFormat::kJsonLines || format == data::FileFormat::kParquet ||
         format == data::FileFormat::kArrow;
}

}  // namespace

std::string LineRules::trimmed(std::string line) const {
  if (!keeps_last_space) line.erase(line.find_last_not_of(" \t") + 1);
  return line;
}

std::string LineRules::source_in(const std::string& line) const {
  return trimmed(line.starts_with(known_prefix) ? line.substr(known_prefix.size()) : line);
}

std::vector<PlacedPrompt> read_prompts(const PromptFile& file, const PromptEncoder& encoder, const LineRules& rules,
                                       std::string_view length_key) {
  PromptReader reader(file.path == "-" ? "/dev/stdin" : file.path, encoder);
  if (file.has_rows || holds_rows(file.path)) {
    reader.read_rows();
  } else {
    reader.read_lines(rules);
  }
  return reader.finish(length_key);
}

}  // namespace ckpt
