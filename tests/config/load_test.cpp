#include "config/load.h"

#include "base/error.h"
#include "config/base_copy.h"
#include "support/catch.h"
#include "support/scratch_folder.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

class ConfigFolder {
 public:
  fs::path path(const fs::path& name) const { return fs::canonical(folder_.path()) / name; }
  fs::path write(const fs::path& name, const std::string& text) const { return folder_.write(name, text); }

  Settings load_text(const std::string& text, const Strings& overrides = {}) const {
    return load_settings(write("run.json", text), overrides);
  }

  /// A config with a model and these other members.
  Settings load(const std::string& members, const Strings& overrides = {}) const {
    return load_text(R"({"model": {"from": "org/model"})" + (members.empty() ? "" : ", " + members) + "}", overrides);
  }

 private:
  testing::ScratchFolder folder_;
};

/// The message of the InputError that `action` must throw.
std::string refusal(const auto& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "nothing was refused";
}

Strings changed_keys(const Settings& before, const Settings& after) {
  Strings names;
  for (const SettingChange& change : result_changing_differences(before, after)) names.push_back(change.key);
  return names;
}

TEST_CASE_METHOD(ConfigFolder, "a file's values reach the settings, with paths relative to the file") {
  const Settings settings = load(R"(
    // A comment.
    "data": {"train": ["a.jsonl", "shards/*.jsonl"], "eval": "/data/dev.jsonl", "shuffle": false},
    "train": {"steps": 1e3, "seed": 9007199254740993, "micro_batch_size": "auto", "threads": 3, "precision": "bf16"},
    "optimizer": {"betas": [0, 0.95], "schedule": "inverse_sqrt", "warmup_ratio": 1},
    "memory": {"recompute": "selective"},
    "output_dir": "x/../runs/one/")");
  CHECK(settings.model.from == "org/model");
  CHECK(settings.data.train == std::vector<DataSource>{{path("a.jsonl")}, {path("shards/*.jsonl")}});
  CHECK(settings.data.eval == std::vector{DataSource{"/data/dev.jsonl"}});
  CHECK_FALSE(settings.data.shuffle);
  CHECK(settings.train.steps == 1000);
  CHECK(settings.train.seed == 9007199254740993);
  CHECK_FALSE(settings.train.micro_batch_size);
  CHECK(settings.train.threads == 3);
  CHECK(settings.train.precision == Precision::kBf16);
  CHECK(settings.optimizer.betas == std::array{0.0, 0.95});
  CHECK(settings.optimizer.schedule == Schedule::kInverseSqrt);
  CHECK(settings.optimizer.warmup_ratio == 1);
  CHECK(settings.memory.recompute.kind == Recompute::kSelective);
  CHECK(settings.output_dir == path("runs/one"));
}

TEST_CASE_METHOD(ConfigFolder, "a byte-order mark and CRLF change nothing") {
  const Settings saved = load_text("\xEF\xBB\xBF// note\r\n{\r\n\"model\": {\"from\": \"org/model\"}\r\n}\r\n");
  CHECK(settings_to_json(saved) == settings_to_json(load("")));
}

