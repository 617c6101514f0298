#include "init/init_folder.h"
#include "support/catch.h"

namespace ckpt::testing {
namespace {

struct Case {
  std::string file, rows, expected;
  Strings overrides = {};
};

const std::string kAlpaca = R"({"instruction": "Add one.", "input": "0", "output": "One", "text": "All of it"}
                               {"instruction": "Say hi.", "input": "", "output": "Hi", "text": "All of it"})";

TEST_CASE_METHOD(InitFolder, "the prompt and the answer are found among the columns") {
  use_t5();
  const std::vector<Case> cases{
      {"a.jsonl", R"({"source": "a", "target": "b"})", "a[b]"},
      {"a.jsonl", R"({"answer": "b", "source": "web", "question": "a"})", "a[b]"},
      {"a.jsonl", R"({"highlights": "b", "article": "a", "id": "x1"})", "a[b]"},
      {"a.jsonl", R"({"summary": "b", "text": "a", "title": "c"})", "a[b]"},
      {"a.jsonl", R"({"text": "a", "label": 1, "label_text": "good"})", "a[good]"},
      {"a.jsonl", R"({"tweet": "a", "label": false})", "a[false]"},
      {"a.jsonl", R"({"translation": {"de": "a", "en": "b"}})", "a[b]"},
      {"a.jsonl", R"({"question": "a", "context": "c", "answers": {"text": ["b"]}})", "c\n\na[b]"},
      {"a.jsonl", R"({"instruction": "a", "context": "c", "response": "b", "category": "qa"})", "a\n\nc[b]"},
      {"a.jsonl", R"({"instruction": "a", "input": "c", "response": "b"})", "a\n\nc[b]"},
      {"a.jsonl", kAlpaca, "Add one.\n\n0[One]"},
      {"a.csv", "Answer;Question\nb;a\n", "a[b]"},
      {"a.csv", "ref,mr\nb,a\n", "a[b]"},
      {"a.csv", "id,English text,score,French text\nx1,a,0.5,b\n", "a[b]"},
      {"a.csv", "x,y,z\na,b,c\n", "c[a]", {"data.source_field=z", "data.target_field=x"}},
      {"a.csv", "x,y,z\na,b,c\n", "a[c]", {"data.ignore_fields=y"}},
      {"a.csv", "x,y\na,b\n", "b[a]", {"data.target_field=x"}},
      {"a.csv", "x,y,target\na,b,c\n", "b-a[c]", {"data.source_template={{ y }}-{{ x }}"}},
  };
  for (const Case& each : cases) {
    CAPTURE(each.rows);
    CHECK(learnt(each.file, each.rows, each.overrides) == each.expected);
  }
  CHECK_THAT(draft("a.csv", "x,y\na,b\n").text, ContainsSubstring("// The only two columns of text, in file order"));
}

TEST_CASE_METHOD(InitFolder, "a decoder-only model with no chat template is told where the answer starts") {
  const std::vector<Case> cases{
      {"a.jsonl", R"({"question": "Is it so?", "answer": "Yes"})", "Is it so?\n\nAnswer:\n[Yes]"},
      {"a.jsonl", R"({"source": "Is it so?", "target": "Yes"})", "Is it so?\n\nAnswer:\n[Yes]"},
      {"a.jsonl", R"({"prompt": "Is it so?", "completion": "Yes"})", "Is it so?\n\nAnswer:\n[Yes]"},
      {"a.jsonl", R"({"prompt": "The sky is", "completion": " blue"})", "The sky is[ blue]"},
      {"a.jsonl", R"({"text": "So good", "label": 1})", "So good\n\nAnswer:\n[1]"},
      {"a.jsonl", R"({"translation": {"de": "Ja so", "en": "Yes"}})", "Ja so\n\nAnswer:\n[Yes]"},
      {"a.jsonl", kAlpaca, "Add one.\n\n0\n\nAnswer:\n[One]"},
      {"a.csv", "x,y,z\na b,c,d\n", "a b\n\nAnswer:\n[d]", {"data.source_field=x", "data.target_field=z"}},
      {"a.jsonl", R"({"text": "Once", "source": "web", "url": "u"})", "[Once]"},
      {"a.jsonl", R"({"id": 3, "content": "Once"})", "[Once]"},
      {"a.txt", "Once\n", "[Once]"},
      {"a.jsonl", R"({"input_ids": [65, 66], "labels": [-100, 66]})", "A[B]"},
  };
  for (const Case& each : cases) {
    CAPTURE(each.rows);
    CHECK(learnt(each.file, each.rows, each.overrides) == each.expected);
  }
  draft("a.jsonl", kAlpaca);
  CHECK(marked(train, 1) == "Say hi.\n\nAnswer:\n[Hi\1]");
}

TEST_CASE_METHOD(InitFolder, "a model with no chat template gets a format whose answers it can end") {
  CHECK(learnt("a.jsonl", R"({"instruction": "a", "output": "b", "system": "c"})") == "c USER: a ASSISTANT:[ b]");
  CHECK(settings.chat_format.style == ChatStyle::kVicuna);
}

TEST_CASE_METHOD(InitFolder, "a file that mixes forms keeps each") {
  draft("a.jsonl", R"({"prompt": "a", "completion": "b"}
                      {"text": "Once"})");
  CHECK(marked(train, 0) + marked(train, 1) == "a[b\1][Once\1]");
}

TEST_CASE_METHOD(InitFolder, "a chat model gets conversations") {
  use_chat_model();
  const std::string turns = R"([{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}])";
  const std::vector<Case> cases{
      {"a.csv", "question,answer\na,b\n", "u:a a:[b] "},
      {"a.jsonl", R"({"prompt": "a", "completion": "b"})", "u:a a:[b] "},
      {"a.jsonl", R"({"prompt": "a", "response": "b", "system": "c"})", "s:c u:a a:[b] "},
      {"a.jsonl", R"({"text": "x", "messages": )" + turns + "}", "u:a a:[b] "},
      {"a.jsonl", R"({"text": "x", "conversations": )" + turns + "}", "u:a a:[b] "},
      {"a.jsonl", R"({"chat": )" + turns + "}", "u:a a:[b] "},
      {"a.jsonl", kAlpaca, "u:Add one.\n\n0 a:[One] "},
      {"a.csv", "question,answer\na,b\n", "a\n\nAnswer:\n[b]", {"data.pairs_as_chat=false"}},
  };
  for (const Case& each : cases) {
    CAPTURE(each.rows);
    CHECK(learnt(each.file, each.rows, each.overrides) == each.expected);
  }
}

TEST_CASE_METHOD(InitFolder, "a doubt about the columns is an error that lists them") {
  const std::vector<Case> cases{
      {"a.csv", "x,the y,z\na,b,c\n", R"("x", "the y", "z"); name them, as in --set data.source_field=x --set)"},
      {"a.csv", "x y,b,$(z)\na,b,c\n", "--set 'data.source_field=x y' --set 'data.target_field=$(z)'"},
      {"a.jsonl", R"({"problem": "a", "solution": "b", "answer": "c"})", "cannot tell which column"},
      {"a.jsonl", R"({"premise": "a", "hypothesis": "b", "label": 1})", "--set data.target_field=label"},
      {"a.jsonl", R"({"text": "a", "summary": "b", "label": 1})", "cannot tell which column"},
      {"a.jsonl", R"({"translation": {"de": "a", "en": "b", "fr": "c"}})", "data.source_field=translation.de"},
      {"a.jsonl", R"({"translation": {"de": "a", "en": "b"}})", "cannot tell which", {"data.source_language=en"}},
      {"a.jsonl", R"({"question": "a", "choices": ["b", "c"], "answer": 1})", R"("choices" belongs in the prompt)"},
      {"a.csv", "Is it so?,Yes\nIs it not?,No\n", "looks like a row, not a header"},
      {"a.csv", "x,y,z\na,b,c\n", "which column is the answer", {"data.source_field=x"}},
      {"a.jsonl", "", "there are no rows"},
      {"a.jsonl", "{\"text\": \"a\"}\n{broken\n", "a.jsonl:2"},
  };
  for (const Case& each : cases) {
    CAPTURE(each.rows);
    CHECK_THROWS_WITH(draft(each.file, each.rows, each.overrides), ContainsSubstring(each.expected));
  }
}

TEST_CASE_METHOD(InitFolder, "rows for another objective get the refusal that training gives") {
  use_chat_model();
  const std::string rows = GENERATE(
      R"({"chosen": "a", "rejected": "b"})", R"({"question": "q", "chosen": "a", "rejected": "b"})",
      R"({"prompt": "q", "completion": "a", "label": false})", R"({"prompt": "q", "response": "a", "label": false})",
      R"({"conversations": [{"from": "human", "value": "q"}], "chosen": "a", "rejected": "b"})");
  const std::string in_training = refusal(rows);
  CHECK_THAT(in_training, ContainsSubstring(R"(set train.objective to "dpo")") || ContainsSubstring("KTO"));
  CHECK_THROWS_WITH(draft("rows.jsonl", rows), in_training);
}

TEST_CASE_METHOD(InitFolder, "no recipe of supervised training is written for preferences") {
  Settings given = load_settings({}, {"model.from=org/tiny", "data.train=rows.jsonl"});
  given.data.reads_preferences = true;
  CHECK_THROWS_WITH(
      draft_config({given, {}, root / config_name, model, &tokenizer, parameters, model_type, uses_gpu, fits}),
      ContainsSubstring(R"(write a config for "dpo" yourself)"));
}

TEST_CASE_METHOD(InitFolder, "names stay text in the config, its comments and its template") {
  for (const std::string name :
       {R"(a\"}} {{ 1 }} */\n\"x\": 1, // \\ \u001b é)", "if", "row", "none", "range", "1", "a.b"}) {
    const std::string rows = "{\"" + name + R"(": "Is it", "other": "Yes"})";
    CAPTURE(rows);
    CHECK(learnt("a \"b\"\n.jsonl", rows) == "Is it\n\nAnswer:\n[Yes]");
  }
  const InitResult result =
      draft("a.jsonl", R"({"x\n\u001b}": "a", "y": "b"})", {"data.source_field=x\n\x1b}", "data.target_field=y"});
  CHECK_THAT(result.text, ContainsSubstring(R"("x\n\u001b}".)") && !ContainsSubstring("\x1b"));
}

}  // namespace
}  // namespace ckpt::testing
