#include "tokenizer/classes.h"

#include "tokenizer/class_steps.h"
#include "tokenizer/class_vocabularies.h"
#include "tokenizer/direct_pipelines.h"
#include "tokenizer/vocabulary_files.h"

namespace ckpt::tokenizer {
namespace {

constexpr const char* kEndOfText = "<|endoftext|>";

const std::vector<TokenizerClass>& classes() {
  static const TokenizerClass::ReplacedSteps byte_level_steps{
      .normalizer = {"NFC"}, .pre_tokenizer = {"Split", "Digits", "ByteLevel"}, .decoder = {"ByteLevel"}};
  static const TokenizerClass::ReplacedSteps sentencepiece_steps{.normalizer = {"Precompiled", "Replace", "Strip"},
                                                                 .pre_tokenizer = {"WhitespaceSplit", "Metaspace"},
                                                                 .decoder = {"Metaspace"}};
  static const decltype(TokenizerClass::default_tokens) t5_tokens{
      {"eos_token", "</s>"}, {"unk_token", "<unk>"}, {"pad_token", "<pad>"}};
  static const decltype(TokenizerClass::default_tokens) qwen_tokens{
      {"eos_token", kEndOfText}, {"unk_token", kEndOfText}, {"pad_token", kEndOfText}};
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
      {.name = "GemmaTokenizer",
       .model_types = {"gemma2", "gemma3", "gemma3_text", "t5gemma"},
       .default_tokens = {{"bos_token", "<bos>"},
                          {"eos_token", "<eos>"},
                          {"unk_token", "<unk>"},
                          {"pad_token", "<pad>"},
                          {"mask_token", "<mask>"}},
       .read_vocabulary = llama_vocabulary,
       .describe_steps = gemma_steps,
       .replaced_steps = {.normalizer = {"Replace"},
                          .pre_tokenizer = {"Split"},
                          .decoder = {"Replace", "ByteFallback", "Fuse"}}},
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
       .default_tokens = qwen_tokens,
       .read_vocabulary = byte_level_vocabulary,
       .describe_steps = qwen2_steps,
       .replaced_steps = byte_level_steps,
       .resets_special_tokens = true},
      {.name = "Qwen3_5Tokenizer",
       .model_types = {"qwen3_5", "qwen3_5_text"},
       .default_tokens = qwen_tokens,
       .read_vocabulary = byte_level_vocabulary,
       .describe_steps = qwen3_5_steps,
       .replaced_steps = byte_level_steps},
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
       .model_types = {"gemma4", "gemma4_text", "llama", "ministral", "ministral3", "mistral", "mistral3", "phi3",
                       "t5gemma2", "umt5"},
       .default_tokens = {{"bos_token", "<s>"}, {"eos_token", "</s>"}, {"unk_token", "<unk>"}},
       .read_vocabulary = generic_vocabulary,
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
    if (files.has("tokenizer.model") || files.has("tekken.json")) return kGenericClass;
    return files.has("vocab.txt") ? "BertTokenizer" : "GPT2Tokenizer";
  }
  files.blame("tokenizer.json");
  const std::string type = model_type_of(pipeline);
  if (type == "Unigram") return "T5Tokenizer";
  const bool is_plain = type == "BPE" && field(pipeline, "normalizer").is_null() &&
                        value_or<std::string>(field(pipeline, "pre_tokenizer"), "type", "ByteLevel") == "ByteLevel";
  return is_plain ? "GPT2Tokenizer" : kGenericClass;
}

const TokenizerClass& class_of(TokenizerFiles& files) {
  // The published models of these types name a class that does not fit, so Transformers goes by the type.
  static const TokenizerClass::Names overruling_types{"ministral", "ministral3", "mistral", "mistral3",
                                                      "phi3",      "qwen2",      "umt5"};
  const auto [class_name, model_type] = files.declared_kind();
  if (!class_name.empty() && !lists(overruling_types, model_type)) return class_named(class_name);
  if (model_type.empty()) return class_named(apparent_class(files));
  for (const TokenizerClass& entry : classes()) {
    if (lists(entry.model_types, model_type)) return entry;
  }
  refuse("model_type", model_type);
}

}  // namespace

const TokenizerClass& settle_class(TokenizerFiles& files) {
  files.read_settings();
  const TokenizerClass& tokenizer_class = class_of(files);
  if (!tokenizer_class.runs_file(files)) {
    for (const auto& [key, token] : tokenizer_class.default_tokens) files.set_default(key, token);
  }
  return tokenizer_class;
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
