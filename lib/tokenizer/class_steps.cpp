#include "tokenizer/class_steps.h"

#include "tokenizer/alphabets.h"
#include "tokenizer/class_vocabularies.h"

namespace ckpt::tokenizer {
namespace {

constexpr int kT5UnknownId = 2;  ///< Transformers fixes it, whatever the file says.

/// A contraction in either case, a word with the symbol before it, one digit, symbols, or white space. It is spelt as
/// in Qwen's tokenizer.json, so that such a file is seen to need no change.
constexpr const char* kQwen2Word = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
                                   R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

/// The same, but that combining marks count as letters.
constexpr const char* kQwen35Word = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}|)"
                                    R"( ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

SortedJson description(SortedJson model, const StepList& normalizer, const StepList& pre_tokenizer,
                       const StepList& decoder) {
  SortedJson stages;
  stages["model"] = std::move(model);
  stages[kNormalizer.key] = as_one_step(kNormalizer, normalizer);
  stages[kPreTokenizer.key] = as_one_step(kPreTokenizer, pre_tokenizer);
  stages[kDecoder.key] = as_one_step(kDecoder, decoder);
  return stages;
}

SortedJson byte_level(bool add_prefix_space, bool use_regex) {
  return step("ByteLevel", {{"add_prefix_space", add_prefix_space}, {"trim_offsets", true}, {"use_regex", use_regex}});
}

SortedJson metaspace(const char* prepend_scheme, bool split) {
  return step("Metaspace", {{"replacement", kWordMark}, {"prepend_scheme", prepend_scheme}, {"split", split}});
}

SortedJson replace(std::string_view from, std::string_view to) {
  return step("Replace", {{"pattern", {{"String", from}}}, {"content", to}});
}

/// `kind` is "String" or "Regex".
SortedJson split_by(const char* kind, std::string_view pattern, const char* behavior = "Isolated") {
  return step("Split", {{"pattern", {{kind, pattern}}}, {"behavior", behavior}, {"invert", false}});
}

/// A list of one step. Braces would be ambiguous, since a JSON value converts to a list.
StepList only(const SortedJson& single) {
  return StepList(1, single);
}

StepList char_map_steps(const Vocabulary& vocabulary) {
  if (vocabulary.char_map.empty()) return {};
  return only(step("Precompiled", {{"precompiled_charsmap", vocabulary.char_map}}));
}

StepList byte_fallback_decoder() {
  return {replace(kWordMark, " "), step("ByteFallback"), step("Fuse")};
}

StepList single_spaced(StepList normalizer) {
  normalizer.push_back(step("Replace", {{"pattern", {{"Regex", " {2,}"}}}, {"content", " "}}));
  return normalizer;
}

SortedJson qwen_steps(const TokenizerFiles& files, const char* word) {
  const bool add_prefix_space = value_or(files.settings(), "add_prefix_space", false);
  return description(step("BPE"), only(step("NFC")),
                     {split_by("Regex", word), byte_level(add_prefix_space, /*use_regex=*/false)},
                     only(byte_level(true, true)));
}

}  // namespace

SortedJson t5_steps(const TokenizerFiles& /*files*/, const Vocabulary& vocabulary) {
  const SortedJson marks = metaspace("always", /*split=*/true);
  return description(step("Unigram", {{"unk_id", kT5UnknownId}}), char_map_steps(vocabulary),
                     {step("WhitespaceSplit"), marks}, only(marks));
}

SortedJson bert_steps(const TokenizerFiles& files, const Vocabulary& /*vocabulary*/) {
  const SortedJson& settings = files.settings();
  return description(
      step("WordPiece", {{"unk_token", files.named_token("unk_token")},
                         {"continuing_subword_prefix", "##"},
                         {"max_input_chars_per_word", 100}}),
      only(step("BertNormalizer", {{"clean_text", true},
                                   {"handle_chinese_chars", value_or(settings, "tokenize_chinese_chars", true)},
                                   {"strip_accents", field(settings, "strip_accents")},
                                   {"lowercase", value_or(settings, "do_lower_case", true)}})),
      only(step("BertPreTokenizer")), only(step("WordPiece", {{"prefix", "##"}, {"cleanup", true}})));
}

