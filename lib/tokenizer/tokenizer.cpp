#include "tokenizer/tokenizer.h"

#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "tokenizer/definition.h"
#include "tokenizer/unicode.h"

namespace ckpt {
namespace {

using tokenizer::AddedToken;
using tokenizer::AddedTokenSplitter;
using tokenizer::Definition;

std::string spelling_of(const AddedToken& token, const Definition& definition) {
  return token.normalized ? definition.model->normalize(token.content) : token.content;
}

/// Gives each distinct added token its id: that of the piece spelt the same, or else the next free one. Returns every
/// token's spelling, by id.
std::vector<std::string> number_added_tokens(Definition& definition) {
  std::unordered_set<std::string> seen{""};
  std::vector<AddedToken> distinct;
  for (const AddedToken& token : definition.added_tokens) {
    if (seen.insert(token.content).second) distinct.push_back(token);
  }
  definition.added_tokens = std::move(distinct);

  const std::vector<std::string>& pieces = definition.model->pieces();
  std::unordered_map<std::string_view, int32_t> id_of_piece;
  for (int32_t id = 0; id < std::ssize(pieces); ++id) {
    if (seen.contains(pieces[id])) id_of_piece[pieces[id]] = id;
  }
  std::vector<std::string> spellings = pieces;
  for (AddedToken& token : definition.added_tokens) {
    const auto [entry, is_new] = id_of_piece.try_emplace(token.content, static_cast<int32_t>(spellings.size()));
    token.id = entry->second;
    if (is_new) spellings.emplace_back();
    spellings[token.id] = spelling_of(token, definition);
  }
  return spellings;
}

AddedTokenSplitter make_splitter(const Definition& definition, bool normalized) {
  std::vector<AddedToken> tokens;
  for (const AddedToken& token : definition.added_tokens) {
    if (token.normalized != normalized) continue;
    tokens.push_back(token);
    tokens.back().content = spelling_of(token, definition);
  }
  return AddedTokenSplitter(std::move(tokens));
}

/// The stages that all families share: raw added tokens, normalisation, normalised added tokens, subwords.
class Pipeline final : public Tokenizer {
 public:
  explicit Pipeline(Definition definition)
      : definition_(std::move(definition)),
        spellings_(number_added_tokens(definition_)),
        raw_tokens_(make_splitter(definition_, /*normalized=*/false)),
        normalized_tokens_(make_splitter(definition_, /*normalized=*/true)),
        start_id_(id_of(definition_.start_token)),
        end_id_(id_of(definition_.end_token)) {}

  std::vector<int32_t> encode(std::string_view text) const override {
    if (!unicode::is_valid(text)) throw InputError("a text to tokenise is not valid UTF-8; convert the data to UTF-8");
    std::vector<int32_t> ids;
    for (const auto& raw : raw_tokens_.split(text)) {
      const std::string normalized = definition_.model->normalize(raw.text);
      for (const auto& segment : normalized_tokens_.split(normalized)) {
        if (!segment.text.empty()) definition_.model->encode(segment.text, ids);
        if (segment.token_id) ids.push_back(*segment.token_id);
      }
      if (raw.token_id) ids.push_back(*raw.token_id);
    }
    return ids;
  }

  std::string decode(std::span<const int32_t> ids) const override {
    std::vector<std::string_view> tokens;
    for (const int32_t id : ids) {
      // T5 has more embedding rows than tokens; like Transformers, skip an id that has no spelling.
      if (id >= 0 && id < std::ssize(spellings_)) tokens.emplace_back(spellings_[id]);
    }
    return definition_.model->join(tokens);
  }

  std::optional<int32_t> start_id() const override { return start_id_; }
  std::optional<int32_t> end_id() const override { return end_id_; }
  std::vector<std::filesystem::path> files() const override { return definition_.files; }

 private:
  std::optional<int32_t> id_of(const std::string& content) const {
    for (const AddedToken& token : definition_.added_tokens) {
      if (token.content == content) return token.id;
    }
    return std::nullopt;
  }

  Definition definition_;
  std::vector<std::string> spellings_;
  AddedTokenSplitter raw_tokens_;
  AddedTokenSplitter normalized_tokens_;
  std::optional<int32_t> start_id_;
  std::optional<int32_t> end_id_;
};

}  // namespace

std::unique_ptr<Tokenizer> Tokenizer::load(const ModelFolder& folder) {
  std::optional<Definition> definition = tokenizer::read_definition(folder);
  return definition ? std::make_unique<Pipeline>(std::move(*definition)) : nullptr;
}

}  // namespace ckpt
