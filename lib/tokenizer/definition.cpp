#include "tokenizer/definition.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json_file.h"
#include "tokenizer/byte_level_bpe.h"
#include "tokenizer/sentencepiece_file.h"

namespace ckpt::tokenizer {
namespace {

namespace fs = std::filesystem;

/// Not ckpt::Json, which keeps keys in order and so would take quadratic time to read a vocabulary.
using SortedJson = nlohmann::json;
using Names = std::initializer_list<std::string_view>;

constexpr int kDefaultSentinels = 100;
constexpr size_t kMostPieces = 1U << 24U;

[[noreturn]] void refuse(std::string_view kind, std::string_view name) {
  throw std::invalid_argument(concat("its ", kind, " \"", name, "\" is not supported"));
}

/// Null if `object` has no such key.
const SortedJson& field(const SortedJson& object, const char* key) {
  static const SortedJson null;
  return object.contains(key) ? object[key] : null;
}

template <typename Value>
Value value_or(const SortedJson& object, const char* key, const Value& fallback) {
  const SortedJson& value = field(object, key);
  return value.is_null() ? fallback : value.get<Value>();
}

void refuse_options(const SortedJson& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    const SortedJson& value = field(object, key);
    if (!value.is_null() && value != false && value != 0 && value != SortedJson("")) refuse("option", key);
  }
}

/// One stage of a `tokenizer.json`, with its sequences flattened. Refuses a step whose type is not `known`.
std::vector<const SortedJson*> steps_of(const SortedJson& file, const char* stage, Names known) {
  std::vector<const SortedJson*> steps;
  const auto collect = [&](const auto& self, const SortedJson& step) -> void {
    const auto type = step.at("type").get<std::string>();
    if (type == "Sequence") {
      for (const char* key : {"normalizers", "pretokenizers", "processors", "decoders"}) {
        for (const SortedJson& inner : field(step, key)) self(self, inner);
      }
    } else if (std::ranges::find(known, type) == known.end()) {
      refuse(stage, type);
    } else {
      steps.push_back(&step);
    }
  };
  if (!field(file, stage).is_null()) collect(collect, file[stage]);
  return steps;
}

std::string from_base64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  uint32_t bit_count = 0;
  for (const char letter : text.substr(0, text.find('='))) {
    const size_t digit = kDigits.find(letter);
    if (digit == std::string_view::npos) throw std::invalid_argument("its precompiled_charsmap is not Base64");
    bits = bits << 6U | static_cast<uint32_t>(digit);
    bit_count += 6;
    if (bit_count < 8) continue;
    bit_count -= 8;
    bytes += static_cast<char>(bits >> bit_count);
  }
  return bytes;
}

/// Files give a token as a string or as an object with its options.
AddedToken added_token(const SortedJson& token) {
  if (token.is_string()) return {.content = token.get<std::string>()};
  return {.content = token.at("content").get<std::string>(),
          .normalized = value_or(token, "normalized", !value_or(token, "special", true)),
          .single_word = value_or(token, "single_word", false),
          .strip_left = value_or(token, "lstrip", false),
          .strip_right = value_or(token, "rstrip", false)};
}

std::vector<std::string> pieces_by_id(const SortedJson& ids) {
  std::vector<std::string> pieces;
  for (const auto& [piece, number] : ids.get_ref<const SortedJson::object_t&>()) {
    const auto id = number.get<size_t>();
    if (id >= kMostPieces) throw std::invalid_argument(concat("the id of \"", piece, "\" is out of range"));
    pieces.resize(std::max(pieces.size(), id + 1));
    pieces[id] = piece;
  }
  return pieces;
}

std::pair<std::string, std::string> split_merge(const std::string& merge) {
  const size_t space = merge.find(' ');
  if (space == std::string::npos) throw std::invalid_argument(concat("the merge \"", merge, "\" is not two pieces"));
  return {merge.substr(0, space), merge.substr(space + 1)};
}

/// For its T5 and GPT-2 classes, Transformers takes only the vocabulary and the character map from a file and builds
/// the other stages itself. So a stage is only checked here to be one that such files are known to carry.
class Reader {
 public:
  explicit Reader(const ModelFolder& folder) : folder_(folder) {}

  std::optional<Definition> read() try {
    const bool has_json = folder_.has("tokenizer.json");
    const bool has_sentencepiece = !has_json && folder_.has("spiece.model");
    if (!has_json && !has_sentencepiece && !(folder_.has("vocab.json") && folder_.has("merges.txt"))) return {};
    read_settings();
    SortedJson file;
    if (has_json) {
      file = open_json("tokenizer.json");
      read_tokenizer_json(file);
    } else if (has_sentencepiece) {
      read_sentencepiece();
    } else {
      read_vocab_and_merges();
    }
    list_added_tokens(file);
    return std::move(definition_);
  } catch (const SortedJson::exception& error) {
    const std::string_view detail = error.what();
    fail(detail.substr(detail.find(' ') + 1));
  } catch (const std::invalid_argument& error) {
    fail(error.what());
  }

