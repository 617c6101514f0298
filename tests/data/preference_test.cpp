#include <fstream>
#include <set>

#include "data/data_folder.h"
#include "data/packing.h"
#include "data/prompt.h"
#include "support/catch.h"

namespace ckpt::testing {
namespace {

using Sizes = std::vector<int64_t>;

const std::string kQuestion = R"({"role": "user", "content": "q"})";
const std::string kGood = R"({"role": "assistant", "content": "r"})";
const std::string kBad = R"({"role": "assistant", "content": "x"})";
const std::string kTexts = R"("chosen": "r", "rejected": "x")";
const std::string kTurns = R"("chosen": [)" + kGood + R"(], "rejected": [)" + kBad + ']';
const std::string kConversations =
    R"("chosen": [)" + kQuestion + ',' + kGood + R"(], "rejected": [)" + kQuestion + ',' + kBad + ']';
const std::string kWritten = "u:q\1 a:[r\1 ] | u:q\1 a:[x\1 ]";

std::string preference(const std::string& prompt, const std::string& chosen, const std::string& rejected) {
  return R"({"prompt": ")" + prompt + R"(", "chosen": ")" + chosen + R"(", "rejected": ")" + rejected + "\"}\n";
}

std::string both(const Dataset& dataset, int64_t row = 0) {
  return marked(dataset[row]) + " | " + marked(dataset.rejected(row));
}

struct PreferenceFolder : ChatModelFolder {
  PreferenceFolder() { settings.reads_preferences = true; }

  /// Both sequences of a row that must give no warning.
  std::string read(const std::string& fields) const {
    const Dataset dataset = load('{' + fields + '}');
    CHECK(warnings(dataset).empty());
    return both(dataset);
  }