TEST_CASE_METHOD(ConfigFolder, "a bad member is refused with file, key and remedy") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("train": {"batchsize": 4})", R"("train.batchsize"; remove it, or did you mean train.batch_size?)"},
      {R"("train": {"learning_rate": 1})", "did you mean optimizer.learning_rate?"},
      {R"("seed": 1)", "did you mean train.seed?"},
      {R"("trian": {"steps": 1})", "did you mean train?"},
      {R"("memory": {"swap": "all"})", R"("memory.swap"; remove it, or look for the right one with `ckpt-train keys`)"},
      {R"("data": {"train": {"path": "a", "type": "alpaca"}})", R"("type"; remove it, or use one of ["path",)"},
      {R"("\u001b[2J": 1)", R"(unknown key "\u001b[2J")"},
      {R"("optimizer": {"lr": 1})", R"(unknown key "optimizer.lr"; use optimizer.learning_rate)"},
      {R"("gradient_accumulation_steps": 4)", "use train.batch_size (it is the whole step's rows"},
      {R"("train": {"packing": true})", "remove it: batches never hold padding"},
      {R"("eval": {"batch_size": 4})", "use train.micro_batch_size"},
      {R"("eval": {"metrics": ["rouge1"]})", R"(give "loss", "exact_match", "rouge", "bleu", "chrf" or "f1")"},
      {R"("eval": {"best_metric": "loss"}, "data": {"eval": []})", "eval.best_metric needs data.eval"},
      {R"("eval": {"patience": 2})", "eval.patience needs eval.best_metric"},
      {R"("train.steps": 1)", "puts keys inside their section"},
      {R"("train": 3)", "train cannot be 3; give an object"},
      {R"("train": {"steps": "10"})", R"(train.steps cannot be "10"; give an integer of at least 1)"},
      {R"("train": {"steps": 2.5})", "train.steps cannot be 2.5"},
      {R"("train": {"steps": 0})", "train.steps cannot be 0"},
      {R"("train": {"steps": 1e30})", "give at most 1000000000000"},
      {R"("train": {"batch_size": 1e30})", "give at most 2147483647"},
      {R"("train": {"epochs": 0})", "train.epochs cannot be 0; give a number above 0"},
      {R"("train": {"batch_size": null})", "train.batch_size cannot be null"},
      {R"("train": {"device": "gpu"})", R"(give "auto", "cpu" or "cuda")"},
      {R"("train": {"precision": "fp16"})", R"(T5's activations overflow it; use "bf16")"},
      {R"("data": {"shuffle": 1})", "data.shuffle cannot be 1; give true or false"},
      {R"("data": {"train": [["a"]]})", "give a path"},
      {R"("data": {"train": [{"weight": 1}]})", R"(data.train has no "path")"},
      {R"("data": {"train": {"path": "a", "wieght": 1}})", "did you mean weight?"},
      {R"("data": {"train": {"path": "a", "weight": -1}})", "data.train.weight cannot be -1"},
      {R"("data": {"train": {"path": "a", "final_weight": 1}})", "give final_weight and ramp_steps together"},
      {R"("data": {"train": {"path": "a", "weight": 1}})", "a mixture has no epochs; set train.steps"},
      {R"("data": {"train": {"path": "a", "final_weight": 0, "ramp_steps": 4}}, "train": {"steps": 9})",
       "every weight in data.train is 0 at step 5"},
      {R"("data": {"eval": {"path": "a", "weight": 1}})", "an evaluation reads every row once"},
      {R"("data": {"chat_format": "alpaca"})", R"(give "auto", "model", "chatml", "llama3", "vicuna", the path)"},
      {R"("data": {"eval_fraction": 0})", "give a number between 0 and 1"},
      {R"("data": {"eval_fraction": 0.1, "eval": "a"})", "are both set; keep one"},
      {R"("data": {"source_template": "{{ a }}", "source_field": "a"})", "are both set; keep one"},
      {R"("data": {"chat_variables": {"messages": []}})", R"(an object without "messages")"},
      {R"("data": {"chat_format": {"user": {}}})", R"(data.chat_format has no "assistant")"},
      {R"("data": {"chat_format": {"user": "Q: ", "assistant": "A: "}})", R"(data.chat_format.user cannot be "Q: ")"},
      {R"("data": {"text_field": ""})", "give a name"},
      {R"("optimizer": {"betas": [0.9]})", "give a list of two numbers"},
      {R"("optimizer": {"betas": [0.9, 1]})", "optimizer.betas cannot be 1"},
      {R"("optimizer": {"name": "adafactor", "eps": 0.001})",
       R"(optimizer.eps has no meaning with optimizer.name "ada)"},
      {R"("optimizer": {"name": "adafactor", "betas": [0, 0.9]})", "set it to its default of [0.9,0.999]"},
      {R"("optimizer": {"name": "adafactor", "state_precision": "bf16"})", "optimizer.state_precision has no meaning"},
      {R"("train": {"dpo_beta": 0.5})", R"(train.dpo_beta has no meaning with train.objective "sft")"},
      {R"("train": {"objective": "dpo", "label_smoothing": 0.1})", "train.label_smoothing has no meaning"},
      {R"("optimizer": {"learning_rate": -1})", "give a number of at least 0"},
      {R"("optimizer": {"warmup_ratio": 10})", "give a number from 0 to 1"},
      {R"("optimizer": {"min_learning_rate": 1})", "is above optimizer.learning_rate"},
      {R"("optimizer": {"warmup_steps": 1, "warmup_ratio": 0})", "are both set; keep one"},
      {R"("train": {"steps": 1, "epochs": 1})", "train.steps and train.epochs are both set"},
      {R"("train": {"steps": 1, "steps": 2})", "train.steps is given twice"},
      {R"("train": {}, "train": {})", "train is given twice"},
      {"\n\"train\": {\"steps\": 1,}", "line 2"},
      {"\"output_dir\": \"caf\xE9\"", "UTF-8"},
      {"\"train\": " + std::string(100000, '['), "levels deep"},
  };
  for (const auto& bad : cases) {
    CHECK_THAT(refusal([&] { load(bad.first); }), ContainsSubstring("run.json") && ContainsSubstring(bad.second));
  }
}

