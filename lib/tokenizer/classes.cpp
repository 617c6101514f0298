#include "tokenizer/classes.h"

#include <sstream>

#include "tokenizer/alphabets.h"
#include "tokenizer/direct_pipelines.h"
#include "tokenizer/sentencepiece_file.h"
#include "tokenizer/vocabulary_files.h"

namespace ckpt::tokenizer {
namespace {

constexpr int kDefaultSentinels = 100;
constexpr int kMostSentinels = 10'000;
constexpr int kT5UnknownId = 2;  ///< Transformers fixes it, whatever the file says.
constexpr const char* kEndOfText = "<|endoftext|>";

/// A contraction in either case, a word with the symbol before it, one digit, symbols, or white space. It is spelt as
/// in Qwen's tokenizer.json, so that such a file is seen to need no change.
constexpr const char* kQwen2Word = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
                                   R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

/// In the order of their ids. The first mBART has the first 25.
constexpr const char* kMBart50Languages =
    "ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV my_MM ne_NP "
    "nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN "
    "mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI";
constexpr int kFairseqUnknownId = 3;

Vocabulary read_expecting(const SortedJson& file, const std::string& expected_type) {
  const std::string type = model_type_of(file);
  if (type != expected_type) {
    throw std::invalid_argument(concat("its model \"", type, "\" is not the ", expected_type, " that its class needs"));
  }
  return read_tokenizer_json(file);
}

Vocabulary t5_vocabulary(TokenizerFiles& files) {
  const int sentinel_count = value_or(files.settings(), "extra_ids", kDefaultSentinels);
  if (sentinel_count > kMostSentinels) {
    files.blame("tokenizer_config.json");
    refuse("option", concat("extra_ids: ", sentinel_count));
  }
  const auto sentinel = [](int index) { return concat("<extra_id_", index, '>'); };
  Vocabulary vocabulary = files.pipeline().is_null()
                              ? read_sentencepiece(files.open("spiece.model"), SentencePieceType::kUnigram)
                              : read_expecting(files.pipeline(), "Unigram");
  for (int index = 0; index < sentinel_count; ++index) {
    vocabulary.symbols.push_back({.content = sentinel(index), .special = true});
    if (!vocabulary.is_sentencepiece) continue;
    vocabulary.pieces.push_back(sentinel(sentinel_count - 1 - index));
    vocabulary.scores.push_back(0);
  }
  return vocabulary;
}

Vocabulary bert_vocabulary(TokenizerFiles& files) {
  return files.pipeline().is_null() ? read_vocab_txt(files) : read_expecting(files.pipeline(), "WordPiece");
}

Vocabulary byte_level_vocabulary(TokenizerFiles& files) {
  if (files.pipeline().is_null()) return read_vocab_json_and_merges(files);
  refuse_options(field(files.pipeline(), "model"), {"byte_fallback"});
  return read_expecting(files.pipeline(), "BPE");
}

Vocabulary llama_vocabulary(TokenizerFiles& files) {
  return files.pipeline().is_null() ? read_sentencepiece(files.open("tokenizer.model"), SentencePieceType::kBpe)
                                    : read_expecting(files.pipeline(), "BPE");
}

Vocabulary required_json(TokenizerFiles& files, const std::string& type) {
  files.blame("tokenizer.json");
  if (files.pipeline().is_null()) throw std::invalid_argument("it is missing, and saving with Transformers writes it");
  return read_expecting(files.pipeline(), type);
}

std::vector<AddedToken> mbart_languages(size_t count) {
  std::vector<AddedToken> tokens;
  std::istringstream codes(kMBart50Languages);
  for (std::string code; tokens.size() < count && codes >> code;) tokens.push_back({.content = code, .special = true});
  return tokens;
}

Vocabulary mbart_vocabulary(TokenizerFiles& files) {
  Vocabulary vocabulary = required_json(files, "Unigram");
  vocabulary.symbols = mbart_languages(25);
  return vocabulary;
}

/// Fairseq has four special tokens in place of SentencePiece's three, and the languages and the mask after the pieces.
Vocabulary mbart50_vocabulary(TokenizerFiles& files) {
  const bool has_json = !files.pipeline().is_null();
  Vocabulary vocabulary = has_json
                              ? read_expecting(files.pipeline(), "Unigram")
                              : read_sentencepiece(files.open("sentencepiece.bpe.model"), SentencePieceType::kUnigram);
  vocabulary.symbols = mbart_languages(52);
  if (has_json) return vocabulary;

  std::vector<std::string>& pieces = vocabulary.pieces;
  if (pieces.size() <= kFairseqUnknownId) throw std::invalid_argument("it has no pieces but special ones");
  pieces.insert(pieces.begin(), "");
  vocabulary.scores.insert(vocabulary.scores.begin(), 0);
  std::ranges::transform(std::array{"cls_token", "pad_token", "eos_token", "unk_token"}, pieces.begin(),
                         [&](const char* key) { return files.named_token(key); });
  for (const AddedToken& code : vocabulary.symbols) pieces.push_back(code.content);
  pieces.push_back(files.named_token("mask_token"));
  vocabulary.scores.resize(pieces.size());
  return vocabulary;
}

Vocabulary nllb_vocabulary(TokenizerFiles& files) {
  files.blame("tokenizer_config.json");
  refuse_options(files.settings(),
                 {"legacy_behaviour"});  // It puts the language where NLLB was not trained to find it.
  return required_json(files, "BPE");
}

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
  const bool add_prefix_space = value_or(files.settings(), "add_prefix_space", false);
  return description(
      step("BPE"), only(step("NFC")),
      {step("Split", {{"pattern", {{"Regex", kQwen2Word}}}, {"behavior", "Isolated"}, {"invert", false}}),
       byte_level(add_prefix_space, /*use_regex=*/false)},
      only(byte_level(true, true)));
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

StepList single_spaced(StepList normalizer) {
  normalizer.push_back(step("Replace", {{"pattern", {{"Regex", " {2,}"}}}, {"content", " "}}));
  return normalizer;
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
  StepList normalizer = char_map_steps(vocabulary);
  normalizer.push_back(replace(" ", kWordMark));
  return description(step("BPE", {{"byte_fallback", true}}), normalizer, {}, byte_fallback_decoder());
}

const std::vector<TokenizerClass>& classes() {
  static const TokenizerClass::ReplacedSteps byte_level_steps{
      .normalizer = {"NFC"}, .pre_tokenizer = {"Split", "Digits", "ByteLevel"}, .decoder = {"ByteLevel"}};
  static const TokenizerClass::ReplacedSteps sentencepiece_steps{.normalizer = {"Precompiled", "Replace", "Strip"},
                                                                 .pre_tokenizer = {"WhitespaceSplit", "Metaspace"},
                                                                 .decoder = {"Metaspace"}};
  static const decltype(TokenizerClass::default_tokens) t5_tokens{
      {"eos_token", "</s>"}, {"unk_token", "<unk>"}, {"pad_token", "<pad>"}};
  static const decltype(TokenizerClass::default_tokens) fairseq_tokens{
      {"bos_token", "<s>"},   {"eos_token", "</s>"},  {"sep_token", "</s>"},   {"cls_token", "<s>"},
      {"unk_token", "<unk>"}, {"pad_token", "<pad>"}, {"mask_token", "<mask>"}};
  static const std::vector<TokenizerClass> table{
      {.name = "BertTokenizer",
       .model_types = {"bert"},
       .default_tokens = {{"unk_token", "[UNK]"},
                          {"sep_token", "[SEP]"},
                          {"pad_token", "[PAD]"},
                          {"cls_token", "[CLS]"},
                          {"mask_token", "[MASK]"}},
       .read_vocabulary = bert_vocabulary,
       .describe_steps = bert_steps,
       .replaced_steps = {.normalizer = {"BertNormalizer"},
                          .pre_tokenizer = {"BertPreTokenizer"},
                          .decoder = {"WordPiece"}},
       .start_token_key = "cls_token",
       .end_token_key = "sep_token",
       .has_own_frame = true},
      {.name = "ByT5Tokenizer",
       .model_types = {},
       .default_tokens = t5_tokens,
       .make_pipeline = byt5_pipeline,
       .has_own_frame = true},
      {.name = "GPT2Tokenizer",
       .model_types = {"gpt2"},
       .default_tokens = {{"bos_token", kEndOfText}, {"eos_token", kEndOfText}, {"unk_token", kEndOfText}},
       .read_vocabulary = byte_level_vocabulary,
       .describe_steps = gpt2_steps,
       .replaced_steps = byte_level_steps},
      {.name = "LlamaTokenizer",
       .model_types = {},
       .default_tokens = {{"bos_token", "<s>"}, {"eos_token", "</s>"}, {"unk_token", "<unk>"}},
       .read_vocabulary = llama_vocabulary,
       .describe_steps = llama_steps,
       .replaced_steps = {.normalizer = {"Prepend", "Replace"},
                          .pre_tokenizer = {"Metaspace"},
                          .decoder = {"Replace", "ByteFallback", "Fuse", "Strip"}}},
      {.name = "M2M100Tokenizer",
       .model_types = {"m2m_100"},
       .default_tokens = {{"bos_token", "<s>"},
                          {"eos_token", "</s>"},
                          {"sep_token", "</s>"},
                          {"unk_token", "<unk>"},
                          {"pad_token", "<pad>"}},
       .make_pipeline = m2m100_pipeline,
       .has_own_frame = true,
       .language_codes = TokenizerClass::LanguageCodes{.wrapper = "__"}},
      {.name = "MarianTokenizer",
       .model_types = {"marian"},
       .default_tokens = t5_tokens,
       .make_pipeline = marian_pipeline,
       .has_own_frame = true},
      {.name = "MBart50Tokenizer",
       .model_types = {},
       .default_tokens = {fairseq_tokens.begin() + 1, fairseq_tokens.end()},
       .read_vocabulary = mbart50_vocabulary,
       .describe_steps = mbart50_steps,
       .replaced_steps = sentencepiece_steps,
       .has_own_frame = true,
       .language_codes = TokenizerClass::LanguageCodes()},
      {.name = "MBartTokenizer",
       .model_types = {"mbart"},
       .default_tokens = fairseq_tokens,
       .read_vocabulary = mbart_vocabulary,
       .describe_steps = mbart_steps,
       .replaced_steps = sentencepiece_steps,
       .has_own_frame = true,
       .language_codes = TokenizerClass::LanguageCodes{.follow_text = true}},
      {.name = "NllbTokenizer",
       .model_types = {},
       .default_tokens = fairseq_tokens,
       .read_vocabulary = nllb_vocabulary,
       .describe_steps = nllb_steps,
       .replaced_steps = sentencepiece_steps,
       .has_own_frame = true,
       .language_codes = TokenizerClass::LanguageCodes()},
      {.name = "Qwen2Tokenizer",
       .model_types = {"qwen2", "qwen3"},
       .default_tokens = {{"eos_token", kEndOfText}, {"unk_token", kEndOfText}, {"pad_token", kEndOfText}},
       .read_vocabulary = byte_level_vocabulary,
       .describe_steps = qwen2_steps,
       .replaced_steps = byte_level_steps,
       .resets_special_tokens = true},
      {.name = "RobertaTokenizer",
       .model_types = {"bart", "roberta"},
       .default_tokens = fairseq_tokens,
       .read_vocabulary = byte_level_vocabulary,
       .describe_steps = gpt2_steps,
       .replaced_steps = byte_level_steps,
       .start_token_key = "cls_token",
       .end_token_key = "sep_token",
       .has_own_frame = true},
      {.name = "T5Tokenizer",
       .model_types = {"t5", "mt5"},
       .default_tokens = t5_tokens,
       .read_vocabulary = t5_vocabulary,
       .describe_steps = t5_steps,
       .replaced_steps = sentencepiece_steps,
       .has_own_frame = true},
      // These defaults are for a folder with no tokenizer.json.
      {.name = kGenericClass,
       .model_types = {"llama"},
       .default_tokens = {{"bos_token", "<s>"}, {"eos_token", "</s>"}, {"unk_token", "<unk>"}},
       .read_vocabulary = llama_vocabulary,
       .describe_steps = generic_steps},
  };
  return table;
}

bool lists(const TokenizerClass::Names& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

/// For a folder that names neither a class nor a model type.
std::string_view apparent_class(TokenizerFiles& files) {
  const SortedJson& pipeline = files.pipeline();
  if (pipeline.is_null()) {
    if (files.has("spiece.model")) return "T5Tokenizer";
    if (files.has("tokenizer.model")) return kGenericClass;
    return files.has("vocab.txt") ? "BertTokenizer" : "GPT2Tokenizer";
  }
  files.blame("tokenizer.json");
  const std::string type = model_type_of(pipeline);
  if (type == "Unigram") return "T5Tokenizer";
  const bool is_plain = type == "BPE" && field(pipeline, "normalizer").is_null() &&
                        value_or<std::string>(field(pipeline, "pre_tokenizer"), "type", "ByteLevel") == "ByteLevel";
  return is_plain ? "GPT2Tokenizer" : kGenericClass;
}

}  // namespace

const TokenizerClass& class_of(TokenizerFiles& files) {
  const auto [class_name, model_type] = files.declared_kind();
  // Transformers distrusts the class that a Qwen2 model names.
  if (!class_name.empty() && model_type != "qwen2") return class_named(class_name);
  if (model_type.empty()) return class_named(apparent_class(files));
  for (const TokenizerClass& entry : classes()) {
    if (lists(entry.model_types, model_type)) return entry;
  }
  refuse("model_type", model_type);
}

const TokenizerClass& class_named(std::string_view name) {
  if (name == "PreTrainedTokenizerFast") name = kGenericClass;
  if (name.ends_with("Fast")) name = name.substr(0, name.rfind("Fast"));
  if (name == "BartTokenizer") name = "RobertaTokenizer";
  if (name == "MT5Tokenizer") name = "T5Tokenizer";
  const auto found = std::ranges::find(classes(), name, &TokenizerClass::name);
  if (found == classes().end()) refuse("tokenizer_class", name);
  return *found;
}

void check_replaced_steps(const TokenizerClass& tokenizer_class, const SortedJson& file) {
  const auto check = [&](const char* stage, const TokenizerClass::Names& replaced) {
    for (const SortedJson* given : steps_of(file, stage)) {
      if (lists(replaced, type_of(*given))) continue;
      throw std::invalid_argument(
          concat("its ", stage, " \"", type_of(*given), "\" is not supported with the class ", tokenizer_class.name));
    }
  };
  check("normalizer", tokenizer_class.replaced_steps.normalizer);
  check("pre_tokenizer", tokenizer_class.replaced_steps.pre_tokenizer);
  check("decoder", tokenizer_class.replaced_steps.decoder);
}

}  // namespace ckpt::tokenizer
