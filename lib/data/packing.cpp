#include "data/packing.h"

#include "data/dataset.h"

namespace ckpt {
namespace {

void append(PackedSequences& sequences, std::span<const int32_t> ids) {
  if (sequences.offsets.empty()) sequences.offsets.push_back(0);
  sequences.ids.insert(sequences.ids.end(), ids.begin(), ids.end());
  sequences.offsets.push_back(static_cast<int32_t>(sequences.ids.size()));
}

/// The decoder reads the labels one place late, after the start token.
std::vector<int32_t> shift_right(std::span<const int32_t> labels, const ModelInputs& model) {
  std::vector<int32_t> ids{model.decoder_start_id};
  if (model.starts_with_last_label) {
    for (const int32_t label : labels) ids.front() = label == kIgnoredLabel ? ids.front() : label;
  }
  for (const int32_t label : labels.first(labels.size() - 1)) {
    ids.push_back(label == kIgnoredLabel ? model.pad_id : label);
  }
  return ids;
}

void append(PackedBatch& batch, const Example& example, const ModelInputs& model) {
  auto position = static_cast<int32_t>(batch.decoder.ids.size());
  if (model.encoder_decoder) {
    append(batch.encoder, example.input_ids);
    append(batch.decoder, shift_right(example.labels, model));
  } else {
    append(batch.decoder, example.input_ids);
  }
  for (const int32_t label : predicted_labels(example.labels, model)) {
    if (label != kIgnoredLabel) {
      batch.label_positions.push_back(position);
      batch.label_ids.push_back(label);
    }
    ++position;
  }
  batch.label_offsets.push_back(static_cast<int32_t>(batch.label_ids.size()));
}

}  // namespace

PackedBatch pack(const Dataset& dataset, std::span<const int64_t> rows, const ModelInputs& model) {
  PackedBatch batch;
  for (const int64_t row : rows) {
    append(batch, dataset[row], model);
    if (dataset.sequences_per_row() == 2) append(batch, dataset.rejected(row), model);
  }
  return batch;
}

}  // namespace ckpt