TEST_CASE_METHOD(ConfigFolder, "a file that is no config is refused") {
  CHECK_THAT(refusal([&] { load_settings(path("absent.json"), {}); }), ContainsSubstring("absent.json"));
  CHECK_THAT(refusal([&] { load_text(""); }), ContainsSubstring("not valid JSON"));
  CHECK_THAT(refusal([&] { load_text("[]"); }), ContainsSubstring("one JSON object"));
  CHECK_THAT(refusal([&] { load_text("{}"); }), ContainsSubstring("set model.from"));
}

TEST_CASE_METHOD(ConfigFolder, "--set reads its value by the key's type") {
  const Settings settings = load(
      R"("train": {"batch_size": "refused if read", "threads": 2}, "eval": {"every_steps": 5})",
      {"train.batch_size=3", "train.batch_size=4", "train.threads=auto", "eval.every_steps=null", "model.dropout=.5",
       "model.revision=007", "data.source_prefix=a=b: ", "data.text_field=null", "data.shuffle=false",
       "data.train=[ab].jsonl", R"(model.freeze=["shared.*", "lm_head.*"])", "optimizer.betas=[0.8, 0.9]"});
  CHECK(settings.train.batch_size == 4);
  CHECK_FALSE(settings.train.threads);
  CHECK_FALSE(settings.eval.every_steps);
  CHECK(settings.model.dropout == 0.5);
  CHECK(settings.model.revision == "007");
  CHECK(settings.data.source_prefix == "a=b: ");
  CHECK(settings.data.text_field == "null");
  CHECK_FALSE(settings.data.shuffle);
  CHECK(settings.data.train == std::vector{DataSource{fs::current_path() / "[ab].jsonl"}});
  CHECK(settings.model.freeze == Strings{"shared.*", "lm_head.*"});
  CHECK(settings.optimizer.betas == std::array{0.8, 0.9});
}

TEST_CASE_METHOD(ConfigFolder, "a bad --set is refused") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"train.steps", "write KEY=VALUE"},
      {"train.step=1", "did you mean train.steps?"},
      {"train=1", "train is a section"},
      {"train.steps=ten", R"(train.steps cannot be "ten")"},
      {"train.steps=", R"(train.steps cannot be "")"},
      {"optimizer.eps=nan", R"(optimizer.eps cannot be "nan")"},
      {"model.freeze=[a,b]", "double quotes"},
      {"output_dir=caf\xE9", "UTF-8"},
  };
  for (const auto& bad : cases) {
    CHECK_THAT(refusal([&] { load("", {bad.first}); }), ContainsSubstring("--set") && ContainsSubstring(bad.second));
  }
  CHECK_THAT(refusal([] { require_known_key("steps", "--allow-change"); }),
             ContainsSubstring("--allow-change") && ContainsSubstring("train.steps"));
  CHECK_NOTHROW(require_known_key("train.steps", "--allow-change"));
}

