#include "tokenizer/direct_pipelines.h"

#include <set>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "tokenizer/alphabets.h"
#include "tokenizer/sentencepiece_proto.h"
#include "tokenizer/vocabulary_files.h"

namespace ckpt::tokenizer {
namespace {

using Library = std::shared_ptr<const sentencepiece::SentencePieceProcessor>;

constexpr int kDefaultSentinels = 125;
constexpr int32_t kByteCount = 256;

/// Byte b is spelt as the character U+00b.
class Bytes final : public SubwordModel {
 public:
  explicit Bytes(std::vector<std::string> special_pieces)
      : pieces_(std::move(special_pieces)), first_byte_(static_cast<int32_t>(pieces_.size())) {
    for (int32_t byte = 0; byte < kByteCount; ++byte) pieces_.push_back(unicode::to_utf8(byte));
  }

  const std::vector<std::string>& pieces() const override { return pieces_; }

  void encode(std::string_view word, std::vector<int32_t>& ids) const override {
    for (const char byte : word) ids.push_back(first_byte_ + static_cast<unsigned char>(byte));
  }

 private:
  std::vector<std::string> pieces_;
  int32_t first_byte_;
};

/// Leaves out the bytes that form no character.
void join_bytes(std::vector<std::string>& tokens) {
  std::string bytes;
  for (const std::string& token : tokens) {
    if (token.empty()) continue;
    const auto [code, size] = unicode::first_character(token);
    bytes += size == token.size() && code < kByteCount ? std::string(1, static_cast<char>(code)) : token;
  }
  std::string text;
  for (std::string_view rest = bytes; !rest.empty();) {
    size_t size = 1;
    while (size <= 4 && !unicode::is_valid(rest.substr(0, size))) ++size;
    if (size <= 4) text += rest.substr(0, size);
    rest.remove_prefix(size <= 4 ? size : 1);
  }
  tokens.assign(1, text);
}

class RenumberedSentencePiece final : public SubwordModel {
 public:
  RenumberedSentencePiece(Library library, std::vector<std::string> pieces, const std::string& unknown,
                          bool takes_language_tag)
      : library_(std::move(library)), pieces_(std::move(pieces)), takes_language_tag_(takes_language_tag) {
    for (int32_t id = 0; id < std::ssize(pieces_); ++id) id_of_piece_[pieces_[id]] = id;
    if (!id_of_piece_.contains(unknown)) throw std::invalid_argument(concat("it lacks the unknown token, ", unknown));
    unknown_id_ = id_of_piece_.at(unknown);
  }

  const std::vector<std::string>& pieces() const override { return pieces_; }
  std::optional<int32_t> unknown_id() const override { return unknown_id_; }
  bool takes_language_tag() const override { return takes_language_tag_; }

  void encode(std::string_view text, std::vector<int32_t>& ids) const override {
    if (const size_t end = takes_language_tag_ && text.starts_with(">>") ? text.find("<<") : std::string_view::npos;
        end != std::string_view::npos) {
      ids.push_back(id_of(text.substr(0, end + 2)));
      text.remove_prefix(end + 2);
    }
    std::vector<std::string> pieces;
    const auto status = library_->Encode(text, &pieces);
    if (!status.ok()) throw RunError("SentencePiece could not encode a text: ", status.message());
    for (const std::string& piece : pieces) ids.push_back(id_of(piece));
  }

 private:
  int32_t id_of(std::string_view piece) const {
    const auto found = id_of_piece_.find(piece);
    return found != id_of_piece_.end() ? found->second : unknown_id_;
  }

  Library library_;
  std::vector<std::string> pieces_;
  std::unordered_map<std::string_view, int32_t> id_of_piece_;  ///< Views into `pieces_`.
  int32_t unknown_id_ = 0;
  bool takes_language_tag_;
};

Library open_library(TokenizerFiles& files, const char* name) {
  auto library = std::make_shared<sentencepiece::SentencePieceProcessor>();
  proto::load(*library, runnable_sentencepiece(files.open(name)));
  return library;
}

/// The library joins each run of tokens between two special ones.
Decoder join_runs(Library library, const TokenizerFiles& files, const char* after_special) {
  std::set<std::string> special;
  for (const AddedToken& token : files.special_tokens()) special.insert(token.content);
  return [library = std::move(library), special, after_special](std::vector<std::string>& tokens) {
    std::string text;
    std::vector<std::string> run;
    for (const std::string& token : tokens) {
      if (special.contains(token)) {
        text += library->DecodePieces(std::exchange(run, {})) + token + after_special;
      } else {
        run.push_back(token);
      }
    }
    tokens.assign(1, text + library->DecodePieces(run));
  };
}

void refuse_library_options(TokenizerFiles& files) {
  files.blame("tokenizer_config.json");
  require_option(files.settings(), "sp_model_kwargs", SortedJson::object());
}

}  // namespace

Pipeline byt5_pipeline(TokenizerFiles& files) {
  files.blame("tokenizer_config.json");
  const int count = value_or(files.settings(), "extra_ids", kDefaultSentinels);
  if (count > kDefaultSentinels) refuse("option", concat("extra_ids: ", count));
  std::vector<AddedToken> sentinels;
  sentinels.reserve(kDefaultSentinels);
  for (int index = 0; index < count; ++index)
    sentinels.push_back({.content = concat("<extra_id_", index, '>'), .special = true});
  files.set_default_extra_tokens(sentinels);
  Pipeline pipeline;
  pipeline.model = std::make_unique<Bytes>(
      std::vector{files.named_token("pad_token"), files.named_token("eos_token"), files.named_token("unk_token")});
  pipeline.decoders = {join_bytes};
  return pipeline;
}

Pipeline m2m100_pipeline(TokenizerFiles& files) {
  refuse_library_options(files);
  const Library library = open_library(files, "sentencepiece.bpe.model");
  Pipeline pipeline;
  pipeline.model = std::make_unique<RenumberedSentencePiece>(
      library, read_vocab_json(files), files.named_token("unk_token"), /*takes_language_tag=*/false);
  pipeline.decoders = {join_runs(library, files, ""), decoders::each_token(normalizers::strip(true, true))};
  return pipeline;
}

Pipeline marian_pipeline(TokenizerFiles& files) {
  refuse_library_options(files);
  refuse_options(files.settings(), {"separate_vocabs"});
  const Library of_sources = open_library(files, "source.spm");
  const Library of_targets = open_library(files, "target.spm");
  const std::vector<std::string> pieces = read_vocab_json(files);
  const std::string unknown = files.named_token("unk_token");
  Pipeline pipeline;
  pipeline.model = std::make_unique<RenumberedSentencePiece>(of_sources, pieces, unknown, /*takes_language_tag=*/true);
  pipeline.target_model =
      std::make_unique<RenumberedSentencePiece>(of_targets, pieces, unknown, /*takes_language_tag=*/true);
  // Transformers decodes with the sources' model, which leaves the marks in pieces that only targets have.
  pipeline.decoders = {join_runs(of_sources, files, " "),
                       decoders::each_token(normalizers::replace(std::string(kWordMark), " ")),
                       decoders::each_token(normalizers::strip(true, true))};
  return pipeline;
}

}  // namespace ckpt::tokenizer