 private:
  [[noreturn]] void fail(std::string_view reason) const {
    throw InputError("cannot use ", current_file_, " of ", folder_.name(), ": ", reason,
                     "; set model.tokenizer to an intact T5 or GPT-2 tokenizer");
  }

  std::optional<std::string> open(const char* name) {
    const std::optional<fs::path> path = folder_.find(name);
    if (!path) return std::nullopt;
    current_file_ = name;
    definition_.files.push_back(*path);
    return read_text_file(*path);
  }

  SortedJson open_json(const char* name) {
    const std::optional<std::string> text = open(name);
    return text ? SortedJson::parse(*text) : SortedJson::object();
  }

  /// Gathers tokenizer_config.json, and the two older files that its `added_tokens_decoder` supersedes.
  void read_settings() {
    settings_ = open_json("tokenizer_config.json");
    refuse_options(settings_, {"split_special_tokens"});
    class_name_ = value_or<std::string>(settings_, "tokenizer_class", "");
    if (settings_.contains("additional_special_tokens")) {
      settings_.emplace("extra_special_tokens", SortedJson(settings_["additional_special_tokens"]));
    }
    for (const auto& [id, token] : field(settings_, "added_tokens_decoder").items()) {
      numbered_tokens_[SortedJson::parse(id).get<int64_t>()] = added_token(token);
    }
    if (settings_.contains("added_tokens_decoder")) return;
    settings_.update(open_json("special_tokens_map.json"));
    const SortedJson ids = open_json("added_tokens.json");
    for (const auto& [content, id] : ids.items()) {
      numbered_tokens_[id.get<int64_t>()] = {.content = content, .normalized = !is_special(content)};
    }
  }

  void read_tokenizer_json(const SortedJson& file) {
    // Old files do not name their model.
    const SortedJson& model = file.at("model");
    const char* apparent_type = model.contains("merges")       ? "BPE"
                                : model.at("vocab").is_array() ? "Unigram"
                                                               : "WordPiece";
    const auto type = value_or<std::string>(model, "type", apparent_type);
    refuse_options(model, {"byte_fallback"});
    if (type == "Unigram") {
      read_unigram_json(file);
    } else if (type == "BPE") {
      read_bpe_json(file);
    } else {
      refuse("model", type);
    }
  }

  void read_unigram_json(const SortedJson& file) {
    UnigramVocabulary vocabulary;
    for (const SortedJson* step : steps_of(file, "normalizer", {"Precompiled", "Replace", "Strip"})) {
      if (vocabulary.char_map.empty()) {
        vocabulary.char_map = from_base64(value_or<std::string>(*step, "precompiled_charsmap", ""));
      }
    }
    steps_of(file, "pre_tokenizer", {"WhitespaceSplit", "Metaspace"});
    steps_of(file, "post_processor", {"TemplateProcessing"});
    steps_of(file, "decoder", {"Metaspace"});
    for (const SortedJson& entry : file["model"].at("vocab")) {
      vocabulary.pieces.push_back(entry.at(0).get<std::string>());
      vocabulary.scores.push_back(entry.at(1).get<double>());
    }
    make_t5(std::move(vocabulary), {});
  }

  void read_sentencepiece() {
    SentencePieceFile file = parse_sentencepiece(open("spiece.model").value_or(""));
    for (int index = sentinel_count() - 1; index >= 0; --index) {
      file.vocabulary.pieces.push_back(sentinel(index));
      file.vocabulary.scores.push_back(0);
    }
    make_t5(std::move(file.vocabulary), std::move(file.symbols));
  }

  void read_bpe_json(const SortedJson& file) {
    const SortedJson& model = file["model"];
    steps_of(file, "normalizer", {});
    const auto splitters = steps_of(file, "pre_tokenizer", {"ByteLevel"});
    steps_of(file, "decoder", {"ByteLevel"});
    refuse_options(model, {"dropout", "ignore_merges", "continuing_subword_prefix", "end_of_word_suffix"});
    for (const SortedJson* step : steps_of(file, "post_processor", {"ByteLevel", "TemplateProcessing"})) {
      for (const SortedJson& item : field(*step, "single")) {
        if (!item.contains("SpecialToken")) break;
        definition_.start_token = item["SpecialToken"].at("id").get<std::string>();
      }
    }
    BpeVocabulary vocabulary{.pieces = pieces_by_id(model.at("vocab")), .merges = {}};
    for (const SortedJson& merge : model.at("merges")) {
      vocabulary.merges.push_back(merge.is_string() ? split_merge(merge.get<std::string>())
                                                    : merge.get<std::pair<std::string, std::string>>());
    }
    if (class_name_ != "TokenizersBackend" && class_name_ != "PreTrainedTokenizerFast") {
      make_gpt2(std::move(vocabulary));
      return;
    }
    // These two classes run the file as it stands.
    if (splitters.empty()) refuse("pre_tokenizer", "null");
    if (!value_or(*splitters[0], "use_regex", true)) refuse("option", "use_regex: false");
    refuse_options(model, {"unk_token"});
    definition_.model =
        std::make_unique<ByteLevelBpe>(std::move(vocabulary), value_or(*splitters[0], "add_prefix_space", true));
  }