TEST_CASE_METHOD(ConfigFolder, "--set replaces the other key of an exclusive pair") {
  const std::string members = R"("train": {"epochs": 2}, "optimizer": {"warmup_steps": 5})";
  const Settings settings =
      load(members, {"train.steps=7", "optimizer.warmup_ratio=0.1", R"(model.architecture={"model_type": "t5"})"});
  CHECK(settings.train.steps == 7);
  CHECK_FALSE(settings.train.epochs);
  CHECK_FALSE(settings.optimizer.warmup_steps);
  CHECK(settings.model.from.empty());
  CHECK(settings.model.architecture == R"({"model_type":"t5"})");
  CHECK(load(members, {"train.steps=null"}).train.epochs == 2);
}

TEST_CASE_METHOD(ConfigFolder, "a model is a folder if there is one, else a Hub id") {
  const auto from = [&](const std::string& text) {
    return load_text(R"({"model": {"from": ")" + text + R"("}})").model.from;
  };
  write("models/tiny/config.json", "{}");
  CHECK(from("models/tiny") == path("models/tiny"));
  CHECK(from("./models/tiny/") == path("models/tiny"));
  CHECK(from("gpt2") == "gpt2");
  CHECK(from("google/t5-v1_1-small") == "google/t5-v1_1-small");
  for (const char* missing : {"./absent", "../absent", "/absent", "a/b/c", "absent/"}) {
    CHECK_THAT(refusal([&] { from(missing); }), ContainsSubstring("model.from") && ContainsSubstring("No such file"));
  }
  CHECK_THAT(refusal([&] { from("models/tiny/config.json"); }), ContainsSubstring("name the folder"));
  CHECK(load("", {"model.tokenizer=."}).model.tokenizer == fs::current_path());
}

TEST_CASE("--set alone is a config") {
  const Settings settings = load_settings({}, {"model.from=org/model", "data.train=a.jsonl"});
  CHECK(settings.model.from == "org/model");
  CHECK(settings.data.train == std::vector{DataSource{fs::current_path() / "a.jsonl"}});
  CHECK(refusal([] { load_settings({}, {}); }).starts_with("--set: no model is named; add --set model.from="));
  CHECK(refusal([] { load_settings({}, {"model.from=a", "eval.patience=1"}); }).starts_with("--set: eval.patience"));
}

TEST_CASE_METHOD(ConfigFolder, "model.from may be gone once the run has its own copy") {
  const auto from = [&](const std::string& text, const Strings& overrides = {}) {
    return load_text(R"({"model": {"from": ")" + text + R"("}, "output_dir": "second"})", overrides).model.from;
  };
  write("second/metrics.jsonl", "");
  CHECK_THAT(refusal([&] { from("./first"); }), ContainsSubstring("No such file"));
  CHECK(from("runs/first") == "runs/first");

  const fs::path copy = fs::path("second") / GENERATE(kBaseCopyFolder, kBaseAdapterCopyFolder);
  write(copy / kOriginFile, origin_file_text("/before/runs/first", "/before/second"));
  CHECK(from("runs/first") == path("runs/first"));
  CHECK(from("gpt2", {"model.from=/before/runs/first"}) == "/before/runs/first");
  CHECK(from("first") == "first");
  CHECK_THAT(refusal([&] { from("./other/first"); }), ContainsSubstring("No such file"));
  CHECK_THAT(refusal([&] { from("runs/first", {"model.tokenizer=./absent"}); }), ContainsSubstring("model.tokenizer"));
  CHECK_THAT(refusal([&] { from("second/metrics.jsonl"); }), ContainsSubstring("name the folder"));
}

TEST_CASE_METHOD(ConfigFolder, "an encoder and a decoder come together, in place of any other model") {
  const Strings both{"model.encoder_from=org/a", "model.decoder_from=org/b"};
  const ModelSettings model = load("", both).model;
  CHECK(Strings{model.from, model.encoder_from, model.decoder_from} == Strings{"", "org/a", "org/b"});
  CHECK(load("", {both[0], both[1], "model.from=org/c"}).model.decoder_from.empty());
  CHECK_THAT(refusal([&] { load("", {both[0]}); }), ContainsSubstring("encoder_from needs model.decoder_from"));
  CHECK_THAT(refusal([&] { load_text(R"({"model": {"from": "a", "encoder_from": "b", "decoder_from": "c"}})"); }),
             ContainsSubstring("are both set"));
}

