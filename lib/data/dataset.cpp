#include "data/dataset.h"

#include <algorithm>

#include "base/durable_file.h"
#include "base/error.h"
#include "data/cache/token_cache.h"
#include "data/readers/file_patterns.h"
#include "data/readers/text_file.h"
#include "data/rows/row_encoder.h"
#include "hub/hub_dataset.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

/// Each source of a mixture is a table of its own; other sources share one.
std::vector<std::vector<fs::path>> files_by_table(const std::vector<DataSource>& sources, bool is_mixture,
                                                  const std::string& config_key) {
  if (sources.empty()) throw InputError(config_key, " is not set; give it the path of a data file");
  std::vector<std::vector<fs::path>> tables;
  for (const DataSource& source : sources) {
    if (is_mixture || tables.empty()) tables.emplace_back();
    std::ranges::copy(is_hub_dataset(source.path.native()) ? hub_dataset_files(source.path, config_key)
                                                           : data::expand_pattern(source.path, config_key),
                      std::back_inserter(tables.back()));
  }
  return tables;
}

std::shared_ptr<const data::TokenTable> load_table(data::TokenizeJob job, std::optional<int64_t> sample_rows) {
  if (!sample_rows) return data::cached_table(job);
  job.row_limit = std::min(job.row_limit, *sample_rows);
  return data::table_in_memory([&](const data::TableSink& sink) { return data::tokenize_files(job, sink); });
}

void require_rows(const data::TableSummary& summary, const data::TokenizeJob& job,
                  const std::vector<std::string>& warnings) {
  if (summary.rows > 0) return;
  const data::LoadReport& report = summary.report;
  const std::string key = name_of(job.split, job.settings);
  const char* later_files = job.files.size() > 1 ? " or the files after it" : "";
  if (report.rows_read == 0 && summary.rows_of_other_split > 0) {
    const bool for_eval = job.split == Split::kEval;
    throw InputError("data.eval_fraction holds out ", for_eval ? "none" : "all", " of the ",
                     summary.rows_of_other_split, " rows in ", job.files.front(), later_files,
                     ", since rows with one prompt stay together; ", for_eval ? "raise" : "lower",
                     " it, or name evaluation rows in data.eval");
  }
  if (report.rows_read == 0) {
    throw InputError(key, ": there are no rows in ", job.files.front(), later_files,
                     "; add some, or name another file");
  }
  if (const data::Tally& dropped = report[data::RowEvent::kDroppedAsLong]; dropped.count > 0) {
    throw InputError(key, ": data.long_rows drops every row as too long (", dropped.places(job.files),
                     R"(); raise the length limit, or set it to "cut")");
  }
  std::string causes;
  for (const std::string& warning : warnings) causes += "; " + warning;
  throw InputError(key, ": nothing to learn, since no row has a target, an assistant's turn that is learnt, or labels ",
                   "other than -100 within the length limit", causes);
}

std::vector<int64_t> greatest(const data::Histogram& histogram, int64_t wanted) {
  std::vector<int64_t> sizes;
  for (auto bin = histogram.rbegin(); bin != histogram.rend() && std::ssize(sizes) < wanted; ++bin) {
    sizes.insert(sizes.end(), std::min(bin->second, wanted - std::ssize(sizes)), bin->first);
  }
  return sizes;
}

}  // namespace

std::span<const int32_t> predicted_labels(std::span<const int32_t> labels, const ModelInputs& model) {
  return model.encoder_decoder || labels.empty() ? labels : labels.subspan(1);
}

std::string name_of(Split split, const DataSettings& settings) {
  return split == Split::kTrain ? "data.train" : settings.eval_fraction ? "data.eval_fraction" : "data.eval";
}