  std::string only_warning(const std::string& rows) const {
    const std::vector<std::string> all = load(rows).warnings();
    return all.size() == 1 ? all.front() : concat(all.size(), " warnings");
  }
};

TEST_CASE_METHOD(PreferenceFolder, "every published form of one preference gives the same two sequences") {
  const std::string whole_chosen = '[' + kQuestion + ',' + kGood + ']';
  const std::vector<std::string> rows{
      R"("prompt": [)" + kQuestion + "], " + kTurns,
      R"("prompt": "q", )" + kTurns,
      R"("messages": [)" + kQuestion + "], " + kTexts,
      R"("prompt": "q", "messages": )" + whole_chosen + ", " + kTexts,
      kConversations,
      R"("source": "a tag", )" + kConversations,
      R"("prompt": [)" + kQuestion + "], " + kConversations,
      R"("prompt": "q ", "messages": )" + whole_chosen + R"(, "score_chosen": 8, )" + kConversations,
      R"("instruction": "q", "input": "", "chosen_response": "r", )" + kTexts,
      R"("conversations": [{"from": "human", "value": "q"}], "chosen": {"from": "gpt", "value": "r"},
         "rejected": {"from": "gpt", "value": "x"})"};
  for (const std::string& row : rows) {
    CAPTURE(row);
    const Dataset dataset = load_as("rows.json", '{' + row + '}');
    CHECK(dataset.size() == 1);
    CHECK(both(dataset) == kWritten);
    CHECK(warnings(dataset).empty());
  }
}

TEST_CASE_METHOD(PreferenceFolder, "a table's cells hold texts or turns") {
  CHECK(both(load_as("a.csv", "Rejected;Chosen;Prompt\nx;r;q=\n")) == "q=[r\1] | q=[x\1]");
  CHECK(both(load_as("a.tsv", "Instruction\tchosen\trejected\nq\t" + kGood + "\t[" + kBad + "]\n")) == kWritten);
  CHECK_THAT(refusal("prompt\tchosen\trejected\nq\t[{'role': 'assistant', 'content': 'r'}]\tx\n", "a.tsv"),
             ContainsSubstring("a.tsv:2: ") && ContainsSubstring("as Python prints it"));
  CHECK_THAT(refusal("prompt,good,bad\nq,r,x\n", "a.csv"),
             ContainsSubstring(R"(call the answers' columns "chosen" and "rejected")"));
}

TEST_CASE_METHOD(PreferenceFolder, "the prompt's own answers are never scored") {
  const std::string written = "s:S\1 u:q\1 a:r\1 u:q\1 a:[r\1 ] | s:S\1 u:q\1 a:r\1 u:q\1 a:[x\1 ]";
  const std::string before = kQuestion + ',' + kGood + ',' + kQuestion;
  CHECK(read(R"("system": "S", "instruction": "q", "history": [["q", "r"]], )" + kTexts) == written);
  settings.system_prompt = "S";
  CHECK(read(R"("prompt": [)" + before + "], " + kTurns) == written);
  CHECK(read(R"("chosen": [)" + before + ',' + kGood + R"(], "rejected": [)" + before + ',' + kBad + ']') == written);
}

TEST_CASE_METHOD(PreferenceFolder, "nor are turns that a template writes differently once an answer follows") {
  tokenizer.chat.chat_template =
      "{% for turn in messages %}{{ turn.role[0] }}:{% if loop.last and turn.role == 'user' %}!{% endif %}"
      "{{ turn.content }}{{ eos_token }} {% endfor %}{% if add_generation_prompt %}a:{% endif %}";
  CHECK(read(R"("prompt": "q", )" + kTurns) == kWritten);
}

TEST_CASE_METHOD(PreferenceFolder, "tools reach the template, and an answer may call one") {
  const std::string row = R"("prompt": "q", "tools": [{"name": "f"}], "rejected": "x", )"
                          R"("chosen": {"role": "assistant", "tool_calls": [{"name": "f", "arguments": {}}]})";
  CHECK(read(row) == "[{\"name\": \"f\"}]|u:q\1 a:[f{}\1 ] | [{\"name\": \"f\"}]|u:q\1 a:[x\1 ]");
  tokenizer.chat.chat_template = "{% for turn in messages %}{{ turn.role[0] }}:{{ turn.content }};{% endfor %}";
  CHECK_THAT(refusal('{' + row + '}'), ContainsSubstring("nothing to learn") && ContainsSubstring("tool calls"));
}

TEST_CASE_METHOD(PreferenceFolder, "whole texts are split where they first differ") {
  CHECK(read(R"("chosen": "It is blue", "rejected": "It is red")") == "It is[ blue\1] | It is[ red\1]");
  CHECK(read(R"("chosen": "It is blue", "rejected": "It is black")") == "It is bl[ue\1] | It is bl[ack\1]");
  CHECK(read(R"("chosen": "caf\u00e9", "rejected": "caf\u00e8")") == "caf[é\1] | caf[è\1]");
  CHECK(read(R"("chosen": "abc", "rejected": "abcd")") == "ab[c\1] | ab[cd\1]");
}

TEST_CASE_METHOD(PreferenceFolder, "the keys that shape a source shape a preference's prompt") {
  CHECK(read(R"("source": "q=", )" + kTexts) == "q=[r\1] | q=[x\1]");
  CHECK(read(R"("source": "a tag", "prompt": "q=", )" + kTexts) == "q=[r\1] | q=[x\1]");
  settings.source_prefix = "p ";
  settings.source_field = "question";
  CHECK(read(R"("question": "q=", "prompt": "other", )" + kTexts) == "p q=[r\1] | p q=[x\1]");
  settings.pairs_as_chat = true;
  CHECK(read(R"("question": "q", "system": "S", )" + kTexts) == "s:S\1 u:p q\1 a:[r\1 ] | s:S\1 u:p q\1 a:[x\1 ]");
  settings.source_field = "source";
  settings.source_template = "{{ a }}+{{ b }}";
  CHECK(read(R"("a": 1, "b": 2, )" + kTexts) == "u:p 1+2\1 a:[r\1 ] | u:p 1+2\1 a:[x\1 ]");
}

TEST_CASE_METHOD(PreferenceFolder, "a prompt to generate from needs no answers") {
  CHECK(PromptEncoder(settings, model, tokenizer, PromptForm::kUserTurn).encode("q").ids == ids_of("u:q\1 a:"));
}

TEST_CASE_METHOD(PreferenceFolder, "a row that is no preference is refused with its place and the remedy") {
  const std::string other = R"({"role": "user", "content": "other"})";
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("prompt": "q", "chosen": "r", "rejected": null)", R"(no value for "rejected")"},
      {R"("prompt": "q", "completion": "r")", R"(or set train.objective to "sft")"},
      {R"("input_ids": [3, 4])", R"(no value for "chosen")"},
      {R"("prompt": "q", "chosen": [], "rejected": "x")", "is an empty list"},
      {R"("question": "q", )" + kTexts, "name its field in data.source_field"},
      {kTurns, "the row has no prompt"},
      {R"("chosen": [)" + kQuestion + ',' + kGood + R"(], "rejected": [)" + other + ',' + kBad + ']',
       "no prompt in common"},
      {R"("prompt": [{"role": "system", "content": "S"}], "chosen": [)" + kQuestion + ',' + kGood +
           R"(], "rejected": [)" + other + ',' + kBad + ']',
       "where its answer should start"},
      {R"("prompt": "q", "rejected": "x", "chosen": {"role": "assistant", "content": "r", "weight": 0})",
       "an answer is scored whole"},
      {R"("prompt": "q", "weight": 2, )" + kTexts, "weighs the row"},
      {R"("prompt": "q", "images": ["a.png"], )" + kTexts, "holds media"}};
  for (const auto& [fields, message] : cases) {
    CHECK_THAT(refusal(preference("q=", "r", "x") + '{' + fields + '}'),
               ContainsSubstring("rows.jsonl:2: ") && ContainsSubstring(message));
  }
}

