#include "tokenizer/step_table.h"

#include "base/replace.h"
#include "tokenizer/alphabets.h"
#include "tokenizer/base64.h"
#include "tokenizer/bpe.h"
#include "tokenizer/sentencepiece_bpe.h"
#include "tokenizer/unicode.h"
#include "tokenizer/unigram.h"
#include "tokenizer/vocabulary_files.h"
#include "tokenizer/word_piece.h"

namespace ckpt::tokenizer {
namespace {

bool is_one_character(std::string_view text) {
  return !text.empty() && unicode::first_character(text).size == text.size();
}

std::string character_option(const SortedJson& step, const char* key, std::string_view fallback) {
  std::string character = value_or(step, key, std::string(fallback));
  if (!is_one_character(character)) refuse("option", concat(key, ": ", character));
  return character;
}

PrependScheme prepend_scheme_of(const SortedJson& metaspace) {
  const char* older_spelling = value_or(metaspace, "add_prefix_space", true) ? "always" : "never";
  const auto scheme = value_or<std::string>(metaspace, "prepend_scheme", older_spelling);
  if (scheme == "always") return PrependScheme::kAlways;
  if (scheme == "first") return PrependScheme::kFirst;
  if (scheme != "never") refuse("prepend_scheme", scheme);
  return PrependScheme::kNever;
}

WordPattern pattern_of(const SortedJson& step) {
  const SortedJson& pattern = step.at("pattern");
  if (pattern.contains("Regex")) return WordPattern(pattern["Regex"].get<std::string>());
  return WordPattern(R"(\Q)" + replace_all(pattern.at("String").get<std::string>(), R"(\E)", R"(\E\\E\Q)"));
}

Normalizer make_replace(const SortedJson& step) {
  const auto content = step.at("content").get<std::string>();
  const auto literal = value_or<std::string>(step.at("pattern"), "String", "");
  if (!literal.empty()) return normalizers::replace(literal, content);
  WordPattern pattern = pattern_of(step);
  if (pattern.may_match_nothing()) refuse("Replace pattern", step["pattern"].dump());
  return normalizers::replace(std::move(pattern), content);
}

Normalizer make_normalizer(const SortedJson& step) {
  const std::string type = type_of(step);
  if (type == "BertNormalizer") {
    require_option(step, "clean_text", true);
    const bool lower_case = value_or(step, "lowercase", true);
    return normalizers::bert({.lower_case = lower_case,
                              .strip_accents = value_or(step, "strip_accents", lower_case),
                              .split_chinese = value_or(step, "handle_chinese_chars", true)});
  }
  if (type == "NFC") return unicode::to_nfc;
  if (type == "Precompiled") {
    const auto table = from_base64(value_or<std::string>(step, "precompiled_charsmap", ""));
    if (!table) throw std::invalid_argument("its precompiled_charsmap is not Base64");
    return normalizers::precompiled(*table);
  }
  if (type == "Prepend") return normalizers::prepend(value_or(step, "prepend", std::string(kWordMark)));
  if (type == "Replace") return make_replace(step);
  if (type == "Strip") return normalizers::strip(step.at("strip_left"), step.at("strip_right"));
  refuse("normalizer", type);
}

PreTokenizer make_split(const SortedJson& step) {
  const auto behavior = value_or<std::string>(step, "behavior", "Isolated");
  if (behavior == "Removed") {
    return pre_tokenizers::split_and_drop(pattern_of(step), /*keep_matches=*/value_or(step, "invert", false));
  }
  refuse_options(step, {"invert"});
  if (behavior == "MergedWithPrevious") return pre_tokenizers::split_after(pattern_of(step));
  require_option(step, "behavior", "Isolated");
  return pre_tokenizers::split(pattern_of(step));
}

PreTokenizer make_pre_tokenizer(const SortedJson& step) {
  const std::string type = type_of(step);
  if (type == "BertPreTokenizer") return pre_tokenizers::bert();
  if (type == "ByteLevel") {
    return pre_tokenizers::byte_level(value_or(step, "add_prefix_space", true), value_or(step, "use_regex", true));
  }
  if (type == "Digits") {
    return pre_tokenizers::split(WordPattern(value_or(step, "individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)"));
  }
  if (type == "Metaspace") {
    return pre_tokenizers::metaspace(character_option(step, "replacement", kWordMark), prepend_scheme_of(step),
                                     value_or(step, "split", true));
  }
  if (type == "Split") return make_split(step);
  if (type == "WhitespaceSplit") return pre_tokenizers::whitespace_split();
  refuse("pre_tokenizer", type);
}

Decoder make_decoder(const SortedJson& step) {
  const std::string type = type_of(step);
  if (type == "ByteFallback") return decoders::byte_fallback();
  if (type == "ByteLevel") return decoders::byte_level();
  if (type == "Fuse") return decoders::fuse();
  if (type == "Metaspace") {
    return decoders::metaspace(character_option(step, "replacement", kWordMark),
                               /*drop_in_first=*/prepend_scheme_of(step) != PrependScheme::kNever);
  }
  if (type == "Replace") return decoders::each_token(make_replace(step));
  if (type == "Strip") {
    return decoders::strip(character_option(step, "content", " "), value_or<size_t>(step, "start", 1),
                           value_or<size_t>(step, "stop", 0));
  }
  if (type == "WordPiece") {
    return decoders::word_piece(value_or<std::string>(step, "prefix", "##"), value_or(step, "cleanup", true));
  }
  refuse("decoder", type);
}

void post_process(const SortedJson& step, Frame& frame) {
  const std::string type = type_of(step);
  if (type == "ByteLevel") return;  // It changes only offsets.
  if (type != "TemplateProcessing") refuse("post_processor", type);
  std::string* side = &frame.before;
  for (const SortedJson& item : field(step, "single")) {
    if (!item.contains("SpecialToken")) {
      side = &frame.after;
    } else if (side->empty()) {
      *side = item["SpecialToken"].at("id").get<std::string>();
    } else {
      refuse("post_processor", "TemplateProcessing with several tokens on one side");
    }
  }
}

/// Whether the first character that a normalizer gives always comes from the first that it was given.
bool keeps_start(const SortedJson* normalizer) {
  if (type_of(*normalizer) != "Replace") return type_of(*normalizer) == "Prepend";
  return is_one_character(value_or<std::string>(normalizer->at("pattern"), "String", "")) &&
         !normalizer->at("content").get<std::string>().empty();
}

/// Transformers finds the first word by its offset in the raw text. Steps here carry no offsets, so the scheme "first"
/// is right only if no earlier step can drop or cut the start.
void check_first_word_is_known(const Steps& normalizer, const Steps& pre_tokenizer) {
  for (const SortedJson* step : pre_tokenizer) {
    if (type_of(*step) != "Metaspace" || prepend_scheme_of(*step) != PrependScheme::kFirst) continue;
    if (step != pre_tokenizer.front() || !std::ranges::all_of(normalizer, keeps_start)) {
      refuse("pre_tokenizer", "Metaspace with prepend_scheme first, after a step that may move the start of a text");
    }
  }
}

std::unique_ptr<SubwordModel> make_bpe(const SortedJson& description, Vocabulary vocabulary) {
  if (vocabulary.is_sentencepiece) return make_sentencepiece_bpe(std::move(vocabulary.pieces));
  const SortedJson& model = description["model"];
  const BpeOptions options{.byte_fallback = value_or(model, "byte_fallback", false),
                           .unknown_token = value_or<std::string>(model, "unk_token", ""),
                           .fuse_unknown = value_or(model, "fuse_unk", false),
                           .ignore_merges = value_or(model, "ignore_merges", false)};
  if (!options.byte_fallback && options.unknown_token.empty() &&
      !has_step(steps_of(description, "pre_tokenizer"), "ByteLevel")) {
    throw std::invalid_argument(
        "its BPE would drop the characters that it lacks: it has no ByteLevel pre_tokenizer, byte_fallback or "
        "unk_token");
  }
  return std::make_unique<Bpe>(std::move(vocabulary.pieces), vocabulary.merges, options);
}

}  // namespace

Pipeline make_text_steps(const SortedJson& description) {
  const Steps normalizer = steps_of(description, "normalizer");
  const Steps pre_tokenizer = steps_of(description, "pre_tokenizer");
  Pipeline pipeline;
  for (const SortedJson* step : normalizer) pipeline.normalizers.push_back(make_normalizer(*step));
  for (const SortedJson* step : pre_tokenizer) pipeline.pre_tokenizers.push_back(make_pre_tokenizer(*step));
  for (const SortedJson* step : steps_of(description, "decoder")) pipeline.decoders.push_back(make_decoder(*step));
  if (field(description, "decoder").is_null()) pipeline.decoders.push_back(decoders::spaces_between());
  check_first_word_is_known(normalizer, pre_tokenizer);
  return pipeline;
}

std::unique_ptr<SubwordModel> make_model(const SortedJson& description, Vocabulary vocabulary) {
  const std::string type = model_type_of(description);
  if (type == "BPE") return make_bpe(description, std::move(vocabulary));
  const SortedJson& model = description["model"];
  if (type == "Unigram") {
    if (field(model, "unk_id").is_null()) refuse("option", "unk_id: null");
    return std::make_unique<Unigram>(std::move(vocabulary.pieces), std::move(vocabulary.scores),
                                     model["unk_id"].get<int64_t>(), value_or(model, "byte_fallback", false));
  }
  require_option(model, "continuing_subword_prefix", "##");
  require_option(model, "max_input_chars_per_word", 100);
  return std::make_unique<WordPiece>(std::move(vocabulary.pieces), model.at("unk_token").get<std::string>());
}

Frame frame_of(const SortedJson& description) {
  Frame frame;
  for (const SortedJson* step : steps_of(description, "post_processor")) post_process(*step, frame);
  return frame;
}

}  // namespace ckpt::tokenizer