  void read_vocab_and_merges() {
    BpeVocabulary vocabulary{.pieces = pieces_by_id(open_json("vocab.json")), .merges = {}};
    std::istringstream lines(open("merges.txt").value_or(""));
    for (std::string line; std::getline(lines, line);) {
      if (line.ends_with('\r')) line.pop_back();
      if (!line.starts_with("#version")) vocabulary.merges.push_back(split_merge(line));
    }
    make_gpt2(std::move(vocabulary));
    if (value_or(settings_, "add_bos_token", false)) definition_.start_token = named_token("bos_token");
  }

  void make_t5(UnigramVocabulary vocabulary, std::vector<std::string> symbols) {
    require_class({"T5Tokenizer", "T5TokenizerFast", "MT5Tokenizer", "MT5TokenizerFast"});
    definition_.model =
        std::make_unique<Unigram>(std::move(vocabulary), value_or(settings_, "clean_up_tokenization_spaces", false));
    for (int index = 0; index < sentinel_count(); ++index) symbols.push_back(sentinel(index));
    settings_.emplace("extra_special_tokens", symbols);
    settings_.emplace("eos_token", "</s>");
    settings_.emplace("unk_token", "<unk>");
    settings_.emplace("pad_token", "<pad>");
  }

  void make_gpt2(BpeVocabulary vocabulary) {
    require_class({"GPT2Tokenizer", "GPT2TokenizerFast"});
    definition_.model =
        std::make_unique<ByteLevelBpe>(std::move(vocabulary), value_or(settings_, "add_prefix_space", false));
    for (const char* key : {"bos_token", "eos_token", "unk_token"}) settings_.emplace(key, "<|endoftext|>");
  }

  void require_class(Names names) {
    if (class_name_.empty() || std::ranges::find(names, class_name_) != names.end()) return;
    current_file_ = "tokenizer_config.json";
    refuse("tokenizer_class", class_name_);
  }

  void list_added_tokens(const SortedJson& file) {
    if (!settings_.contains("added_tokens_decoder")) {
      for (const SortedJson& token : field(file, "added_tokens")) {
        numbered_tokens_[token.at("id").get<int64_t>()] = added_token(token);
      }
    }
    current_file_ = "tokenizer_config.json";
    for (const auto& [id, token] : numbered_tokens_) definition_.added_tokens.push_back(token);
    for (const AddedToken& token : special_tokens()) definition_.added_tokens.push_back(token);
    definition_.end_token = named_token("eos_token");
  }

  std::vector<AddedToken> special_tokens() const {
    std::vector<AddedToken> tokens;
    for (const char* key :
         {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}) {
      if (!field(settings_, key).is_null()) tokens.push_back(added_token(settings_[key]));
    }
    for (const auto& [key, token] : settings_.items()) {
      if (key.ends_with("_token") && token.is_string()) tokens.push_back(added_token(token));
    }
    for (const char* key : {"extra_special_tokens", "additional_special_tokens"}) {
      for (const SortedJson& token : field(settings_, key)) tokens.push_back(added_token(token));
    }
    return tokens;
  }

  bool is_special(const std::string& content) const {
    return std::ranges::any_of(special_tokens(), [&](const AddedToken& token) { return token.content == content; });
  }

  std::string named_token(const char* key) const {
    return field(settings_, key).is_null() ? "" : added_token(settings_[key]).content;
  }

  int sentinel_count() const { return value_or(settings_, "extra_ids", kDefaultSentinels); }
  static std::string sentinel(int index) { return concat("<extra_id_", index, '>'); }

  const ModelFolder& folder_;
  std::string current_file_;  ///< The one that an error is about.
  SortedJson settings_;
  std::string class_name_;
  std::map<int64_t, AddedToken> numbered_tokens_;
  Definition definition_;
};

}  // namespace

std::optional<Definition> read_definition(const ModelFolder& folder) {
  return Reader(folder).read();
}

}  // namespace ckpt::tokenizer
