#include "tokenizer/tokenizer.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "tokenizer/definition.h"
#include "tokenizer/unicode.h"

namespace ckpt {
namespace {

using tokenizer::AddedToken;
using tokenizer::AddedTokenSplitter;
using tokenizer::Definition;

AddedTokenSplitter make_splitter(const Definition& definition, bool normalized) {
  std::vector<AddedToken> tokens;
  for (const AddedToken& token : definition.added_tokens) {
    if (token.normalized != normalized) continue;
    tokens.push_back(token);
    tokens.back().content = spelling_of(token, definition);
  }
  return AddedTokenSplitter(std::move(tokens));
}

/// Cuts out the raw added tokens, normalises, cuts out the normalised ones, and gives the rest to the pipeline.
class PipelineTokenizer final : public Tokenizer {
 public:
  explicit PipelineTokenizer(Definition definition)
      : definition_(std::move(definition)),
        spellings_(number_added_tokens(definition_)),
        raw_tokens_(make_splitter(definition_, /*normalized=*/false)),
        normalized_tokens_(make_splitter(definition_, /*normalized=*/true)),
        start_id_(id_of(definition_.start_token)),
        end_id_(id_of(definition_.end_token)),
        pad_id_(id_of(definition_.pad_token)),
        is_added_(spellings_.size()) {
    for (const AddedToken& token : definition_.added_tokens) {
      if (token.special) special_tokens_.insert(token.content);
      is_added_[token.id] = true;
    }
    if (const auto& marks = definition_.languages) {
      language_tokens_ = {id_of(marks->tokens.source), id_of(marks->tokens.target), marks->follow_text};
    }
  }

  std::vector<int32_t> encode(std::string_view text) const override {
    return encode_with(*definition_.pipeline.model, text);
  }

  std::vector<int32_t> encode_target(std::string_view text) const override {
    const tokenizer::Pipeline& pipeline = definition_.pipeline;
    return encode_with(pipeline.target_model ? *pipeline.target_model : *pipeline.model, text);
  }

  std::string decode(std::span<const int32_t> ids) const override { return join(spell(ids)); }

  std::string decode_without_special(std::span<const int32_t> ids) const override {
    std::vector<std::string_view> tokens = spell(ids);
    std::erase_if(tokens, [&](std::string_view token) { return special_tokens_.contains(token); });
    return join(tokens);
  }

  std::optional<std::vector<std::string>> language_tags() const override {
    if (!definition_.pipeline.model->takes_language_tag()) return std::nullopt;
    std::vector<std::string> tags;
    std::ranges::copy_if(spellings_, std::back_inserter(tags),
                         [](const std::string& token) { return token.starts_with(">>") && token.ends_with("<<"); });
    return tags;
  }

  std::optional<int32_t> start_id() const override { return start_id_; }
  std::optional<int32_t> end_id() const override { return end_id_; }
  bool appends_end_token() const override { return !definition_.appended_token.empty(); }
  std::optional<int32_t> pad_id() const override { return pad_id_; }
  std::optional<LanguageTokens> language_tokens() const override { return language_tokens_; }
  std::optional<int32_t> unknown_id() const override { return definition_.pipeline.model->unknown_id(); }
  bool is_added_token(int32_t id) const override { return id >= 0 && id < size() && is_added_[id]; }
  const ChatSettings& chat_settings() const override { return definition_.chat; }
  int64_t size() const override { return std::ssize(spellings_); }
  std::string files_hash() const override { return definition_.files_hash; }

 private:
  std::vector<int32_t> encode_with(const tokenizer::SubwordModel& model, std::string_view text) const {
    if (!unicode::is_valid(text)) throw InputError("a text to tokenise is not valid UTF-8; convert the data to UTF-8");
    std::vector<int32_t> ids;
    for (const auto& raw : raw_tokens_.split(text)) {
      const std::string normalized = definition_.pipeline.normalize(raw.text);
      for (const auto& segment : normalized_tokens_.split(normalized)) {
        const bool starts_text = raw.text.data() == text.data() && segment.text.data() == normalized.data();
        if (!segment.text.empty()) definition_.pipeline.encode(model, segment.text, starts_text, ids);
        if (segment.token_id) ids.push_back(*segment.token_id);
      }
      if (raw.token_id) ids.push_back(*raw.token_id);
    }
    return ids;
  }

  std::optional<int32_t> id_of(const std::string& content) const {
    if (content.empty()) return std::nullopt;
    const auto added = std::ranges::find(definition_.added_tokens, content, &AddedToken::content);
    if (added != definition_.added_tokens.end()) return added->id;
    const auto piece = std::ranges::find(spellings_, content);
    return piece == spellings_.end() ? std::nullopt : std::optional(static_cast<int32_t>(piece - spellings_.begin()));
  }

  std::vector<std::string_view> spell(std::span<const int32_t> ids) const {
    std::vector<std::string_view> tokens;
    for (const int32_t id : ids) {
      // T5 has more embedding rows than tokens; like Transformers, skip an id that has no spelling.
      if (id >= 0 && id < size()) tokens.emplace_back(spellings_[id]);
    }
    return tokens;
  }

  std::string join(std::span<const std::string_view> tokens) const {
    const std::string text = definition_.pipeline.decode({tokens.begin(), tokens.end()});
    return definition_.tidy_spaces ? tokenizer::with_tidy_spaces(text) : text;
  }

  Definition definition_;
  std::vector<std::string> spellings_;
  AddedTokenSplitter raw_tokens_;
  AddedTokenSplitter normalized_tokens_;
  std::optional<int32_t> start_id_;
  std::optional<int32_t> end_id_;
  std::optional<int32_t> pad_id_;
  std::optional<LanguageTokens> language_tokens_;
  std::vector<bool> is_added_;                           ///< By id.
  std::unordered_set<std::string_view> special_tokens_;  ///< Views into `definition_`.
};

}  // namespace

std::unique_ptr<Tokenizer> Tokenizer::load(const ModelFiles& folder, const std::vector<std::string>& added_tokens,
                                           const Languages& languages) {
  std::optional<Definition> definition = tokenizer::read_definition(folder, added_tokens, languages);
  return definition ? std::make_unique<PipelineTokenizer>(std::move(*definition)) : nullptr;
}

}  // namespace ckpt
