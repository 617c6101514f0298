#include "data/data_folder.h"
#include "support/catch.h"

namespace ckpt::testing {
namespace {

const std::string kExchange =
    R"("messages": [{"role": "user", "content": "q"}, {"role": "assistant", "content": "r"}])";
const std::string kWritten = "u:q\1 a:[r\1] ";

TEST_CASE_METHOD(ChatModelFolder, "every published form of one exchange gives the same row") {
  const std::vector<std::string> rows{
      '{' + kExchange + '}',
      '{' + kExchange + R"(, "system": "", "tools": "[]", "images": [], "label": true, "weight": 1.0, "id": 7})",
      R"({"conversations": [{"from": "human", "value": "q"}, {"from": "gpt", "value": "r", "weight": null}]})",
      R"({"messages": "[{\"role\": \"user\", \"content\": \"q\"}, {\"role\": \"assistant\", \"content\": \"r\"}]"})",
      R"({"instruction": "q", "input": "", "output": "r", "history": []})",
      R"({"prompt": [{"role": "user", "content": "q"}], "completion": [{"role": "assistant", "content": "r"}]})",
      R"({"prompt": "q", "completion": [{"role": "assistant", "content": "r"}]})",
      concat(R"({"messages": [{"role": "user", "content": [{"type": "text", "text": "q"}]},)",
             R"( {"role": "assistant", "content": [{"type": "text", "value": "r"}], "tool_calls": []}]})"),
      '{' + kExchange + R"(, "chosen": {"content": "r"}, "rejected": {"content": "x"}})",
  };
  for (const std::string& row : rows) {
    CAPTURE(row);
    CHECK(marked(load(row)) == kWritten);
    CHECK(warnings(load(row)).empty());
  }
  CHECK(marked(load_as("a.csv", "Instruction,Input,Output,System\nq,,r,\n")) == kWritten);
  settings.pairs_as_chat = true;
  CHECK(marked(load(R"({"source": "q", "target": "r"})")) == kWritten);
  CHECK(marked(load(R"({"prompt": "q", "completion": "r"})")) == kWritten);
}

TEST_CASE_METHOD(ChatModelFolder, "a turn is not learnt if its weight is 0, or if it is part of TRL's prompt") {
  for (const std::string weight : {R"("weight": 0)", R"("loss_weight": 0.0)", R"("train": false)"}) {
    const std::string row =
        R"({"messages": [{"role": "user", "content": "q"}, {"role": "assistant", "content": "x", )" + weight +
        R"(}, {"role": "user", "content": "q"}, {"role": "assistant", "content": "r"}]})";
    CHECK(marked(load(row)) == "u:q\1 a:x\1 " + kWritten);
  }
  CHECK(marked(load(R"({"prompt": [{"role": "user", "content": "q"}, {"role": "assistant", "content": "x"},)"
                    R"( {"role": "user", "content": "q"}], "completion": [{"role": "assistant", "content": "r"}]})")) ==
        "u:q\1 a:x\1 " + kWritten);
  const std::string half =
      R"({"messages": [{"role": "user", "content": "q"}, {"role": "assistant", "content": "r", "weight": 0.5}]})";
  CHECK_THAT(refusal(half), ContainsSubstring(R"(messages[1]: "weight" is 0.5)"));
  settings.ignore_fields = {"weight"};
  CHECK(marked(load(half)) == kWritten);
}

TEST_CASE_METHOD(ChatModelFolder, "a system prompt comes from the turns, else the row, else the config") {
  settings.system_prompt = "c";
  CHECK(marked(load('{' + kExchange + '}')) == "s:c\1 " + kWritten);
  CHECK(marked(load('{' + kExchange + R"(, "system": "s"})")) == "s:s\1 " + kWritten);
  const Dataset both = load(R"({"system": "s", "messages": [{"role": "system", "content": "t"},)"
                            R"( {"role": "user", "content": "q"}, {"role": "assistant", "content": "r"}]})");
  CHECK(marked(both) == "s:t\1 " + kWritten);
  CHECK_THAT(both.warnings().at(0), ContainsSubstring(R"(have "system")"));
}

TEST_CASE_METHOD(ChatModelFolder,
                 "tools, calls and reasoning are read as OpenAI, ShareGPT and LLaMA-Factory write them") {
  const std::string expected = R"([{"type": "function", "function": {"name": "f"}}]|u:q)"
                               "\1 a:[f{\"z\": 1.5, \"a\": null}\1] t:7\1 a:[(why)r\1] ";
  const std::vector<std::string> rows{
      R"({"tools": [{"type": "function", "function": {"name": "f"}}], "messages": [{"role": "user", "content": "q"},)"
      R"( {"role": "assistant", "content": null, "tool_calls": [{"id": "1", "type": "function", "function":)"
      R"( {"name": "f", "arguments": "{\"z\":1.50,\"a\":null}"}}]}, {"role": "tool", "content": 7},)"
      R"( {"role": "assistant", "content": "r", "reasoning_content": "why"}]})",
      R"({"functions": [{"name": "f"}], "messages": [{"role": "user", "content": "q"}, {"role": "assistant",)"
      R"( "function_call": {"name": "f", "arguments": {"z": 1.5, "a": null}}}, {"role": "function", "content": "7"},)"
      R"( {"role": "assistant", "content": "r", "reasoning_content": "why"}]})",
      R"({"tools": "[{\"name\": \"f\"}]", "conversations": [{"from": "human", "value": "q"}, {"from": "function_call",)"
      R"( "value": "{\"name\": \"f\", \"arguments\": {\"z\": 1.5, \"a\": null}}"}, {"from": "observation",)"
      R"( "value": "7"}, {"from": "gpt", "value": [{"type": "reasoning", "value": "why"}, {"type": "text", "value": "r"}]}]})",
  };
  for (const std::string& row : rows) {
    CHECK(marked(load(row)) == expected);
    CHECK(load(row).warnings().empty());
  }
  settings.chat_format = {ChatStyle::kChatMl};
  CHECK_THAT(refusal(rows[0]), ContainsSubstring("tool calls, which the chat format cannot write"));
}

TEST_CASE_METHOD(ChatModelFolder, "an Alpaca row has its whole prompt, as a conversation or as a pair") {
  const std::string row = R"({"instruction": "i", "input": "n", "output": "r"})";
  const std::string with_past = R"({"instruction": "q", "output": "r", "system": "s", "history": [["h", "o"]]})";
  CHECK(marked(load(row)) == "u:i\n\nn\1 a:[r\1] ");
  CHECK(marked(load(with_past)) == "s:s\1 u:h\1 a:[o\1] " + kWritten);

  tokenizer.chat = {};
  CHECK(marked(load(row)) == "i\n\nn[r\1]");
  CHECK_THAT(refusal(with_past),
             ContainsSubstring(R"("system" is part of a conversation)") && ContainsSubstring("data.pairs_as_chat"));
  settings.source_field = "instruction";
  settings.target_field = "output";
  CHECK(marked(load(row)) == "i\n\nn[r\1]");
  settings.ignore_fields = {"input"};
  CHECK(marked(load(row)) == "i[r\1]");
}

TEST_CASE_METHOD(ChatModelFolder, "a row with both a text and a published form stays text, with a warning") {
  const std::string row = R"({"instruction": "q", "output": "r", "text": "t"})";
  CHECK(marked(load(row)) == "[t\1]");
  CHECK_THAT(load(row).warnings().at(0), ContainsSubstring("also have the fields of Alpaca rows"));
  settings.ignore_fields = {"text"};
  CHECK(marked(load(row)) == kWritten);
}

TEST_CASE_METHOD(ChatModelFolder,
                 "a field that certainly changes a row's meaning is refused by name, unless it is ignored") {
  const std::vector<std::pair<std::string, std::string>> fields{{"label", "false"},
                                                                {"kto_tag", "false"},
                                                                {"chosen", R"("x")"},
                                                                {"rejected", R"({"content": "x"})"},
                                                                {"weight", "2"},
                                                                {"sample_weight", "0.5"},
                                                                {"images", R"(["a.png"])"},
                                                                {"audios", R"(["a.wav"])"},
                                                                {"non_preferred_output", R"([{"content": "x"}])"}};
  for (const auto& [name, value] : fields) {
    for (const std::string& form : {kExchange, std::string(R"("instruction": "q", "output": "r")")}) {
      const std::string row = concat('{', form, ", \"", name, "\": ", value, '}');
      settings.ignore_fields = {};
      CHECK_THAT(refusal(row),
                 ContainsSubstring("rows.jsonl:1: \"" + name + '"') && ContainsSubstring("data.ignore_fields"));
      settings.ignore_fields = {name};
      CHECK(marked(load(row)) == kWritten);
      CHECK(load(row).warnings().empty());
    }
  }
  settings.ignore_fields = {};
  CHECK_THAT(refusal(R"({"prompt": "q", "chosen": "r", "rejected": "x"})"),
             ContainsSubstring("preference pair") && ContainsSubstring(R"(set train.objective to "dpo")"));
  CHECK_THAT(refusal("prompt,chosen,rejected\nq,r,x\n", "a.csv"), ContainsSubstring(R"(set train.objective to "dpo")"));
  CHECK_THAT(refusal("prompt,completion,label\nq,r,FALSE\n", "a.csv"), ContainsSubstring("as for KTO"));
  CHECK_THAT(refusal(R"({"input_ids": [3, 4, 5, 6], "seq_lengths": [2, 2]})"), ContainsSubstring("several texts"));
  CHECK_THAT(refusal(R"({"input_ids": [3, 4, 5, 6], "position_ids": [0, 1, 0, 1]})"),
             ContainsSubstring("several texts"));
}

TEST_CASE_METHOD(DataFolder, "beside a pair, a field that only may change its meaning is no error") {
  CHECK(load(R"({"source": "q", "target": "r", "label": false})").warnings().empty());
  CHECK_THAT(load(R"({"source": "q", "target": "r", "context": "c"})").warnings().at(0),
             ContainsSubstring(R"(have "context")") && ContainsSubstring("data.source_template"));
  settings.source_field = "prompt";
  settings.target_field = "chosen";
  const Dataset chosen = load(R"({"prompt": "q", "chosen": "r", "rejected": "x"})");
  CHECK(marked(chosen) == "q[r\1]");
  CHECK(chosen.warnings().empty());
}

TEST_CASE_METHOD(DataFolder, "TRL's masks beside token ids decide the labels") {
  CHECK(labels(load(R"({"input_ids": [3, 4, 5], "completion_mask": [0, 1, 1], "assistant_masks": [1, 0, 1]})")) ==
        Ids{kNone, kNone, 5});
  CHECK_THAT(refusal(R"({"input_ids": [3, 4], "completion_mask": [1]})"), ContainsSubstring("1 items for 2 tokens"));
}

TEST_CASE_METHOD(DataFolder, "a number or truth value in a text field is read as the file spells it") {
  for (const std::string spelling : {"0", "-3", "1.50", "1e3", "true", "18446744073709551616"}) {
    CHECK(marked(load(R"({"source": "q", "target": )" + spelling + '}')) == "q[" + spelling + "\1]");
  }
}

TEST_CASE_METHOD(DataFolder, "templates make a pair of several fields") {
  settings.source_template = "{{ q }}{% if hint %} ({{ hint }}){% endif %}\n";
  settings.target_template = "{{ options[answer] }}";
  const Dataset dataset = load(R"({"q": "a", "hint": "h", "options": ["x", "y"], "answer": 1}
                                  {"q": "{{ b }}", "hint": null, "options": ["x"], "answer": 0})");
  CHECK(marked(dataset, 0) == "a (h)\n[y\1]");
  CHECK(marked(dataset, 1) == "{{ b }}\n[x\1]");
  CHECK_THAT(refusal(R"({"Q": "a", "options": ["x"], "answer": 0})"),
             ContainsSubstring("rows.jsonl:1: data.source_template") && ContainsSubstring("'q' is undefined"));

  settings.target_template = R"({{ row["the answer"] }})";
  CHECK(marked(load_as("a.csv", "Q;the answer\na;007\n")) == "a\n[007\1]");
  settings.source_template = R"({{ row["the question"] }}{{ q }})";
  CHECK(marked(load(R"({"the question": "a", "q": "b", "the answer": "c"})")) == "ab[c\1]");
  CHECK_THAT(refusal(R"({"the question": "a", "q": "b", "the answer": "c", "kto_tag": false})"),
             ContainsSubstring("kto_tag"));
  settings.source_template = R"({{ row["the question"] }})";
  CHECK(marked(load_as("a.csv", "Quiz\nthe question;the answer\na;b\n")) == "a[b\1]");
  settings.source_template = "{{ q";
  CHECK_THAT(refusal("{}"), ContainsSubstring("data.source_template is not valid Jinja"));
  settings.source_template = "{q}";
  CHECK_THAT(refusal("{}"), ContainsSubstring("reads no field"));
}

TEST_CASE_METHOD(DataFolder, "a template that mistakes a cell's type is refused, and json gives the type") {
  const std::string table = "source,label,flag,choices\nq,1,False,\"[\"\"x\"\", \"\"y\"\"]\"\n";
  const std::vector<std::array<std::string, 3>> cases{
      {"{{ 'y' if label == 1 else 'x' }}", "compared with a number", "{{ 'y' if json.label == 1 else 'x' }}"},
      {"{{ 'x' if flag else 'y' }}", "would count as true", "{{ 'x' if json.flag else 'y' }}"},
      {"{{ choices[label | int] }}", "spells a list", "{{ json.choices[json.label] }}"},
      {"{{ 'xy'[source | int] }}", "is no number", "{{ 'xy'[source | int(1)] }}"},
      {"{{ json.choices }}", "is printed as it is", "{{ json.choices[1:] | join }}"},
  };
  for (const auto& [wrong, cause, right] : cases) {
    settings.target_template = wrong;
    CHECK_THAT(refusal(table, "a.csv"), ContainsSubstring(cause) && ContainsSubstring("json.NAME"));
    settings.target_template = right;
    CHECK(marked(load_as("a.csv", table)) == "q[y\1]");
  }
}

TEST_CASE_METHOD(ChatModelFolder, "a published form does not take the place of a field that the config names") {
  settings.target_field = "fixed";
  CHECK_THAT(refusal(R"({"instruction": "q", "output": "old", "fixed": "r"})"),
             ContainsSubstring("set data.source_field"));
  settings.target_field = "output";
  CHECK(marked(load(R"({"instruction": "q", "output": "r"})")) == kWritten);
  settings = {};
  CHECK_THAT(refusal(R"({"instruction": null, "output": "r"})"), ContainsSubstring(R"(no value for "instruction")"));
  settings.source_template = "{{ prompt }}\n";
  settings.target_field = "completion";
  CHECK_THAT(refusal(R"({"prompt": "q", "completion": "r", "label": false})"), ContainsSubstring("as for KTO"));
}

TEST_CASE_METHOD(ChatModelFolder, "the chosen answers of preference rows are learnt once both fields are named") {
  settings.source_field = "prompt";
  settings.target_field = "chosen";
  const std::string turn = R"({"role": "assistant", "content": "r"})";
  for (const std::string& fields : {R"("prompt": [{"from": "human", "value": "q"}], "chosen": )" + turn,
                                    R"("prompt": "q", "chosen": [{"role": "user", "content": "q"}, )" + turn + ']'}) {
    const Dataset dataset = load('{' + fields + R"(, "rejected": "x"})");
    CHECK(marked(dataset) == kWritten);
    CHECK(dataset.warnings().empty());
  }
  CHECK(marked(load(R"({"prompt": "p", "chosen": [{"role": "user", "content": "q"}, )" + turn + "]}")) ==
        "u:p\1 " + kWritten);
}

TEST_CASE_METHOD(ChatModelFolder, "ignoring a field of the row leaves its turns as they are") {
  settings.ignore_fields = {"text", "weight"};
  CHECK(
      marked(load(R"({"text": "t", "weight": 2, "conversations": [{"role": "assistant", "content": "x", "weight": 0},)"
                  R"( {"role": "user", "content": [{"type": "text", "text": "q"}]},)"
                  R"( {"role": "assistant", "content": "r"}]})")) == "a:x\1 " + kWritten);
}

TEST_CASE_METHOD(ChatModelFolder, "a row that probably lost a part of its meaning is warned of") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"instruction": "q", "Input": "n", "output": "r"})", R"("Input", which is not used, unlike "input")"},
      {R"({"instruction": "q", "output": "r", "reasoning_content": "so"})", "a part of the answer"},
      {R"({"text": "A fine film", "label": 1})", "read as plain text"},
      {R"({"prompt": "q", "messages": [{"role": "assistant", "content": "r"}]})", "no user's turn"},
      {R"({"messages": [{"role": "assistant", "content": "r"}, {"role": "user", "content": "q"}]})", "has no answer"},
  };
  for (const auto& [row, expected] : cases) CHECK_THAT(load(row).warnings().at(0), ContainsSubstring(expected));
}

}  // namespace
}  // namespace ckpt::testing