TEST_CASE_METHOD(ConfigFolder, "LoRA is off until its section or one of its keys is given") {
  const std::string file = R"({"model": {"from": "org/model", "lora": {"alpha": 4, "targets": "q"}}})";
  const auto lora = [&](const std::string& text, const Strings& overrides) {
    return parse_settings(settings_to_json(load_text(text, overrides)), "manifest", {}).model.lora;
  };
  const std::string without = settings_to_json(load(""));
  CHECK_FALSE(lora(without, {}));
  CHECK(lora(without, {"model.lora={}"}).value().rank == 16);
  CHECK(lora(without, {"model.lora.rank=8"}).value().rank == 8);
  CHECK(lora(file, {"model.lora.rank=8"}).value().targets == Strings{"q"});
  CHECK(lora(file, {R"(model.lora={"rank": 8})"}).value().alpha == 32);
  CHECK_FALSE(lora(file, {"model.lora=null"}));
  CHECK_THAT(refusal([&] { load("", {"model.lora=true"}); }), ContainsSubstring("give {} for the defaults"));
  CHECK_THAT(refusal([&] { load("", {R"(model.lora={"rnk": 8})"}); }), ContainsSubstring("mean model.lora.rank?"));
  CHECK(changed_keys(load(""), load("", {"model.lora={}"})) == Strings{"model.lora"});
  CHECK(changed_keys(load_text(file), load_text(file, {"model.lora.rank=8"})) == Strings{"model.lora.rank"});
}

TEST_CASE_METHOD(ConfigFolder, "a best metric is computed, and makes evaluation part of the result") {
  const std::string members = R"("data": {"eval": "a"}, "eval": {"best_metric": "rougeL"})";
  const EvalSettings eval = load(members).eval;
  CHECK((eval.computes(Metric::kRouge) && eval.computes(Metric::kLoss) && !eval.computes(Metric::kBleu)));
  const Strings changes{"data.eval=b", "eval.num_beams=2"};  // The rows are compared by content, elsewhere.
  CHECK(changed_keys(load(members), load(members, changes)) == Strings{"eval.num_beams"});
  CHECK(changed_keys(load(members), load(members, {"eval.best_metric=null"})) == Strings{"eval.best_metric"});
  CHECK(changed_keys(load(""), load("", changes)).empty());
}

TEST_CASE_METHOD(ConfigFolder, "a mixture's weights read back the same and are part of the result, unlike its paths") {
  const auto mixture = [&](const std::string& name, int ramp) {
    return load(R"("train": {"steps": 9})", {concat(R"(data.train=[")", name, R"(", {"path": "/b", "weight": 3, )",
                                                    R"("final_weight": 0, "ramp_steps": )", ramp, "}]")});
  };
  const Settings settings = parse_settings(settings_to_json(mixture("/a", 4)), "manifest", {});
  CHECK(settings.data.train == std::vector<DataSource>{{"/a"}, {"/b", SourceWeight{3, 0, 4}}});
  CHECK(mixture_weights(settings.data.train) == std::vector<SourceWeight>{{1, 1, 0}, {3, 0, 4}});
  CHECK(changed_keys(settings, mixture("/moved", 4)).empty());
  CHECK(changed_keys(settings, mixture("/a", 5)) == Strings{"data.train"});
}

TEST_CASE_METHOD(ConfigFolder, "a chat format of one's own reads back the same") {
  const Settings given =
      load(R"("$schema": "schema.json")", {R"(data.chat_format={"user": {"before": "Q:", "after": ""},
                                                                  "assistant": {"before": "A:", "after": "\n"}})"});
  const ChatFormat format = parse_settings(settings_to_json(given), "manifest", {}).data.chat_format;
  CHECK(format.style == ChatStyle::kCustom);
  CHECK_FALSE(format.system);
  CHECK(Strings{format.user.before, format.assistant.before, format.assistant.after} == Strings{"Q:", "A:", "\n"});
  CHECK(load("", {"data.chat_format=vicuna"}).data.chat_format.style == ChatStyle::kVicuna);
}

