#include "data/dataset.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <thread>

#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "data/file_patterns.h"
#include "data/jsonl.h"
#include "data/row_encoder.h"

namespace ckpt {
namespace {

constexpr int64_t kMaxListedLines = 5;

std::string file_and_line(const std::filesystem::path& file, uint32_t line) {
  return concat(file.native(), ':', line);
}

/// Counts the rows that something happened to, and remembers where the first few are.
class Tally {
 public:
  void add(const std::filesystem::path& file, uint32_t line) {
    if (count_ < kMaxListedLines) {
      places_ += concat(count_ == 0 ? "" : ", ", file == last_file_ ? concat(line) : file_and_line(file, line));
      last_file_ = file;
    }
    if (count_++ == kMaxListedLines) places_ += ", ...";
  }

  int64_t count() const { return count_; }
  const std::string& places() const { return places_; }

 private:
  int64_t count_ = 0;
  std::string places_;
  std::filesystem::path last_file_;
};

/// Parses and tokenises on all cores. Whichever thread meets it, the error thrown is that of the first bad line.
std::vector<data::EncodedRow> encode_block(const std::filesystem::path& file, const std::vector<data::Line>& lines,
                                           const DataSettings& settings, const data::RowEncoder& encoder) {
  std::vector<data::EncodedRow> rows(lines.size());
  std::vector<std::exception_ptr> errors(lines.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < lines.size(); i = next++) {
      try {
        rows[i] = encoder.encode(data::parse_jsonl_row(lines[i].text, settings));
      } catch (const InputError& error) {
        errors[i] = std::make_exception_ptr(InputError(file_and_line(file, lines[i].number), ": ", error.what()));
      } catch (...) {
        errors[i] = std::current_exception();
      }
    }
  };
  {
    const size_t threads = std::min<size_t>(std::thread::hardware_concurrency(), lines.size());
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < threads) helpers.emplace_back(work);
    work();
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return rows;
}

bool has_label(const data::EncodedRow& row, const ModelInputs& model) {
  return std::ranges::any_of(predicted_labels(row.labels, model), [](int32_t label) { return label != kIgnoredLabel; });
}

/// Everything that loading cut or left out.
struct Losses {
  int64_t rows_read = 0;
  Tally cut_inputs, cut_targets, unlabelled;

  std::vector<std::string> warnings(const std::string& config_key, const data::RowEncoder& encoder) const {
    std::vector<std::string> messages;
    const auto report = [&](const Tally& tally, const std::string& event, const std::string& remedy) {
      if (tally.count() == 0) return;
      messages.push_back(concat(config_key, ": ", tally.count(), " of ", rows_read, " rows ", event, " (",
                                tally.places(), "); ", remedy));
    };
    const auto report_cut = [&](const Tally& tally, const data::LengthLimit& limit) {
      report(tally, concat("truncated to ", limit.tokens, " tokens"), concat("the limit is ", limit.config_key));
    };
    report_cut(cut_inputs, encoder.input_limit());
    report_cut(cut_targets, encoder.target_limit());
    report(unlabelled, "dropped with no label to learn from", "give them a target or remove them");
    return messages;
  }
};

}  // namespace

std::span<const int32_t> predicted_labels(std::span<const int32_t> labels, const ModelInputs& model) {
  return model.encoder_decoder || labels.empty() ? labels : labels.subspan(1);
}

Dataset Dataset::load(const std::vector<std::filesystem::path>& patterns, const std::string& config_key,
                      const DataSettings& settings, const ModelInputs& model, const Tokenizer* tokenizer,
                      std::optional<int64_t> row_limit) {
  const data::RowEncoder encoder(settings, model, tokenizer);
  const int64_t wanted = row_limit.value_or(std::numeric_limits<int64_t>::max());
  Dataset dataset;
  dataset.encoder_decoder_ = model.encoder_decoder;
  dataset.files_ = data::expand_patterns(patterns, config_key);
  Losses losses;
  for (uint32_t file_index = 0; file_index < dataset.files_.size(); ++file_index) {
    const std::filesystem::path& file = dataset.files_[file_index];
    data::LineReader reader(file);
    for (std::vector<data::Line> lines; !(lines = reader.next_block(wanted - dataset.size())).empty();) {
      const std::vector<data::EncodedRow> rows = encode_block(file, lines, settings, encoder);
      losses.rows_read += std::ssize(rows);
      for (size_t i = 0; i < rows.size(); ++i) {
        const uint32_t line = lines[i].number;
        if (rows[i].input_cut) losses.cut_inputs.add(file, line);
        if (rows[i].target_cut) losses.cut_targets.add(file, line);
        if (has_label(rows[i], model)) {
          dataset.append({rows[i].input_ids, rows[i].labels}, file_index, line);
        } else {
          losses.unlabelled.add(file, line);
        }
      }
    }
  }
  if (losses.rows_read == 0 && wanted > 0) {
    throw InputError(config_key, ": there are no rows in ", patterns.front(), "; write one JSON object on each line");
  }
  if (dataset.size() == 0 && wanted > 0) {
    throw InputError(config_key, ": nothing to learn, since no row has a label to predict (",
                     losses.unlabelled.places(),
                     "); give rows a target, or labels other than -100 within the length limit");
  }
  dataset.warnings_ = losses.warnings(config_key, encoder);
  for (const std::string& message : dataset.warnings_) log::warning(message);
  return dataset;
}

void Dataset::append(const Example& example, uint32_t file, uint32_t line) {
  StoredRow row{tokens_.size(),
                tokens_.size(),
                static_cast<uint32_t>(example.input_ids.size()),
                static_cast<uint32_t>(example.labels.size()),
                file,
                line};
  tokens_.insert(tokens_.end(), example.input_ids.begin(), example.input_ids.end());
  if (!std::ranges::equal(example.labels, example.input_ids)) {
    row.label_start = tokens_.size();
    tokens_.insert(tokens_.end(), example.labels.begin(), example.labels.end());
  }
  rows_.push_back(row);
  longest_row_tokens_ =
      std::max(longest_row_tokens_, int64_t{row.input_count} + (encoder_decoder_ ? row.label_count : 0));
}

int64_t Dataset::size() const {
  return std::ssize(rows_);
}

Example Dataset::operator[](int64_t row) const {
  const StoredRow& stored = rows_.at(static_cast<size_t>(row));
  const std::span tokens(tokens_);
  return {tokens.subspan(stored.input_start, stored.input_count),
          tokens.subspan(stored.label_start, stored.label_count)};
}

std::string Dataset::origin(int64_t row) const {
  const StoredRow& stored = rows_.at(static_cast<size_t>(row));
  return file_and_line(files_[stored.file], stored.line);
}

int64_t Dataset::longest_row_tokens() const {
  return longest_row_tokens_;
}

std::string Dataset::fingerprint() const {
  Hasher hasher;
  for (int64_t row = 0; row < size(); ++row) {
    const Example example = (*this)[row];
    for (const auto ids : {example.input_ids, example.labels}) {
      const uint64_t count = ids.size();  // So that moving a boundary changes the hash.
      hasher.add(std::as_bytes(std::span(&count, 1)));
      hasher.add(std::as_bytes(ids));
    }
  }
  return hasher.hex();
}

}  // namespace ckpt