Dataset Dataset::load(Split split, const DataSettings& settings, const ModelInputs& model, const Tokenizer* tokenizer,
                      std::optional<int64_t> sample_rows) {
  const data::LengthLimits limits(settings, model);
  const bool reads_train_files = split == Split::kTrain || settings.eval_fraction;
  const std::vector<DataSource>& sources = reads_train_files ? settings.train : settings.eval;
  const std::vector<SourceWeight> weights =
      split == Split::kTrain ? mixture_weights(sources) : std::vector<SourceWeight>();
  const std::optional<int64_t> max_rows = split == Split::kTrain ? settings.max_rows : settings.max_eval_rows;
  Dataset dataset;
  dataset.split_ = split;
  dataset.is_sample_ = sample_rows.has_value();
  for (const auto& files : files_by_table(sources, !weights.empty(), reads_train_files ? "data.train" : "data.eval")) {
    if (sample_rows && dataset.size_ >= *sample_rows) break;
    const data::TokenizeJob job{split, files, settings, model, tokenizer, max_rows.value_or(INT64_MAX)};
    const auto table = load_table(job, sample_rows ? std::optional(*sample_rows - dataset.size_) : std::nullopt);
    const data::TableSummary& summary = table->summary;
    const std::vector<std::string> warnings = summary.report.warnings(files, limits);
    require_rows(summary, job, warnings);
    for (const std::string& warning : warnings) dataset.warnings_.push_back(name_of(split, settings) + ": " + warning);
    if (!weights.empty()) dataset.mixture_.push_back({dataset.size_, summary.rows, weights[dataset.parts_.size()]});
    dataset.parts_.push_back({files, table, dataset.size_});
    dataset.size_ += summary.rows;
    dataset.sequences_per_row_ = summary.sequences_per_row;
  }
  return dataset;
}

const Dataset::Part& Dataset::part_of(int64_t row) const {
  if (row < 0 || row >= size_) throw std::out_of_range(concat("there is no row ", row, " among ", size_));
  return *std::prev(std::ranges::upper_bound(parts_, row, {}, &Part::first_row));
}

data::TableSequence Dataset::sequence_of(int64_t row, int64_t index) const {
  const Part& part = part_of(row);
  return part.table->sequence((row - part.first_row) * sequences_per_row_ + index);
}

Example Dataset::operator[](int64_t row) const {
  return sequence_of(row, 0).example;
}

Example Dataset::rejected(int64_t row) const {
  if (sequences_per_row_ == 1) throw std::logic_error("only a preference has a rejected answer");
  return sequence_of(row, 1).example;
}

std::string Dataset::origin(int64_t row) const {
  const auto [file, line] = sequence_of(row, 0).place;
  return data::file_and_line(part_of(row).files.at(file), line);
}

std::string Dataset::origins(std::span<const int64_t> rows) const {
  data::Tally tally;
  std::vector<fs::path> files;
  for (const int64_t row : rows.first(std::min<size_t>(rows.size(), data::Tally::kListedLines + 1))) {
    const Part& part = part_of(row);
    const auto [file, line] = sequence_of(row, 0).place;
    if (files.empty() || files.back() != part.files.at(file)) files.push_back(part.files[file]);
    tally.add({static_cast<uint32_t>(files.size() - 1), line});
  }
  return tally.places(files);
}

std::vector<Reference> Dataset::references() const {
  return parts_.front().table->references();
}

data::TableSummary Dataset::summary() const {
  data::TableSummary all;
  for (const Part& part : parts_) all.add(part.table->summary);
  return all;
}

int64_t Dataset::longest_row_tokens() const {
  int64_t longest = 0;
  for (const Part& part : parts_) longest = std::max(longest, part.table->summary.longest_row_tokens);
  return longest;
}

RowSizes Dataset::greatest_sizes(int64_t rows) const {
  const auto greatest_of = [&](data::Histogram data::TableSummary::* member) {
    data::Histogram all;
    for (const Part& part : parts_) {
      const data::TableSummary& summary = part.table->summary;
      // The most passes over a source that so many consecutive draws can touch.
      const int64_t copies = mixture_.empty() ? 1 : 1 + (rows + summary.rows - 2) / summary.rows;
      for (const auto& [size, count] : summary.*member) all[size] += count * copies;
    }
    return greatest(all, rows * sequences_per_row_);
  };
  return {greatest_of(&data::TableSummary::encoder_lengths), greatest_of(&data::TableSummary::decoder_lengths),
          greatest_of(&data::TableSummary::scored_labels)};
}

std::string Dataset::fingerprint() const {
  std::string joined;
  for (const Part& part : parts_) joined += part.table->summary.fingerprint;
  return parts_.size() == 1 ? joined : hash_hex(bytes_of(joined));
}

bool Dataset::has_conversations() const {
  return std::ranges::any_of(parts_, [](const Part& part) { return part.table->summary.has_conversations; });
}

}  // namespace ckpt