TEST_CASE_METHOD(ConfigFolder, "an architecture file is read inline") {
  const std::string config = R"({"model": {"architecture": "shape.json"}})";
  CHECK_THAT(refusal([&] { load_text(config); }), ContainsSubstring("model.architecture"));
  write("shape.json", "[]");
  CHECK_THAT(refusal([&] { load_text(config); }), ContainsSubstring("holds no JSON object"));
  write("shape.json", R"({"model_type": "gpt2", "n_layer": 2})");
  CHECK(load_text(config).model.architecture == R"({"model_type":"gpt2","n_layer":2})");
}

TEST_CASE_METHOD(ConfigFolder, "written settings read back the same, also after their files have moved") {
  write("base/config.json", "{}");
  const Settings settings =
      load_text(R"({"model": {"from": "base", "freeze": "shared.*"}, "data": {"train": "a.jsonl"}, "output_dir": "o"})",
                {"optimizer.learning_rate=0.30000000000000004", "train.epochs=1.5", "data.source_prefix=\"é\"\n"});
  const std::string text = settings_to_json(settings);
  CHECK(settings_to_json(load_settings(write("elsewhere/config.json", text), {})) == text);
  fs::remove_all(path("base"));
  const Settings recorded = parse_settings(text, "manifest", {});
  CHECK(settings_to_json(recorded) == text);
  CHECK(recorded.optimizer.learning_rate == 0.1 + 0.2);
  CHECK(parse_settings(text, "manifest", {"train.steps=3"}).train.steps == 3);
}

TEST_CASE_METHOD(ConfigFolder, "sizes and segments are read, and written back exactly") {
  const Settings given =
      load(R"("memory": {"budget": "1.5 gib", "recompute": {"segments": 4}, "keep_gathered": false})",
           {"memory.host_budget=500MB"});
  const MemorySettings memory = parse_settings(settings_to_json(given), "manifest", {}).memory;
  CHECK(memory.budget == int64_t{3} << 29);
  CHECK(memory.host_budget == 500'000'000);
  CHECK(memory.recompute.segments == 4);
  CHECK(memory.keep_gathered == false);
  for (const std::string bad : {"budget=24", "budget=0GiB", "budget=nanGB", "budget=24 gigs", "recompute=segments"}) {
    CHECK_THAT(refusal([&] { load("", {"memory." + bad}); }), Catch::Contains("; give "));
  }
}

TEST_CASE_METHOD(ConfigFolder, "only settings that alter the weights count as differences") {
  const Settings before = load("");
  CHECK(changed_keys(before, load("", {"output_dir=o", "memory.recompute=none", "checkpoint.keep=9",
                                       "checkpoint.every_steps=1", "checkpoint.every_minutes=1", "eval.every_steps=1",
                                       "data.train=a", "data.eval=b", "model.tokenizer=gpt2", "model.from=."}))
            .empty());
  CHECK(changed_keys(before, load("", {"model.from=org/other", "data.shuffle=false", "train.threads=2"})) ==
        Strings{"model.from", "data.shuffle", "train.threads"});

  const auto changes = result_changing_differences(before, load("", {"train.steps=20"}));
  REQUIRE(changes.size() == 1);
  CHECK(changes[0].before == "null");
  CHECK(changes[0].after == "20");

  const auto shaped = [&](const std::string& object) { return load("", {"model.architecture=" + object}); };
  CHECK(changed_keys(shaped(R"({"a": 1, "b": 2})"), shaped(R"({"b": 2, "a": 1})")).empty());
  CHECK(changed_keys(shaped(R"({"a": 1})"), shaped(R"({"a": 2})")) == Strings{"model.architecture"});
}

}  // namespace
}  // namespace ckpt
