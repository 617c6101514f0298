#include "tokenizer/definition.h"

#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "tokenizer/classes.h"
#include "tokenizer/languages.h"
#include "tokenizer/step_table.h"
#include "tokenizer/unicode.h"
#include "tokenizer/vocabulary_files.h"

namespace ckpt::tokenizer {
namespace {

/// The tokens that the files put around a text: those of tokenizer.json, or without it those of the settings.
Frame frame_in(const TokenizerFiles& files) {
  if (!files.pipeline().is_null()) return frame_of(files.pipeline());
  const auto token_if = [&](const char* flag, const char* key) {
    return value_or(files.settings(), flag, false) ? files.named_token(key) : "";
  };
  return {.before = token_if("add_bos_token", "bos_token"), .after = token_if("add_eos_token", "eos_token")};
}

void set_named_tokens(Definition& definition, const TokenizerClass& tokenizer_class, const TokenizerFiles& files) {
  definition.end_token = files.named_token(tokenizer_class.end_token_key);
  Frame frame = tokenizer_class.has_own_frame && !definition.end_token.empty() ? Frame() : frame_in(files);
  if (definition.end_token.empty()) definition.end_token = frame.after;
  if (tokenizer_class.has_own_frame) {
    const char* start_key = tokenizer_class.start_token_key;
    frame = {.before = start_key != nullptr ? files.named_token(start_key) : "", .after = definition.end_token};
  }
  definition.start_token = frame.before;
  definition.appended_token = frame.after;
  definition.pad_token = files.named_token("pad_token");
}

/// For a class whose steps are those of the `tokenizers` package. Returns the type of its model.
std::string set_described_steps(Definition& definition, const TokenizerClass& tokenizer_class, TokenizerFiles& files,
                                bool runs_file) {
  const SortedJson& file = files.pipeline();
  Vocabulary vocabulary;
  SortedJson own_steps;
  if (runs_file) {
    vocabulary = read_tokenizer_json(file);
  } else {
    check_replaced_steps(tokenizer_class, file);
    vocabulary = tokenizer_class.read_vocabulary(files);
    files.set_default_extra_tokens(vocabulary.symbols);
    definition.added_tokens = vocabulary.reserved;
    own_steps = tokenizer_class.describe_steps(files, vocabulary);
    definition.steps_json = own_steps.dump();
  }
  const SortedJson& steps = runs_file ? file : own_steps;
  definition.pipeline = make_text_steps(steps);
  definition.pipeline.model = make_model(steps, std::move(vocabulary));
  return model_type_of(steps);
}

/// With `fix_mistral_regex`, Transformers replaces the first pre-tokenizer of some folders, by the size of the
/// vocabulary and the version that saved them. That does no harm to a file that it has saved with the new step.
void check_mistral_pattern(TokenizerFiles& files, bool runs_file) {
  constexpr const char* kMistralWord =
      R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|)"
      R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|)"
      R"(\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  const Steps steps = steps_of(files.pipeline(), kPreTokenizer.key);
  if (runs_file && !steps.empty() && field(field(*steps.front(), "pattern"), "Regex") == kMistralWord) return;
  files.blame("tokenizer_config.json");
  refuse_options(files.settings(), {"fix_mistral_regex"});
}

Definition define(TokenizerFiles& files, const Languages& languages) {
  const TokenizerClass& tokenizer_class = settle_class(files);
  if (!files.pipeline().is_null()) files.blame("tokenizer.json");
  const bool runs_file = tokenizer_class.runs_file(files);

  Definition definition;
  definition.class_name = tokenizer_class.name;
  std::string model_type;
  if (tokenizer_class.has_json_form()) {
    model_type = set_described_steps(definition, tokenizer_class, files, runs_file);
  } else {
    definition.pipeline = tokenizer_class.make_pipeline(files);
  }

  set_named_tokens(definition, tokenizer_class, files);
  std::ranges::copy(files.added_tokens(runs_file), std::back_inserter(definition.added_tokens));
  if (tokenizer_class.resets_special_tokens) {
    for (const AddedToken& token : files.special_tokens()) {
      definition.added_tokens.push_back({.content = token.content, .special = true});
    }
  }
  // Transformers ignores this setting for BPE, whose spaces are exact.
  definition.tidy_spaces = model_type != "BPE" && value_or(files.settings(), "clean_up_tokenization_spaces", false);
  definition.languages = settle_languages(tokenizer_class, files.settings(), definition.added_tokens, languages);
  check_mistral_pattern(files, runs_file);
  definition.chat = files.chat_settings();
  definition.settings_json = files.flat_settings().dump();
  definition.files_hash = files.hash();
  return definition;
}