SortedJson gpt2_steps(const TokenizerFiles& files, const Vocabulary& /*vocabulary*/) {
  const bool add_prefix_space = value_or(files.settings(), "add_prefix_space", false);
  return description(step("BPE"), {}, only(byte_level(add_prefix_space, /*use_regex=*/true)),
                     only(byte_level(true, true)));
}

SortedJson qwen2_steps(const TokenizerFiles& files, const Vocabulary& /*vocabulary*/) {
  return qwen_steps(files, kQwen2Word);
}

SortedJson qwen3_5_steps(const TokenizerFiles& files, const Vocabulary& /*vocabulary*/) {
  return qwen_steps(files, kQwen35Word);
}

SortedJson gemma_steps(const TokenizerFiles& files, const Vocabulary& /*vocabulary*/) {
  // The Split step finds no space after the normalizer. It is here so that Gemma's own file is seen to need no change.
  return description(
      step("BPE", {{"byte_fallback", true}, {"unk_token", files.named_token("unk_token")}, {"fuse_unk", true}}),
      only(replace(" ", kWordMark)), only(split_by("String", " ", "MergedWithPrevious")), byte_fallback_decoder());
}

SortedJson llama_steps(const TokenizerFiles& files, const Vocabulary& /*vocabulary*/) {
  const char* scheme = "never";
  StepList decoder = byte_fallback_decoder();
  if (value_or(files.settings(), "add_prefix_space", true)) {
    scheme = value_or(files.settings(), "legacy", false) ? "always" : "first";
    decoder.push_back(step("Strip", {{"content", " "}, {"start", 1}, {"stop", 0}}));
  }
  return description(step("BPE", {{"byte_fallback", true}}), {}, only(metaspace(scheme, /*split=*/false)), decoder);
}

SortedJson mbart_steps(const TokenizerFiles& /*files*/, const Vocabulary& /*vocabulary*/) {
  const SortedJson marks = metaspace("always", /*split=*/true);
  return description(step("Unigram", {{"unk_id", kFairseqUnknownId}}), {}, {step("WhitespaceSplit"), marks},
                     only(marks));
}

SortedJson mbart50_steps(const TokenizerFiles& /*files*/, const Vocabulary& vocabulary) {
  const StepList marks = only(metaspace("always", /*split=*/true));
  return description(step("Unigram", {{"unk_id", kFairseqUnknownId}}), single_spaced(char_map_steps(vocabulary)), marks,
                     marks);
}

SortedJson nllb_steps(const TokenizerFiles& files, const Vocabulary& vocabulary) {
  const StepList marks = only(metaspace("always", /*split=*/true));
  return description(step("BPE", {{"unk_token", files.named_token("unk_token")}, {"fuse_unk", true}}),
                     vocabulary.char_map.empty() ? StepList() : single_spaced(char_map_steps(vocabulary)), marks,
                     marks);
}

SortedJson generic_steps(const TokenizerFiles& /*files*/, const Vocabulary& vocabulary) {
  if (!vocabulary.word_pattern.empty()) {
    return description(
        step("BPE", {{"ignore_merges", true}}), {},
        {split_by("Regex", vocabulary.word_pattern), byte_level(/*add_prefix_space=*/false, /*use_regex=*/false)},
        only(byte_level(true, true)));
  }
  StepList normalizer = char_map_steps(vocabulary);
  normalizer.push_back(replace(" ", kWordMark));
  return description(step("BPE", {{"byte_fallback", true}}), normalizer, {}, byte_fallback_decoder());
}

}  // namespace ckpt::tokenizer
