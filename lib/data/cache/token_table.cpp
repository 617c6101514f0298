#include "data/cache/token_table.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ckpt::data {
namespace {

constexpr size_t kFlushTokens = size_t{1} << 18;

class TableInMemory final : public TokenTable {
 public:
  explicit TableInMemory(const TableSource& source) {
    summary = source([&](auto sequences, auto tokens, auto references) {
      sequences_.insert(sequences_.end(), sequences.begin(), sequences.end());
      tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
      references_.append(references.begin(), references.end());
    });
  }

  TableSequence sequence(int64_t index) const override {
    const StoredSequence& stored = sequences_[index];
    return {stored, std::span(tokens_).subspan(stored.start, stored.token_count())};
  }

  std::vector<Reference> references() const override { return parse_references(references_); }

 private:
  std::vector<StoredSequence> sequences_;
  std::vector<int32_t> tokens_;
  std::string references_;
};

}  // namespace

TableSequence::TableSequence(const StoredSequence& stored, std::span<const int32_t> tokens)
    : example{tokens.first(stored.input_count), tokens.subspan(stored.own_label_count == 0 ? 0 : stored.input_count)},
      place(stored.place) {}

void TableSummary::add(const TableSummary& other) {
  rows += other.rows;
  sequences_per_row = other.sequences_per_row;
  is_partial |= other.is_partial;
  has_conversations |= other.has_conversations;
  has_sources |= other.has_sources;
  has_plain_pairs |= other.has_plain_pairs;
  has_last_spaces |= other.has_last_spaces;
  has_joined_pairs |= other.has_joined_pairs;
  rows_of_other_split += other.rows_of_other_split;
  const auto add_counts = [](auto& counts, const auto& more) {
    for (const auto& [key, count] : more) counts[key] += count;
  };
  add_counts(encoder_lengths, other.encoder_lengths);
  add_counts(decoder_lengths, other.decoder_lengths);
  add_counts(scored_labels, other.scored_labels);
  add_counts(report.forms, other.report.forms);
  report.rows_read += other.report.rows_read;
  report[RowEvent::kDroppedAsLong].count += other.report[RowEvent::kDroppedAsLong].count;
  add_distinct(report.unused_fields, other.report.unused_fields);
  add_distinct(report.found_fields, other.report.found_fields, /*room=*/SIZE_MAX);
}

std::vector<Reference> parse_references(std::string_view lines) {
  std::vector<Reference> references;
  for (size_t end = lines.find('\n'); end != std::string_view::npos; end = lines.find('\n')) {
    const nlohmann::json stored = nlohmann::json::parse(lines.substr(0, end));
    Reference& reference = references.emplace_back(Reference{stored.at(0), std::nullopt, stored.at(2)});
    if (!stored[1].is_null()) reference.text = stored[1].get<std::string>();
    lines.remove_prefix(end + 1);
  }
  return references;
}

std::shared_ptr<const TokenTable> table_in_memory(const TableSource& source) {
  return std::make_shared<TableInMemory>(source);
}

TableWriter::TableWriter(const ModelInputs& model, TableSink sink) : model_(model), sink_(std::move(sink)) {}

void TableWriter::append_row(std::span<const Example> sequences, LinePlace place) {
  ++summary_.rows;
  summary_.sequences_per_row = std::ssize(sequences);
  // So that a preference does not hash like two rows. A row of one sequence adds nothing: checkpoints record the hash.
  if (sequences.size() > 1) hasher_.add(std::as_bytes(std::span(&summary_.sequences_per_row, 1)));
  int64_t tokens = 0;
  for (const Example& example : sequences) tokens += append_sequence(example, place);
  summary_.longest_row_tokens = std::max(summary_.longest_row_tokens, tokens);
  if (tokens_.size() >= kFlushTokens) flush();
}

int64_t TableWriter::append_sequence(const Example& example, LinePlace place) {
  const auto [inputs, labels] = example;
  const std::span<const int32_t> own_labels = std::ranges::equal(labels, inputs) ? labels.first(0) : labels;
  sequences_.push_back({static_cast<uint64_t>(summary_.tokens), static_cast<uint32_t>(inputs.size()),
                        static_cast<uint32_t>(own_labels.size()), place});
  for (const auto ids : {inputs, own_labels}) tokens_.insert(tokens_.end(), ids.begin(), ids.end());
  for (const auto ids : {inputs, labels}) {
    const uint64_t count = ids.size();  // So that moving a boundary changes the hash.
    hasher_.add(std::as_bytes(std::span(&count, 1)));
    hasher_.add(std::as_bytes(ids));
  }

  summary_.tokens += std::ssize(inputs) + std::ssize(own_labels);
  const int64_t encoder_length = model_.encoder_decoder ? std::ssize(inputs) : 0;
  if (model_.encoder_decoder) ++summary_.encoder_lengths[encoder_length];
  ++summary_.decoder_lengths[std::ssize(labels)];
  const std::span<const int32_t> predicted = predicted_labels(labels, model_);
  ++summary_.scored_labels[std::ssize(predicted) - std::ranges::count(predicted, kIgnoredLabel)];
  return encoder_length + std::ssize(labels);
}

void TableWriter::append_reference(const Reference& reference) {
  const nlohmann::json text = reference.text ? nlohmann::json(*reference.text) : nlohmann::json();
  references_ += nlohmann::json::array({reference.prompt_hash, text, reference.is_alternative}).dump() + '\n';
}

void TableWriter::flush() {
  sink_(sequences_, tokens_, references_);
  summary_.reference_bytes += std::ssize(references_);
  references_.clear();
  sequences_.clear();
  tokens_.clear();
}

TableSummary TableWriter::finish() {
  flush();
  summary_.fingerprint = hasher_.hex();
  return std::move(summary_);
}

}  // namespace ckpt::data