TEST_CASE_METHOD(PreferenceFolder, "keys that cannot apply to preferences are refused") {
  const DataSettings usual = settings;
  const auto refusal_with = [&](std::string DataSettings::* key, const char* value, const std::string& fields) {
    settings = usual;
    settings.*key = value;
    return refusal('{' + fields + '}');
  };
  CHECK_THAT(refusal_with(&DataSettings::target_field, "chosen", kConversations),
             ContainsSubstring("data.target_field is set"));
  CHECK_THAT(refusal_with(&DataSettings::target_template, "{{ chosen }}", kConversations),
             ContainsSubstring("data.target_template is set"));
  CHECK_THAT(refusal_with(&DataSettings::text_field, "body", kConversations),
             ContainsSubstring("data.text_field is set"));
  CHECK_THAT(refusal_with(&DataSettings::source_template, "{{ a }}", kConversations),
             ContainsSubstring("data.source_template is set"));
  const std::string whole_texts = R"("chosen": "q r", "rejected": "q x")";
  CHECK_THAT(refusal_with(&DataSettings::source_field, "question", whole_texts),
             ContainsSubstring(R"(no value for "question")"));
  settings = usual;
  settings.pairs_as_chat = true;
  CHECK_THAT(refusal('{' + whole_texts + '}'), ContainsSubstring("which data.pairs_as_chat needs"));
}

TEST_CASE_METHOD(PreferenceFolder, "what is probably a mistake gets one warning that counts whole preferences") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("prompt": "q=", "chosen": "r", "rejected": "r")", "have the same chosen and rejected answer"},
      {R"("prompt": "q=", "chosen": "r", "rejected": "")", R"(have an empty "rejected" answer)"},
      {R"("prompt": "q=", "chosen": "q=r", "rejected": "q=x")", "start both answers with the text of their prompt"},
      {R"("question": "q", "chosen": "a r", "rejected": "a x")", R"(have "question", which looks like the prompt)"},
      {R"("prompt": "other", )" + kConversations, R"(have "prompt", which is not used)"},
      {R"("prompt": "other", "messages": [)" + kQuestion + "], " + kTurns, R"(have "prompt", which is not used)"},
      {R"("prompt": [)" + kQuestion + ',' + kBad + "], " + kTurns, "have a prompt that ends in an assistant's turn"},
      {R"("prompt": "q", "rejected": "x", "chosen": [)" + kGood + ',' + kQuestion + ',' + kGood + ']',
       "have a turn within an answer that is not the assistant's"}};
  for (const auto& [fields, message] : cases) {
    const std::string row = '{' + fields + "}\n";
    CHECK_THAT(only_warning(row + preference("q=", "r", "x") + row),
               ContainsSubstring("2 of 3 rows " + message) && ContainsSubstring("rows.jsonl:1, 3)"));
  }
}

