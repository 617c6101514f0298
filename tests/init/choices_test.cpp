#include "init/columns.h"
#include "init/init_folder.h"
#include "support/catch.h"

namespace ckpt::testing {
namespace {

std::string pairs(int count) {
  return numbered(R"({"source": "Is # even?", "target": "Look at #"})", count);
}

std::string long_pair(size_t source_bytes, size_t target_bytes) {
  return concat(R"({"source": ")", std::string(source_bytes, 's'), R"(", "target": ")", std::string(target_bytes, 't'),
                "\"}\n");
}

TEST_CASE_METHOD(InitFolder, "a small file loses nothing, within the model's positions") {
  use_t5();
  const std::string rows = pairs(99) + long_pair(700, 200);
  const InitResult result = draft("a.jsonl", rows);
  CHECK(settings.max_source_length == 768);
  CHECK(settings.max_target_length == 224);
  CHECK(result.settings.eval.max_new_tokens == 224);
  CHECK(run_warnings.empty());
  CHECK_THAT(result.text, ContainsSubstring("None of the 100 rows is cut: the longest has 701."));

  model.position_limit = 300;
  const InitResult cut = draft("a.jsonl", rows);
  CHECK(settings.max_source_length == 300);
  CHECK_THAT(cut.text, ContainsSubstring("1 of the 100 rows (1.00%) reach it"));
  CHECK(cut.warnings.size() == 1);
  CHECK(cut.warnings == run_warnings);
}

TEST_CASE_METHOD(InitFolder, "outliers in a large file do not set the length") {
  const InitResult result = draft("a.jsonl", long_pair(9000, 5) + pairs(2499));
  CHECK(settings.max_length == 128);
  CHECK_THAT(result.text, ContainsSubstring("1 of the 2500 rows (0.04%) would be longer"));
}

TEST_CASE_METHOD(InitFolder, "the lengths cover the user's evaluation rows, and then none are held out") {
  const std::filesystem::path dev = folder.write("dev.jsonl", long_pair(290, 5));
  draft("a.jsonl", pairs(100), {"data.eval=" + dev.native()});
  CHECK(settings.max_length == 320);
  CHECK_FALSE(settings.eval_fraction);
  CHECK(run_warnings.empty());
}

TEST_CASE_METHOD(InitFolder, "a long text counts by its windows") {
  const InitResult result = draft("a.txt", std::string(200'000, 'x'));
  CHECK(settings.max_length == 1024);
  CHECK(result.summary.back() == concat("steps: about ", (train.size() + 3) / 4 * 3, ", in batches of 4"));
}

TEST_CASE_METHOD(InitFolder, "the held-out share is bounded, and needs enough rows and prompts") {
  draft("a.jsonl", pairs(200));
  CHECK(settings.eval_fraction == 0.1);
  CHECK(run_warnings.empty());
  const InitResult large = draft("a.jsonl", pairs(12'000));
  CHECK(settings.eval_fraction == 0.04);
  CHECK(eval->size() == Approx(480).margin(60));
  CHECK(run_warnings.empty());
  CHECK_THAT(large.text, ContainsSubstring("None of the first 5000 rows is cut"));
  CHECK_FALSE(draft("a.jsonl", pairs(20)).settings.data.has_eval_rows());
  CHECK_FALSE(draft("a.jsonl", numbered(R"({"source": "A", "target": " #"})", 200)).settings.data.has_eval_rows());
  CHECK_FALSE(draft("a.jsonl", pairs(200), {"data.eval_fraction=null"}).settings.data.has_eval_rows());
}

TEST_CASE_METHOD(InitFolder, "the rows of a huge file are estimated from its start") {
  settings.train.assign(90, {folder.write("a.jsonl", numbered(long_pair(9000, 1), 100))});
  const init::RowCount count = init::count_rows(settings, /*is_encoder_decoder=*/false);
  CHECK_FALSE(count.is_exact);
  CHECK(count.rows == Approx(9000).epsilon(0.02));
}

TEST_CASE_METHOD(InitFolder, "an encoder-decoder gets the metrics that suit its answers") {
  using enum Metric;
  CHECK_FALSE(draft("a.jsonl", pairs(100)).settings.eval.generates_text());
  use_t5();
  const auto metrics = [&](const std::string& rows) { return draft("a.jsonl", rows).settings.eval.metrics; };
  CHECK(metrics(pairs(100)) == std::vector{kRouge, kBleu});
  CHECK(metrics(numbered(R"({"text": "#", "label": "odd"})", 100)) == std::vector{kExactMatch, kF1});
  CHECK(metrics(numbered(R"({"translation": {"a": "#", "b": "#"}})", 100)) == std::vector{kBleu, kChrf});
  CHECK_FALSE(draft("a.jsonl", pairs(100)).settings.eval.group_references);
  const std::string other_answers = numbered(R"({"source": "Is # even?", "target": "See #"})", 100);
  CHECK(draft("a.jsonl", pairs(100) + other_answers).settings.eval.group_references);
}

TEST_CASE_METHOD(InitFolder, "LoRA is chosen where it is needed, and the rate follows") {
  const auto method = [&](const Strings& overrides = {}) {
    const Settings chosen = draft("a.jsonl", pairs(10), overrides).settings;
    return concat(chosen.model.lora ? "LoRA " : "full ", chosen.optimizer.learning_rate);
  };
  CHECK(method() == "full 5e-05");
  CHECK(method({"model.lora.rank=4"}) == "LoRA 0.0002");
  CHECK(method({"model.quantize=nf4"}) == "LoRA 0.0002");
  SECTION("T5") {
    use_t5();
    CHECK(method() == "full 0.0003");
    CHECK(method({"model.lora={}"}) == "LoRA 0.001");
  }
  SECTION("a large model") {
    parameters = 7'000'000'000;
    CHECK(method() == "LoRA 0.0002");
    CHECK(method({"model.lora=null"}) == "full 1e-05");
    CHECK(method({R"(model.architecture={"model_type": "llama"})"}) == "full 0.0001");
  }
  SECTION("a chat model on few rows") {
    use_chat_model();
    CHECK(method() == "LoRA 0.0002");
  }
  SECTION("too little memory") {
    fits = [](const Settings& asked) { return asked.model.lora || asked.data.max_length != 128; };
    CHECK(method() == "LoRA 0.0002");
  }
}

TEST_CASE_METHOD(InitFolder, "a small file still gets enough steps") {
  const auto schedule = [&](int rows, const Strings& overrides = {}) {
    const Settings chosen = draft("a.jsonl", pairs(rows), overrides).settings;
    return concat(chosen.train.epochs.value_or(0), " epochs of ", chosen.train.batch_size, ", warm-up ",
                  chosen.optimizer.warmup_ratio.value_or(0));
  };
  CHECK(schedule(1) == "10 epochs of 4, warm-up 0.1");
  CHECK(schedule(20) == "8 epochs of 4, warm-up 0.1");
  CHECK(schedule(20, {"train.steps=1"}) == "0 epochs of 4, warm-up 0");
  CHECK(schedule(20, {"optimizer.warmup_steps=2", "train.batch_size=2"}) == "4 epochs of 2, warm-up 0");
  CHECK(schedule(3100) == "3 epochs of 8, warm-up 0.03");
  uses_gpu = true;
  CHECK(schedule(3100) == "3 epochs of 32, warm-up 0.1");
}

TEST_CASE_METHOD(InitFolder, "the user's keys win and are written, also at their defaults") {
  const InitResult result = draft("a.jsonl", pairs(100),
                                  {"train.batch_size=8", "optimizer.learning_rate=1e-3", "data.max_length=77",
                                   R"(model.lora={"rank": 4})", "train.seed=0", "output_dir=/elsewhere/run"});
  for (const char* member : {R"("batch_size": 8)", R"("learning_rate": 0.001)", R"("max_length": 77)", R"("rank": 4)",
                             R"("seed": 0)", R"("output_dir": "/elsewhere/run")"}) {
    CHECK_THAT(result.text, ContainsSubstring(member));
  }
}

TEST_CASE_METHOD(InitFolder, "paths start from the config's folder, and the run's folder is a new one") {
  CHECK_THAT(draft("data/My rows.v2.jsonl", pairs(5)).text,
             ContainsSubstring(R"("from": "org/Tiny_1.5")") &&
                 ContainsSubstring(R"("train": "data/My rows.v2.jsonl")") &&
                 ContainsSubstring(R"("output_dir": "runs/tiny-1-5-my-rows")"));
  folder.write("runs/tiny-1-5-a/config.json", "{}");
  CHECK(draft("a.jsonl", pairs(5)).settings.output_dir == root / "runs/tiny-1-5-a-2");
  CHECK_THAT(draft("~/a.jsonl", pairs(5)).text, ContainsSubstring(R"("train": "./~/a.jsonl")"));

  folder.write("base/config.json", "{}");
  const Strings local{"model.from=" + (root / "base").native()};
  CHECK_THAT(draft("a.jsonl", pairs(5), local).text, ContainsSubstring(R"("from": "./base")"));
  config_name = "new/run.json";
  CHECK_THAT(draft("a.jsonl", pairs(5), local).text,
             ContainsSubstring(R"("from": "../base")") && ContainsSubstring(R"("train": "../a.jsonl")"));
  folder.write("new/org/Tiny_1.5/config.json", "{}");
  CHECK_THROWS_WITH(draft("a.jsonl", pairs(5)), ContainsSubstring("write the config in another folder"));
}

}  // namespace
}  // namespace ckpt::testing
