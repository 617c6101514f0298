// Tiny vocabularies whose ids can be worked out by eye. tests/parity compares the real ones with Transformers.
#include "tokenizer/tokenizer.h"

#include <utf8proc.h>

#include <map>
#include <nlohmann/json.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <thread>

#include "base/error.h"
#include "support/catch.h"
#include "tokenizer/char_map.h"
#include "tokenizer/saved_files.h"
#include "tokenizer/unicode.h"

namespace ckpt::testing {
namespace {

using Ids = std::vector<int32_t>;
using Files = std::map<std::string, std::string>;

std::unique_ptr<Tokenizer> load(const Files& files, const std::vector<std::string>& added_tokens = {}) {
  return Tokenizer::load(FilesInMemory("the model", files), added_tokens);
}

Files saved(const Files& files, const std::vector<std::string>& added_tokens = {},
            const ChatSettings* trained = nullptr) {
  return saved_tokenizer_files(FilesInMemory("the model", files), added_tokens, trained);
}

nlohmann::json saved_settings(const Files& files) {
  return nlohmann::json::parse(files.at("tokenizer_config.json"));
}

std::string refusal(const Files& files) {
  try {
    load(files);
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

/// Ids 0 to 8, then <extra_id_99> to <extra_id_0> as 9 to 108.
const std::vector<std::pair<std::string, float>> kUnigramPieces = {
    {"<pad>", 0}, {"</s>", 0}, {"<unk>", 0}, {"▁", -1}, {"a", -2}, {"b", -2}, {"aa", -3}, {"▁b", -4}, {".", -2}};

std::string spiece_model(int32_t model_type = 1) {
  std::string bytes;
  protozero::pbf_writer model(bytes);
  for (const auto& [text, score] : kUnigramPieces) {
    protozero::pbf_writer piece(model, 1);
    piece.add_string(1, text);
    piece.add_float(2, score);
  }
  protozero::pbf_writer(model, 2).add_enum(3, model_type);
  return bytes;
}

std::string unigram_json() {
  std::string vocab;
  for (const auto& [text, score] : kUnigramPieces) vocab += concat("[\"", text, "\",", score, "],");
  for (int index = 99; index >= 0; --index) vocab += concat("[\"<extra_id_", index, ">\",0]", index > 0 ? "," : "");
  return concat(R"({"pre_tokenizer": {"type": "Metaspace"}, "model": {"vocab": [)", vocab, "]}}");
}

/// "Ġ" spells a space, and "Ã©" the two bytes of "é". <|endoftext|> follows as 9.
constexpr const char* kBpeVocab = R"({"a":0, "b":1, "Ġ":2, "aa":3, "ab":4, "Ġab":5, "Ã":6, "©":7, "aaaa":8})";
constexpr const char* kBpeMerges = R"(["a b", "a a", "Ġ ab", "aa aa"])";

std::string bpe_json(const std::string& more_keys = "", const std::string& merges = kBpeMerges) {
  return concat('{', more_keys, R"("model": {"vocab": )", kBpeVocab, R"(, "merges": )", merges, "}}");
}

std::string split_json(const std::string& options) {
  return bpe_json(
      concat(R"("decoder": {"type": "ByteLevel"}, "pre_tokenizer": {"type": "Sequence", "pretokenizers": [)",
             R"({"type": "Split", )", options,
             R"(}, {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}]},)"));
}

constexpr const char* kBertVocab = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nab\n##b\n##c\n,\n中\n";

/// <unk>, <s> and </s>, the bytes as 3 to 258, then "▁", "a", "b", "ab" and "▁a" as 259 to 263.
std::string llama_model() {
  std::vector<std::string> pieces{"<unk>", "<s>", "</s>"};
  for (const char high : std::string_view("0123456789ABCDEF")) {
    for (const char low : std::string_view("0123456789ABCDEF")) pieces.push_back(concat("<0x", high, low, '>'));
  }
  pieces.insert(pieces.end(), {"▁", "a", "b", "ab", "▁a"});
  std::string bytes;
  protozero::pbf_writer model(bytes);
  for (const std::string& piece : pieces) protozero::pbf_writer(model, 1).add_string(1, piece);
  protozero::pbf_writer(model, 2).add_enum(3, 2);
  return bytes;
}

/// One more piece, to append to the bytes of a model. Types: 1 is normal, 2 unknown and 6 a byte.
std::string piece_field(const std::string& text, int32_t type = 1) {
  std::string bytes;
  protozero::pbf_writer model(bytes);
  protozero::pbf_writer piece(model, 1);
  piece.add_string(1, text);
  piece.add_enum(3, type);
  piece.commit();
  return bytes;
}

/// A tokenizer.json that is run as it stands.
Files generic_files(const std::string& pipeline) {
  return {{"tokenizer.json", pipeline}, {"tokenizer_config.json", R"({"tokenizer_class": "TokenizersBackend"})"}};
}

Files llama_files(const std::string& settings = "") {
  return {{"tokenizer.model", llama_model()},
          {"tokenizer_config.json", concat('{', settings, R"("tokenizer_class": "LlamaTokenizer"})")}};
}

std::vector<Files> one_of_each_family() {
  return {{{"spiece.model", spiece_model()}},
          {{"tokenizer.json", unigram_json()}},
          {{"tokenizer.json", split_json(R"("pattern": {"Regex": "a+"})")}},
          {{"vocab.txt", kBertVocab}},
          llama_files()};
}

std::string random_text(std::mt19937& random, const std::vector<std::string>& fragments) {
  std::string text;
  for (size_t count = random() % 20; count > 0; --count) text += fragments[random() % fragments.size()];
  return text;
}

/// Any one character but a surrogate, short ones as often as long ones.
std::string random_character(std::mt19937& random) {
  const auto code = static_cast<int32_t>(random() % (0x110000U >> (random() % 14)));
  return unicode::to_utf8(code >= 0xD800 && code < 0xE000 ? code - 0xD800 : code);
}

/// A character map with one rule, from "x" to "ab".
std::string one_rule_table() {
  std::vector<uint32_t> words(257);
  words[0] = 1024;                              // The trie's size in bytes; its root's children start at 0.
  words[1 + 'x'] = 'x' | 1U << 8U | 1U << 10U;  // A key ends here, and its value is in the next unit.
  words[1 + 'y'] = 1U << 31U;                   // Offset 0.
  return std::string(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)) + "ab" + '\0';
}

}  // namespace

TEST_CASE("a folder without tokenizer files has no tokenizer") {
  CHECK(load({{"config.json", "{}"}, {"tokenizer_config.json", "{}"}}) == nullptr);
}

TEST_CASE("T5's tokenizer is the same from either file") {
  const auto t5 = load(GENERATE(Files{{"spiece.model", spiece_model()}}, Files{{"tokenizer.json", unigram_json()}}));
  CHECK_FALSE(t5->start_id());
  CHECK(t5->end_id() == 1);
  CHECK(t5->encode(" \t\n").empty());
  CHECK(t5->encode("b") == Ids{3, 5});       // The best score, not the longest piece.
  CHECK(t5->encode("aaa") == Ids{3, 4, 6});  // A tie.
  CHECK(t5->encode(" a\u3000\n b ") == Ids{3, 4, 3, 5});
  CHECK(t5->encode("a▁▁b") == Ids{3, 4, 3, 3, 5});
  CHECK(t5->encode("a中文b") == Ids{3, 4, 2, 5});
  CHECK(t5->encode("a<extra_id_0>b </s> <extra_id_99>") == Ids{3, 4, 108, 3, 5, 1, 9});
  CHECK(t5->decode(Ids{3, 4, 7, 3, 8, 108, 1, 500, -100}) == "a b .<extra_id_0></s>");
}

TEST_CASE("T5's settings are honoured") {
  const auto t5 = load({{"spiece.model", spiece_model()},
                        {"tokenizer_config.json", R"({"extra_ids": 2, "clean_up_tokenization_spaces": true})"}});
  CHECK(t5->encode("<extra_id_0><extra_id_1><extra_id_2>") == Ids{10, 9, 3, 2, 4, 2});
  CHECK(t5->decode(Ids{4, 3, 8}) == "a.");
}

TEST_CASE("a character map works on short clusters whole and on long ones by character") {
  const tokenizer::CharMap map(one_rule_table());
  CHECK(map.apply("xyx") == "abyab");
  CHECK(map.apply("x\u0301") == "ab");
  CHECK(map.apply("x\u0301\u0302\u0303") == "ab\u0301\u0302\u0303");
  CHECK_THROWS_AS(tokenizer::CharMap(one_rule_table().substr(0, 100)), std::invalid_argument);
}

TEST_CASE("GPT-2's tokenizer is the same in every layout") {
  const auto gpt2 =
      load(GENERATE(Files{{"tokenizer.json", bpe_json()}},
                    Files{{"tokenizer.json", bpe_json("", R"([["a","b"], ["a","a"], ["Ġ","ab"], ["aa","aa"]])")}},
                    Files{{"vocab.json", kBpeVocab}, {"merges.txt", "#version: 0.2\na b\na a\nĠ ab\naa aa\n"}}));
  CHECK_FALSE(gpt2->start_id());
  CHECK(gpt2->end_id() == 9);
  CHECK(gpt2->encode("").empty());
  CHECK(gpt2->encode("aab") == Ids{0, 4});  // By rank,
  CHECK(gpt2->encode("aaa") == Ids{3, 0});  // then from the left.
  CHECK(gpt2->encode("ab   ab ") == Ids{4, 2, 2, 5, 2});
  CHECK(gpt2->encode("é <|endoftext|> ab") == Ids{6, 7, 2, 9, 5});
  CHECK(gpt2->encode(std::string(400'000, 'a')) == Ids(100'000, 8));
  CHECK(gpt2->decode(Ids{6, 7, 5, 9, 6}) == "é ab<|endoftext|>\uFFFD");
  CHECK_THROWS_AS(gpt2->encode("a\xFF"), InputError);
}

TEST_CASE("GPT-2 can add a start token and a prefix space") {
  const auto gpt2 = load({{"tokenizer.json", bpe_json(R"("post_processor": {"type": "TemplateProcessing",
                             "single": [{"SpecialToken": {"id": "<|endoftext|>"}}, {"Sequence": {"id": "A"}}]},)")},
                          {"tokenizer_config.json", R"({"add_prefix_space": true})"}});
  CHECK(gpt2->start_id() == 9);
  CHECK(gpt2->encode("ab<|endoftext|> ab") == Ids{5, 9, 5});
}

TEST_CASE("added tokens follow their options") {
  const auto gpt2 = load({{"tokenizer.json", bpe_json(R"("added_tokens": [
      {"id": 9, "content": "<l>", "lstrip": true}, {"id": 10, "content": "<r>", "rstrip": true},
      {"id": 11, "content": "bb", "single_word": true}, {"id": 12, "content": "<r>>"}],)")},
                          {"special_tokens_map.json", R"({"eos_token": {"content": "<end>"}})"}});
  CHECK(gpt2->encode("a  <l> ") == Ids{0, 9, 2});
  CHECK(gpt2->encode(" <r>  a<r> <l>") == Ids{2, 10, 0, 10, 9});
  CHECK(gpt2->encode("bb bba") == Ids{11, 2, 1, 1, 0});
  CHECK(gpt2->encode("<r>>") == Ids{12});
  CHECK(gpt2->end_id() == 14);
}

TEST_CASE("added tokens may lie in the white space that others swallow") {
  const auto gpt2 = load({{"tokenizer.json", bpe_json(R"("added_tokens": [
      {"id": 9, "content": "\n", "rstrip": true}, {"id": 10, "content": "\t"}],)")}});
  CHECK(gpt2->encode("\n \n a\n\t \n b\n\t a") == Ids{9, 9, 0, 9, 10, 2, 9, 1, 9, 10, 2, 0});
}

TEST_CASE("BERT cuts words into their longest pieces") {
  const auto bert = load({{"vocab.txt", kBertVocab}});
  CHECK(bert->start_id() == 2);
  CHECK(bert->end_id() == 3);
  CHECK(bert->pad_id() == 0);
  CHECK(bert->size() == 11);
  CHECK(bert->encode("ÁBbc,a中a abx") == Ids{6, 7, 8, 9, 5, 10, 5, 1});
  CHECK(bert->decode(Ids{2, 6, 8, 9, 5, 3}) == "[CLS] abc, a [SEP]");
  CHECK(bert->decode_without_special(Ids{2, 6, 8, 1, 3}) == "abc");
}

TEST_CASE("Llama merges by id and falls back to bytes") {
  const auto llama = load(llama_files(R"("add_bos_token": true,)"));
  CHECK(llama->start_id() == 1);
  CHECK(llama->end_id() == 2);
  CHECK_FALSE(llama->pad_id());
  CHECK(llama->encode("ab aé") == Ids{259, 262, 263, 3 + 0xC3, 3 + 0xA9});
  CHECK(llama->encode("a</s>a") == Ids{263, 2, 260});
  CHECK(load(llama_files(R"("legacy": true,)"))->encode("a</s>a") == Ids{263, 2, 263});
  CHECK(llama->decode_without_special(Ids{1, 263, 3 + 0xC3, 263, 2}) == "a\uFFFD a");
}

TEST_CASE("a SentencePiece model gives each of several threads the ids that it gives one") {
  std::mt19937 random(GENERATE(5U));
  std::string text;
  for (int round = 0; round < 2000; ++round) text += random_text(random, {"a", "b", " ", random_character(random)});
  const auto shared = load(llama_files());
  std::vector<Ids> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Ids& ids : results) threads.emplace_back([&] { ids = shared->encode(text); });
  }
  CHECK((results == std::vector(results.size(), load(llama_files())->encode(text))));
}

TEST_CASE("a SentencePiece model merges across spaces if a piece spans one") {
  Files files = llama_files();
  files["tokenizer.model"] += piece_field("b▁a");
  CHECK(load(files)->encode("b a") == Ids{259, 264});
}

TEST_CASE("a SentencePiece model that the library refuses is refused with its reason") {
  const auto [more, reason] = GENERATE(table<std::string, std::string>({
      {piece_field("a"), "a is already defined"},
      {piece_field(std::string(1, '\0')), "SentencePiece finds it damaged"},
      {piece_field(""), "must not be empty"},
      {piece_field("<u>", 2) + piece_field("<v>", 2), "unk is already defined"},
      {piece_field("<0x00>", 6), "byte pieces"},
  }));
  CHECK_THAT(refusal({{"spiece.model", spiece_model() + more}}),
             ContainsSubstring("cannot use spiece.model") && ContainsSubstring(reason));
}

TEST_CASE("a Split step keeps what lies between its matches") {
  CHECK(load({{"tokenizer.json", split_json(R"("pattern": {"Regex": "b*"})")}})->encode("aabaa") == Ids{3, 1, 3});
  CHECK(load({{"tokenizer.json", split_json(R"("pattern": {"String": "a."})")}})->encode("ab") == Ids{4});
}

TEST_CASE("a Split step can drop either part, or leave a match at the end of its word") {
  const auto ids = [](const std::string& options) {
    return load({{"tokenizer.json", split_json(options + R"(, "pattern": {"String": "b"})")}})->encode("babbaa");
  };
  CHECK(ids(R"("behavior": "Removed")") == Ids{0, 3});
  CHECK(ids(R"("behavior": "Removed", "invert": true)") == Ids{1, 1, 1});
  CHECK(ids(R"("behavior": "MergedWithPrevious")") == Ids{1, 4, 1, 3});
}

TEST_CASE("a word that a pattern cannot find the end of is refused with a remedy") {
  const auto split = load({{"tokenizer.json", split_json(R"("pattern": {"Regex": "(?:a|aa)+\\d"})")}});
  CHECK_THROWS_WITH(split->encode(std::string(100, 'a') + "b1"), ContainsSubstring("shorten that run"));
}

TEST_CASE("new tokens follow the last id, and survive an export") {
  Files files{{"vocab.txt", kBertVocab}};
  const auto bert = load(files, {"New", "ab", "New", "<x>"});
  CHECK(bert->size() == 13);
  CHECK(bert->encode("aNEWabb<x>") == Ids{5, 11, 6, 1, 12});
  files = saved(files, {"New", "ab", "New", "<x>"});
  CHECK(load(files)->encode("aNEWabb<x>") == Ids{5, 11, 6, 1, 12});
  CHECK_THROWS_WITH(load(files, {""}), ContainsSubstring("model.add_tokens"));
}

TEST_CASE("an export keeps its vocabulary files, and a file that needs no change keeps its bytes") {
  const Files base = GENERATE(from_range(one_of_each_family()));
  Files first = saved(base);
  for (const auto& [name, content] : base) {
    if (!name.starts_with("tokenizer") || name == "tokenizer.model") CHECK(first.at(name) == content);
  }
  first["tokenizer.json"] += ' ';
  first["tokenizer_config.json"] += ' ';
  first.insert({{"merges.txt", "unread"}, {"special_tokens_map.json", "{ }"}, {"chat_template.jinja", "a\r\n"}});
  CHECK(saved(first) == first);
}

TEST_CASE("an export of an export has the tokens of both, in every list") {
  const Files base = GENERATE(from_range(one_of_each_family()));
  const auto expected = load(base, {"<x>", "<y>"});
  const Files second = saved(saved(base, {"<x>"}), {"<y>"});
  CHECK(load(second)->encode("a <y><x> b") == expected->encode("a <y><x> b"));
  const int64_t last = expected->size() - 1;
  CHECK(nlohmann::json::parse(second.at("added_tokens.json"))["<y>"] == last);
  CHECK(nlohmann::json::parse(second.at("tokenizer.json"))["added_tokens"].back()["id"] == last);
  CHECK(saved_settings(second)["added_tokens_decoder"][std::to_string(last - 1)]["content"] == "<x>");
}

TEST_CASE("an export has one template") {
  Files base = llama_files(R"("chat_template": [{"name": "default", "template": "old"},
                                                {"name": "rag", "template": "old rag"}],)");
  CHECK(saved_settings(saved(base))["chat_template"] == saved_settings(base)["chat_template"]);
  CHECK_FALSE(saved(base).contains("chat_template.jinja"));

  base.insert({{"chat_template.jinja", "old file"}, {kToolUseTemplateFile, "old tools"}});
  const Files untrained = saved(base);
  CHECK(untrained.at("chat_template.jinja") == "old file");
  CHECK(untrained.at(kToolUseTemplateFile) == "old tools");
  CHECK(saved_settings(untrained)["chat_template"] == nlohmann::json::parse(R"([
      {"name": "default", "template": "old file"}, {"name": "tool_use", "template": "old tools"}])"));

  const ChatSettings chat{.chat_template = "new", .tool_use_template = "", .named_tokens = {}};
  const Files trained = saved(base, {}, &chat);
  CHECK(trained.at("chat_template.jinja") == "new");
  CHECK(saved_settings(trained)["chat_template"] == "new");
  CHECK_FALSE(trained.contains(kToolUseTemplateFile));
}

TEST_CASE("an export's settings are spelt for Transformers 4 too, and name no folder") {
  const nlohmann::json settings = saved_settings(
      saved({{"tokenizer.json", split_json(R"("pattern": {"Regex": "a+"})")},
             {"tokenizer_config.json", R"({"tokenizer_class": "TokenizersBackend", "extra_special_tokens": ["<x>"],
          "clean_up_tokenization_spaces": true, "add_bos_token": true, "name_or_path": "/home/ann"})"}}));
  CHECK(settings["tokenizer_class"] == "PreTrainedTokenizerFast");
  CHECK(settings["additional_special_tokens"] == nlohmann::json::array({"<x>"}));
  CHECK(settings["clean_up_tokenization_spaces"] == false);
  CHECK(settings["add_bos_token"] == false);
  CHECK_FALSE(settings.contains("extra_special_tokens"));
  CHECK_FALSE(settings.contains("name_or_path"));
}

TEST_CASE("random texts come back from the tokenizers that lose nothing") {
  const auto llama = load(llama_files(R"("add_prefix_space": false,)"));
  const auto gpt2 = load({{"tokenizer.json", bpe_json()}});
  std::mt19937 random(GENERATE(1U));
  for (int round = 0; round < 2000; ++round) {
    const std::string known = random_text(random, {"a", "b", " ", "é", "<|endoftext|>"});
    REQUIRE(gpt2->decode(gpt2->encode(known)) == known);
    const std::string any = random_text(random, {"a", "b", " ", "</s>", random_character(random)});
    if (any.find("▁") == std::string::npos) REQUIRE(llama->decode(llama->encode(any)) == any);
  }
}

TEST_CASE("random texts give ids in range, and random ids give valid text") {
  const auto tokenizer = load(GENERATE(from_range(one_of_each_family())), {"<new>"});
  const int32_t added = tokenizer->encode("<new>").at(0);
  std::mt19937 random(GENERATE(2U));
  for (int round = 0; round < 1000; ++round) {
    const std::string text =
        random_text(random, {"a", "b", " ", "\n", random_character(random), random_character(random)});
    const Ids ids = tokenizer->encode(text + "<new>" + text);
    REQUIRE(std::ranges::all_of(ids, [&](int32_t id) { return id >= 0 && id < tokenizer->size(); }));
    REQUIRE(std::ranges::count(ids, added) == 1);
    Ids row(random() % 10);
    for (int32_t& id : row) id = static_cast<int32_t>(random() % (tokenizer->size() + 4)) - 2;
    REQUIRE(unicode::is_valid(tokenizer->decode(row)));
    REQUIRE(unicode::is_valid(tokenizer->decode_without_special(row)));
  }
}

TEST_CASE("a file with random damage is refused with a remedy, or works") {
  const Files whole = GENERATE(from_range(one_of_each_family()));
  std::mt19937 random(GENERATE(3U));
  for (int round = 0; round < 200; ++round) {
    Files damaged = whole;
    std::string& content = damaged.begin()->second;
    content.replace(random() % content.size(), random() % 3, random() % 2, static_cast<char>(random()));
    try {
      const auto tokenizer = load(damaged);
      REQUIRE(unicode::is_valid(tokenizer->decode(tokenizer->encode("ab aé, 中 </s>"))));
    } catch (const InputError& error) {
      REQUIRE_THAT(error.what(), ContainsSubstring("set model.tokenizer"));
    }
  }
}

TEST_CASE("the hash covers the files that were read, and no other") {
  const auto hash = [](const char* settings, const char* other) {
    return load({{"tokenizer.json", unigram_json()}, {"tokenizer_config.json", settings}, {"README.md", other}})
        ->files_hash();
  };
  CHECK(hash("{}", "a") == hash("{}", "b"));
  CHECK(hash("{}", "a") != hash("{ }", "a"));
}

TEST_CASE("what is not supported is refused by name") {
  const auto [files, message] = GENERATE(table<Files, std::string>({
      {Files{{"tokenizer.json", bpe_json(R"("normalizer": {"type": "NFKC"},)")}}, "normalizer \"NFKC\""},
      {Files{{"tokenizer.json",
              bpe_json(R"("pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Punctuation"}]},)")}},
       "pre_tokenizer \"Punctuation\""},
      {Files{{"tokenizer.json", bpe_json(R"("decoder": {"type": "CTC"},)")}}, "decoder \"CTC\""},
      {Files{{"tokenizer.json", split_json(R"("behavior": "Contiguous", "pattern": {"Regex": "a"})")}}, "Contiguous"},
      {Files{{"tokenizer.json", split_json(R"("invert": true, "pattern": {"Regex": "a"})")}}, "invert"},
      {Files{{"tokenizer.json", split_json(R"("pattern": {"Regex": "[a"})")}}, "pattern \"[a\""},
      {Files{{"tokenizer.json", R"({"model": {"type": "WordLevel", "vocab": {}}})"}}, "model \"WordLevel\""},
      {Files{{"tokenizer.json", bpe_json()}, {"config.json", R"({"model_type": "pegasus"})"}},
       "model_type \"pegasus\""},
      {Files{{"tokenizer.model", spiece_model()}}, "not BPE"},
      {Files{{"tokenizer.model", spiece_model(2)}}, "lacks the piece <0x00>"},
      {Files{{"tokenizer.json", R"({"model": {"byte_fallback": true, "merges": []}})"}}, "\"byte_fallback\""},
      {Files{{"tokenizer.json", bpe_json()}, {"tokenizer_config.json", R"({"tokenizer_class": "PegasusTokenizer"})"}},
       "tokenizer_class \"PegasusTokenizer\""},
      {Files{{"spiece.model", spiece_model(2)}}, "not Unigram"},
      {Files{{"tokenizer.json", bpe_json(R"("decoder": {"type": "Fuse"},)")}}, "with the class GPT2Tokenizer"},
      {generic_files(bpe_json(R"("decoder": {"type": "CTC"},)")), "decoder \"CTC\""},
      {Files{{"tokenizer.json", split_json(R"("pattern": {"Regex": "a"})")},
             {"tokenizer_config.json", R"({"fix_mistral_regex": true})"}},
       "option \"fix_mistral_regex\""},
      {Files{{"tekken.json", R"({"config": {}, "vocab": []})"}}, "lists no special_tokens"},
      {Files{{"tekken.json", R"({"config": {}, "special_tokens": [{"rank": 1}]})"}}, "have a gap"},
      {generic_files(bpe_json()), "would drop the characters"},
      {generic_files(unigram_json()), "unk_id"},
      {generic_files(bpe_json(R"("normalizer": {"type": "Precompiled", "precompiled_charsmap": "a?b="},)")), "Base64"},
      {generic_files(bpe_json(R"("normalizer": {"type": "Replace", "pattern": {"Regex": "^"}, "content": "a"},)")),
       "Replace pattern"},
      {generic_files(bpe_json(R"("normalizer": {"type": "Strip", "strip_left": true, "strip_right": true},
                                 "pre_tokenizer": {"type": "Metaspace", "prepend_scheme": "first"},)")),
       "prepend_scheme first"},
  }));
  CHECK_THAT(refusal(files), ContainsSubstring(message) && ContainsSubstring("set model.tokenizer"));
}

TEST_CASE("a value of the wrong type is refused with its place") {
  CHECK_THAT(refusal({{"spiece.model", spiece_model()}, {"tokenizer_config.json", R"({"extra_ids": "2"})"}}),
             ContainsSubstring("its \"extra_ids\" must be a JSON number, not string"));
  CHECK_THAT(refusal({{"vocab.json", R"({"a": null})"}, {"merges.txt", ""}}),
             ContainsSubstring("vocab.json") && ContainsSubstring("the id of \"a\" must be a JSON number, not null"));
}

TEST_CASE("a damaged file is named") {
  const auto [name, content] = GENERATE(table<std::string, std::string>({
      {"spiece.model", ""},
      {"spiece.model", spiece_model().substr(0, 20)},
      {"spiece.model", "version https://git-lfs.github.com/spec/v1\n"},
      {"tokenizer.json", bpe_json().substr(0, 20)},
      {"tokenizer.model", llama_model().substr(0, 20)},
      {"vocab.txt", "a\nb\n"},
      {"vocab.txt", "[UNK]\n\xFF\n"},
      {"tokenizer.json", "[]"},
      {"tokenizer.json", R"({"model": {"vocab": []}})"},
      {"tokenizer.json", R"({"model": {"vocab": {"a": -1}, "merges": []}})"},
      {"tokenizer.json", bpe_json("", R"(["b a"])")},
  }));
  CHECK_THAT(refusal({{name, content}}), ContainsSubstring("cannot use " + name));
}

TEST_CASE("normal forms are those of utf8proc") {
  const auto theirs = [](const std::string& text, utf8proc_option_t form) {
    uint8_t* bytes = nullptr;
    const auto size = utf8proc_map(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &bytes,
                                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | form));
    const std::unique_ptr<uint8_t, decltype(&std::free)> owner(bytes, &std::free);
    return std::string(bytes, bytes + size);
  };
  std::vector<std::string> texts(1);
  for (int32_t code = 0; code < 0x30000; ++code) {
    if (code < 0xD800 || code >= 0xE000) texts[0] += unicode::to_utf8(code);
  }
  std::mt19937 random(GENERATE(4U));
  for (int count = 0; count < 5000; ++count) {
    texts.push_back(random_text(random, {"a", "ệ", "\u0301", "\u0308", "\u0316", "\u0323", "\u0344", "\u0F73", "\u1100",
                                         "\u1161", "\u11A8", "\U0001D165", random_character(random)}));
  }
  for (const std::string& text : texts) {
    REQUIRE(unicode::to_nfd(text) == theirs(text, UTF8PROC_DECOMPOSE));
    REQUIRE(unicode::to_nfc(text) == theirs(text, UTF8PROC_COMPOSE));
  }
}

TEST_CASE("a long run of marks is put in order") {
  const auto times = [](std::string_view part) {
    std::string text;
    for (int count = 0; count < 200000; ++count) text += part;
    return text;
  };
  const std::string text = 'a' + times("\u0301\u0316\u0308");
  const std::string ordered = times("\u0316") + times("\u0301\u0308");
  CHECK((unicode::to_nfd(text) == 'a' + ordered));
  CHECK(load({{"vocab.txt", kBertVocab}})->encode(text + 'b') == Ids{6});
}

TEST_CASE("broken UTF-8 is replaced as Python does it") {
  CHECK(unicode::replace_invalid("\xF0\x9F\x98!") == "\uFFFD!");
  CHECK(unicode::replace_invalid("\xE0\x80") == "\uFFFD\uFFFD");
  CHECK(unicode::replace_invalid("\xED\xA0\x80") == "\uFFFD\uFFFD\uFFFD");
  CHECK(unicode::replace_invalid("\xE4\xB8\xE4\xB8\xAD") == "\uFFFD中");
}

}  // namespace ckpt::testing