TEST_CASE_METHOD(PreferenceFolder, "both sequences of a long preference keep the same prompt tokens") {
  settings.max_length = 8;
  CHECK(both(load(preference("abcdef=", "r", "xy"))) == "cdef=[r\1] | cdef=[xy\1]");
  CHECK(both(load(preference("abcdef=", "rstuvw", "x"))) == "def=[rstu] | def=[x\1]");
  CHECK_THAT(only_warning(preference("abcdef=", "rstuvw", "xyzxyz")),
             ContainsSubstring("1 of 1 rows truncated") && ContainsSubstring("the longest has 14"));
  CHECK_THAT(load(preference("q=", "abcdefg1", "abcdefg2")).warnings().at(1),
             ContainsSubstring("1 of 1 rows have the same chosen and rejected answer"));
  settings.max_length = 14;
  settings.pairs_as_chat = true;
  CHECK(both(load(preference("1234567", "r", "xy"))) == "u:1267\1 a:[r\1 ] | u:1267\1 a:[xy\1 ]");
}

TEST_CASE_METHOD(PreferenceFolder, "a preference with one long answer is dropped or refused whole") {
  tokenizer.chat.chat_template.clear();
  settings.max_length = 8;
  const std::string rows = preference("a=", "r", "far too long") + preference("b=", "r", "x");
  settings.long_rows = LongRows::kDrop;
  const Dataset kept = load(rows);
  CHECK(kept.size() == 1);
  CHECK(both(kept) == "b=[r\1] | b=[x\1]");
  CHECK_THAT(kept.origin(0), ContainsSubstring("rows.jsonl:2"));
  CHECK(report_on_data(&kept, nullptr, settings, model, &tokenizer).lines ==
        std::vector<std::string>{"data.train: 1 row: preferences",
                                 "  tokens of a prompt with one answer: median 4, longest 4; the loss is on 4 of 8",
                                 "  dropped as too long: 1 of 2 rows"});
  settings.long_rows = LongRows::kError;
  CHECK_THAT(refusal(rows), ContainsSubstring("rows.jsonl:1: the row has 15 tokens"));
}

TEST_CASE_METHOD(PreferenceFolder, "a batch has each row's chosen and then its rejected sequence") {
  const Dataset dataset = load(preference("a=", "r", "xy") + preference("=", "stuv", "z"));
  CHECK(dataset.sequences_per_row() == 2);
  const PackedBatch batch = pack(dataset, Sizes{1, 0}, model);
  CHECK(batch.decoder.ids == ids_of("=stuv\1=z\1a=r\1a=xy\1"));
  CHECK(batch.decoder.offsets == Ids{0, 6, 9, 13, 18});
  CHECK(batch.label_ids == ids_of("stuv\1z\1r\1xy\1"));
  CHECK(batch.label_positions == Ids{0, 1, 2, 3, 4, 6, 7, 10, 11, 14, 15, 16});
  CHECK(batch.label_offsets == Ids{0, 5, 7, 9, 12});
  CHECK(dataset.greatest_sizes(1).decoder == Sizes{6, 5});
  CHECK(dataset.greatest_sizes(3).labels == Sizes{5, 3, 2, 2});
  CHECK(dataset.longest_row_tokens() == 9);
}

