#include "eval/eval_items.h"

#include <algorithm>
#include <unordered_map>

#include "base/hash.h"
#include "base/log.h"
#include "data/chat/conversation.h"
#include "data/prompt.h"
#include "generate/search.h"

namespace ckpt {

AnswerDecoder::AnswerDecoder(const Tokenizer* tokenizer, std::vector<int32_t> end_ids, bool is_chat)
    : tokenizer_(tokenizer), end_ids_(std::move(end_ids)), is_chat_(is_chat) {}

std::string AnswerDecoder::text_of(std::span<const int32_t> ids) const {
  if (tokenizer_ != nullptr) return tokenizer_->decode_without_special(ids);
  std::string text;
  for (const int32_t id : ids) text += concat(text.empty() ? "" : " ", id);
  return text;
}

std::string AnswerDecoder::answer_of(std::span<const int32_t> ids) const {
  if (tokenizer_ == nullptr) return text_of(ids);
  ids = without_end_token(ids, end_ids_);
  if (!is_chat_) return text_of(ids);
  // If the end of reasoning is a special token, the text no longer shows it.
  const auto ends_reasoning = [&](int32_t id) {
    return std::ranges::count(data::kReasoningEnds, tokenizer_->decode(std::span(&id, 1))) > 0;
  };
  const std::string text = text_of({std::find_if(ids.rbegin(), ids.rend(), ends_reasoning).base(), ids.end()});
  return std::string(data::after_reasoning(text));
}

std::vector<EvalItem> eval_items(const Dataset& data, const ModelInputs& model, const AnswerDecoder& decoder,
                                 const EvalSettings& settings, int64_t max_new_tokens) {
  std::vector<EvalItem> items;
  std::unordered_map<uint64_t, size_t> item_of_prompt;
  std::vector<int64_t> repeating_rows;
  std::vector<int64_t> long_rows;
  size_t last_item = 0;  // That of the row before.
  const std::vector<Reference> references = data.references();
  for (int64_t row = 0; row < data.size(); ++row) {
    const Reference& reference = references[row];
    auto [prompt, labels] = split_example(data[row], model);
    if (reference.text && std::ssize(labels) - 1 > max_new_tokens) long_rows.push_back(row);
    std::string text = reference.text ? *reference.text : decoder.answer_of(labels);
    if (reference.is_alternative) {
      items[last_item].references.push_back(std::move(text));
      continue;
    }
    const uint64_t key = reference.text ? reference.prompt_hash : hash_number(std::as_bytes(std::span(prompt)));
    const auto [known, is_new] = item_of_prompt.try_emplace(key, items.size());
    last_item = settings.group_references ? known->second : items.size();
    if (last_item < items.size()) {
      items[last_item].references.push_back(std::move(text));
      continue;
    }
    if (!is_new && reference.text && items[known->second].references.front() != text) repeating_rows.push_back(row);
    items.push_back({row, std::move(prompt), {std::move(text)}});
  }
  if (!repeating_rows.empty()) {
    log::warning(repeating_rows.size(), " of ", data.size(),
                 " evaluation rows repeat a prompt with another reference (", data.origins(repeating_rows),
                 "), and are scored one by one; if all those references are right, set ",
                 "eval.group_references to true");
  }
  if (!long_rows.empty()) {
    log::warning(long_rows.size(), " of ", data.size(), " evaluation rows have an answer of more than ", max_new_tokens,
                 " tokens (", data.origins(long_rows), "), at which outputs are cut; raise eval.max_new_tokens");
  }
  return items;
}

}  // namespace ckpt
