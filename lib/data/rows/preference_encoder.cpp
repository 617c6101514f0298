#include "data/rows/preference_encoder.h"

#include <algorithm>

#include "data/rows/token_counter.h"
#include "data/rows/truncation.h"

namespace ckpt::data {

PreferenceEncoder::PreferenceEncoder(const RowEncoder& encoder, const ModelInputs& model, const Tokenizer* tokenizer)
    : encoder_(encoder), is_encoder_decoder_(model.encoder_decoder), tokenizer_(tokenizer) {}

std::vector<EncodedRow> PreferenceEncoder::encode(const Row& chosen, const Row& rejected, Remarks& remarks) const {
  std::vector<EncodedRow> rows;
  for (const Row* row : {&chosen, &rejected}) {
    rows.push_back(is_encoder_decoder_ ? std::move(encoder_.encode(*row, remarks).front())
                                       : encoder_.encode_uncut(*row, remarks));
  }
  // A source has a limit of its own, so it is cut alike whatever the target.
  if (is_encoder_decoder_) return rows;
  const auto has_no_answer = [](const EncodedRow& row) { return prompt_length(row) == std::ssize(row.labels); };
  if (std::ranges::any_of(rows, has_no_answer)) return rows;

  // As in TRL: where the prompt's last token merges with the start of either answer, both are scored from that token.
  EncodedRow& first = rows.front();
  const int64_t own_prompt = prompt_length(first);
  const int64_t prompt =
      std::min({own_prompt, prompt_length(rows.back()), common_length(first.input_ids, rows.back().input_ids)});
  if (prompt < own_prompt && first.reference && std::holds_alternative<PairRow>(chosen)) {
    first.reference->insert(0, tokenizer_->decode(std::span(first.input_ids).subspan(prompt, own_prompt - prompt)));
  }
  for (EncodedRow& row : rows)
    std::copy(row.input_ids.begin() + prompt, row.input_ids.end(), row.labels.begin() + prompt);
  encoder_.fit_together(rows, chosen);
  return rows;
}

}  // namespace ckpt::data
