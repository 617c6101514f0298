#include "tokenizer/class_vocabularies.h"

#include <sstream>

#include "tokenizer/sentencepiece_file.h"
#include "tokenizer/tekken_file.h"
#include "tokenizer/vocabulary_files.h"

namespace ckpt::tokenizer {
namespace {

constexpr int kDefaultSentinels = 100;
constexpr int kMostSentinels = 10'000;

/// In the order of their ids. The first mBART has the first 25.
constexpr const char* kMBart50Languages =
    "ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV my_MM ne_NP "
    "nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN "
    "mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI";

Vocabulary read_expecting(const SortedJson& file, const std::string& expected_type) {
  const std::string type = model_type_of(file);
  if (type != expected_type) {
    throw std::invalid_argument(concat("its model \"", type, "\" is not the ", expected_type, " that its class needs"));
  }
  if (type == "Unigram") refuse_options(file["model"], {"byte_fallback"});  // No class's own Unigram has it.
  return read_tokenizer_json(file);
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

}  // namespace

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

Vocabulary generic_vocabulary(TokenizerFiles& files) {
  if (files.has("tokenizer.model") || !files.has("tekken.json")) return llama_vocabulary(files);
  // These models were trained with a start token, and are published without settings that could say so.
  files.set_default("add_bos_token", true);
  return read_tekken(SortedJson::parse(files.open("tekken.json")));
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

}  // namespace ckpt::tokenizer