TEST_CASE_METHOD(PreferenceFolder, "an encoder-decoder gets the prompt as the source of both targets") {
  model.encoder_decoder = true;
  settings.max_source_length = 3;
  settings.max_target_length = 3;
  const PackedBatch batch = pack(load(preference("abcd", "r", "xyz")), Sizes{0}, model);
  CHECK(batch.encoder.ids == ids_of("ab\1ab\1"));
  CHECK(batch.decoder.ids == Ids{0, 'r', 0, 'x', 'y'});
  CHECK(batch.label_ids == ids_of("r\1xy\1"));
  CHECK(batch.label_offsets == Ids{0, 2, 5});
  CHECK_THAT(refusal('{' + kConversations + '}'), ContainsSubstring("takes no conversations"));
  CHECK_THAT(refusal(R"({"chosen": "q r", "rejected": "q x"})"), ContainsSubstring("no prompt of its own"));
}

TEST_CASE_METHOD(PreferenceFolder, "row limits, mixtures and held-out rows count whole preferences") {
  std::string rows;
  for (int row = 0; row < 40; ++row) rows += preference(concat(row / 2, '='), concat('r', row), concat('x', row));
  const std::filesystem::path file = folder.write("many.jsonl", rows);
  settings.max_rows = 3;
  const Dataset mixture =
      load_sources({{file, SourceWeight{2, 2}}, {folder.write("one.jsonl", preference("b=", "r", "x"))}});
  CHECK(mixture.size() == 4);
  CHECK(mixture.mixture().back().first_row == 3);
  CHECK(both(mixture, 2) == "1=[r2\1] | 1=[x2\1]");
  CHECK(both(mixture, 3) == "b=[r\1] | b=[x\1]");
  CHECK(mixture.greatest_sizes(5).decoder.size() == 10);

  settings.max_rows.reset();
  settings.eval_fraction = 0.5;
  const Dataset train = load_files({file});
  split = Split::kEval;
  const Dataset eval = load_files({file});
  CHECK(train.size() + eval.size() == 40);
  const std::vector<Reference> references = eval.references();
  REQUIRE(std::ssize(references) == eval.size());
  std::set<Ids> held_out;
  for (int64_t row = 0; row < eval.size(); ++row) {
    const auto [prompt, answer] = split_example(eval[row], model);
    CHECK(tokenizer.decode(answer) == references[row].text.value_or("") + '\1');
    CHECK(answer.front() == 'r');
    CHECK(!references[row].is_alternative);
    held_out.insert(prompt);
  }
  for (int64_t row = 0; row < train.size(); ++row) CHECK(!held_out.contains(split_example(train[row], model).prompt));
}

TEST_CASE_METHOD(PreferenceFolder, "the cache and the fingerprint cover both answers and the objective") {
  const std::string row = R"({"messages": [)" + kQuestion + ',' + kGood + "], " + kTexts + '}';
  CHECK(both(load(row)) == kWritten);
  settings.reads_preferences = false;
  CHECK(load(row).sequences_per_row() == 1);
  CHECK(marked(load(row)) == "u:q\1 a:[r\1] ");
  const std::string of_two_pairs = load(R"({"source": "q=", "target": "r"})"
                                        "\n"
                                        R"({"source": "q=", "target": "x"})")
                                       .fingerprint();
  settings.reads_preferences = true;
  const std::string fingerprint = load(preference("q=", "r", "x")).fingerprint();
  CHECK(fingerprint != of_two_pairs);
  CHECK(fingerprint != load(preference("q=", "r", "y")).fingerprint());
  CHECK(fingerprint != load(preference("q=", "x", "r")).fingerprint());
}

TEST_CASE_METHOD(PreferenceFolder, "damage to a rejected answer in the cache is repaired") {
  const std::string rows = preference("a=", "r", "x") + preference("b=", "s", "y");
  load(rows);
  const std::filesystem::path tokens = only_entry() / "tokens";
  std::fstream(tokens, std::ios::in | std::ios::out | std::ios::binary).seekp(-1, std::ios::end).put('!');
  CHECK(both(load(rows), 1) == "b=[s\1] | b=[y\1]");
}

}  // namespace
}  // namespace ckpt::testing