Definition define_or_refuse(const ModelFiles& folder, const Languages& languages) {
  TokenizerFiles files(folder);
  const auto refusal = [&](std::string_view reason) {
    return InputError("cannot use ", files.current(), " of ", folder.name(), ": ", reason,
                      "; set model.tokenizer to an intact tokenizer of a supported class");
  };
  try {
    return define(files, languages);
  } catch (const SortedJson::exception& error) {
    const std::string_view detail = error.what();
    throw refusal(detail.substr(detail.find(' ') + 1));
  } catch (const std::invalid_argument& error) {
    throw refusal(error.what());
  }
}

/// A token that is listed again keeps its place and stays special, but takes the later options.
std::vector<AddedToken> without_repeats(const std::vector<AddedToken>& tokens) {
  std::unordered_map<std::string_view, size_t> places;
  std::vector<AddedToken> distinct;
  for (const AddedToken& token : tokens) {
    if (token.content.empty()) continue;
    const auto [entry, is_new] = places.try_emplace(token.content, distinct.size());
    AddedToken& kept = is_new ? distinct.emplace_back() : distinct[entry->second];
    const bool was_special = kept.special;
    kept = token;
    kept.special |= was_special;
  }
  return distinct;
}

}  // namespace

bool has_vocabulary(const ModelFiles& folder) {
  for (const char* name : {"tokenizer.json", "spiece.model", "tokenizer.model", "sentencepiece.bpe.model", "source.spm",
                           "tekken.json", "vocab.txt"}) {
    if (folder.has(name)) return true;
  }
  if (folder.has("vocab.json") && folder.has("merges.txt")) return true;
  // Bytes need no vocabulary file.
  return folder.has("tokenizer_config.json") &&
         folder.read("tokenizer_config.json").find("\"ByT5Tokenizer\"") != std::string::npos;
}

std::optional<Definition> read_definition(const ModelFiles& folder, const std::vector<std::string>& new_tokens,
                                          const Languages& languages) {
  if (!has_vocabulary(folder)) return std::nullopt;
  Definition definition = define_or_refuse(folder, languages);
  for (const std::string& content : new_tokens) {
    if (!unicode::is_valid(content) || definition.pipeline.normalize(content).empty()) {
      throw InputError("model.add_tokens: \"", unicode::replace_invalid(content),
                       "\" is empty once normalised, or is not UTF-8; correct or remove it");
    }
    definition.added_tokens.push_back({.content = content, .normalized = true});
  }
  return definition;
}

std::vector<std::string> number_added_tokens(Definition& definition) {
  definition.added_tokens = without_repeats(definition.added_tokens);
  std::unordered_set<std::string_view> added;
  for (const AddedToken& token : definition.added_tokens) added.insert(token.content);

  const std::vector<std::string>& pieces = definition.pipeline.model->pieces();
  std::unordered_map<std::string_view, int32_t> id_of_piece;
  for (int32_t id = 0; id < std::ssize(pieces); ++id) {
    if (added.contains(pieces[id])) id_of_piece[pieces[id]] = id;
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

std::string spelling_of(const AddedToken& token, const Definition& definition) {
  return token.normalized ? definition.pipeline.normalize(token.content) : token.content;
}

}  // namespace ckpt::tokenizer
