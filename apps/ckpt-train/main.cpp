#include <CLI/CLI.hpp>
#include <iostream>
#include <map>

#include "base/log.h"
#include "base/process_setup.h"
#include "comm/library_versions.h"
#include "commands.h"
#include "config/describe_keys.h"
#include "config/load.h"
#include "config/schema.h"
#include "device/torch_error.h"
#include "launching.h"
#include "train/training_run.h"

namespace ckpt {
namespace {

constexpr const char* kExamples = R"(From a model and a file to a conversation:
  ckpt-train init --model HuggingFaceTB/SmolLM2-135M-Instruct --data rows.jsonl --set output_dir=runs/first
  ckpt-train --config run.json
  ckpt-train chat --model runs/first

More examples:
  ckpt-train --set model.from=google/flan-t5-small --set data.train=pairs.jsonl --set output_dir=runs/t5
  ckpt-train --config run.json --nproc 4 --set optimizer.learning_rate=1e-4 --set output_dir=runs/slower
  ckpt-train plan --config run.json --gpus 2 --set memory.budget=22GiB
  ckpt-train generate --model runs/t5 --input prompts.txt --num-beams 4
  ckpt-train export runs/t5 --to my-model --dtype bf16

`ckpt-train keys` lists what a config or --set can hold, and `ckpt-train keys WORD` searches it, also by the names
that other trainers use.)";

constexpr int kMostLocalRanks = 1024;

void flush_results() {
  if (!std::cout.flush()) throw RunError("cannot write to standard output");
}

/// Each `add_` method declares a command's options, and what running it means.
class CommandLine {
 public:
  explicit CommandLine(char** arguments) : arguments_(arguments) {
    app_.footer(kExamples);
    app_.set_version_flag("--version", [] { return "ckpt-train " CKPT_VERSION " (" + library_versions() + ")"; });
    app_.require_subcommand(0, 1);
    add_training();
    add_init_and_keys();
    add_plan_and_check();
    add_doctor();
    add_preview();
    add_eval();
    add_generate();
    add_chat();
    add_export_and_inspect();
    add_report_and_schema();
  }

  ExitCode run(int count) {
    try {
      app_.parse(count, arguments_);
    } catch (const CLI::Success& asked_for_text) {
      app_.exit(asked_for_text);
      return ExitCode::kDone;
    } catch (const CLI::ExtrasError& error) {
      throw InputError(error.what(), "; training takes no command, keys are given as --set KEY=VALUE; see --help");
    } catch (const CLI::ParseError& error) {
      throw InputError(error.what(), "; see --help");
    }
    if (app_.get_subcommands().empty()) {
      ignore_write_signals();  // Training outlives whatever reads its log, which Ctrl-C on a pipeline ends first.
      return run_on_ranks(
          nproc_, [&] { return peek_at_training(request_); }, arguments_,
          [&](Ranks& ranks) { return run_training(request_, ranks); });
    }
    actions_.at(app_.get_subcommands().front())();
    flush_results();
    return outcome_;
  }

 private:
  void add_training() {
    add_config(app_);
    add_nproc(app_);
    app_.add_option("--resume", request_.resume, "Go on from this checkpoint, or this run's newest")
        ->type_name("FOLDER");
    app_.add_option("--allow-change", request_.allowed_changes, "Let a resume change this key; repeatable")
        ->type_name("KEY")
        ->allow_extra_args(false);
    app_.add_option("--stop-after", request_.stop_after, "Save and exit after this step")->check(positive_);
  }

  void add_init_and_keys() {
    CLI::App& init = command("init", "Write a config that fits a model and its data", [this] {
      request_.overrides.insert(request_.overrides.begin(), {"model.from=" + model_, "data.train=" + data_});
      init_command(settings(), request_.overrides, new_config_);
    });
    init.add_option("--model", model_, "A Hub id, or the folder of a model, an adapter or a run")->required();
    init.add_option("--data", data_, "The training rows: a file, a glob or an hf:// address")->required();
    init.add_option("--to", new_config_, "A new file")->type_name("FILE")->capture_default_str();
    add_overrides(init);

    CLI::App& keys = command("keys", "List the keys of a config", [this] { std::cout << describe_keys(word_); });
    keys.add_option("word", word_, "Only the keys that have this word, or that another trainer calls so");
  }

  void add_plan_and_check() {
    CLI::App& plan = command("plan", "Show where memory will go, and what will be recomputed and offloaded",
                             [this] { plan_command(settings(), {gpus_, nproc_, card_, as_json_, machines_}); });
    add_config(plan);
    plan.add_option("--gpus", gpus_, "Plan for this many GPUs; with memory.budget set, none need be here")
        ->check(CLI::Range(1, 1 << 20))
        ->excludes(add_nproc(plan));
    plan.add_option("--machines", machines_,
                    "Spread those GPUs over this many machines; by default one, or 8 GPUs each if that divides them")
        ->check(CLI::Range(1, 1 << 20))
        ->needs("--gpus");
    plan.add_option("--card", card_, "Estimate the time on this GPU, such as H100 or \"RTX 4090\"")
        ->type_name("NAME")
        ->needs("--gpus");
    plan.add_flag("--json", as_json_, "Print the figures in bytes");

    CLI::App& check = command("check", "Measure one batch with and without recomputation", [this] {
      Ranks alone({});
      check_command(settings(), as_json_, alone);
    });
    add_config(check);
    check.add_flag("--json", as_json_, "Print the figures in bytes");
  }

  void add_doctor() {
    CLI::App& doctor = command("doctor", "Check the driver, the GPUs, NCCL and every kernel", [this] {
      outcome_ = run_on_ranks(
          nproc_, [] { return TrainSettings(); }, arguments_,
          [this](Ranks& ranks) {
            const ExitCode code = doctor_command(as_json_, ranks);
            flush_results();
            return code;
          });
    });
    add_nproc(doctor);
    doctor.add_flag("--json", as_json_, "Print the findings as JSON");
  }

  void add_preview() {
    CLI::App& preview = command("preview", "Show training rows as the model sees them",
                                [this] { preview_command(settings(), rows_, as_json_); });
    add_config(preview);
    preview.add_option("--rows", rows_, "How many")->check(positive_)->capture_default_str();
    preview.add_flag("--json", as_json_, "Print input_ids and labels, one row a line");
  }

  void add_eval() {
    CLI::App& eval = command("eval", "Print the metrics on data.eval, without training", [this] {
      EvalRequest request{folder_, predictions_, std::nullopt};
      if (request_.config.empty() && !folder_.empty()) {
        request_.overrides.insert(request_.overrides.begin(), "model.from=" + folder_.string());
        request.overrides_alone = request_.overrides;
      }
      on_ranks(settings(), [&](const Settings& given, Ranks& ranks) { eval_command(given, request, ranks); });
    });
    add_config(eval);
    add_nproc(eval);
    eval.add_option("--model", folder_, "Evaluate this run, checkpoint, model or adapter instead of the config's")
        ->check(CLI::ExistingDirectory);
    eval.add_option("--predictions", predictions_, "Where to save generated text; by default in output_dir")
        ->type_name("FILE");
  }

  void add_generate() {
    CLI::App& generate = command("generate", "Answer or continue each prompt of a file", [this] {
      on_ranks(inference_settings(),
               [this](const Settings& /*given*/, Ranks& ranks) { generate_command(generation_, ranks); });
    });
    add_inference(generate);
    generate
        .add_option("--input", generation_.input.path,
                    "One prompt a line, or rows in a .jsonl file; - for standard input")
        ->type_name("FILE")
        ->required();
    generate.add_flag("--rows", generation_.input.has_rows,
                      "The input holds rows as in training, such as a CSV file or JSONL on standard input");
    generate.add_option("--batch-size", generation_.batch_size, "The most prompts at once")
        ->check(positive_)
        ->capture_default_str();
  }

  void add_chat() {
    CLI::App& chat = command("chat", "Talk to a model in the terminal", [this] {
      if (!nproc_) nproc_ = 1;  // More GPUs would not make one answer faster.
      on_ranks(inference_settings(),
               [this](const Settings& /*given*/, Ranks& ranks) { chat_command(generation_.inference, ranks); });
    });
    add_inference(chat);
    chat.add_option("--system", generation_.inference.system_prompt,
                    "The system prompt, in place of the one that the model was trained with")
        ->type_name("TEXT");
  }

  void add_inference(CLI::App& to) {
    GenerationOverrides& search = generation_.inference.search;
    to.add_option("--model", model_, "A run, a checkpoint, a model's or an adapter's folder, or a Hub id")->required();
    to.add_option("--max-new-tokens", search.max_new_tokens, "This and the next four override generation_config.json");
    to.add_option("--num-beams", search.num_beams, "Search with this many beams");
    to.add_option("--temperature", search.temperature, "Sample at this temperature; 0 for no sampling");
    to.add_option("--top-k", search.top_k, "Sample among this many tokens; 0 for all");
    to.add_option("--top-p", search.top_p, "Sample among the likeliest tokens that have this probability together");
    to.add_option("--seed", search.seed, "For sampling")->capture_default_str();
    to.add_flag_function(
        "--chat,!--no-chat", [this](int64_t count) { generation_.inference.as_chat = count > 0; },
        "Whether a prompt is a user's turn in the model's chat format; by default as in training");
    add_overrides(to);
    add_nproc(to);
  }

  void add_export_and_inspect() {
    static const std::map<std::string, StoredType> types{
        {"fp32", StoredType::kFp32}, {"bf16", StoredType::kBf16}, {"fp16", StoredType::kFp16}};
    CLI::App& exporter = command("export", "Write a checkpoint as a Hugging Face model folder", [this] {
      export_command(checkpoint_, request_.overrides, folder_, {types.at(type_), merge_lora_});
    });
    CLI::App& inspect = command("inspect", "Describe a checkpoint", [this] { inspect_command(checkpoint_, verify_); });
    for (CLI::App* each : {&exporter, &inspect}) {
      each->add_option("checkpoint", checkpoint_, "A checkpoint, or a run for its newest")->required();
    }
    exporter.add_option("--to", folder_, "A new or empty folder")->type_name("FOLDER")->required();
    exporter.add_option("--dtype", type_, "How to store weights")->check(CLI::IsMember(types))->capture_default_str();
    exporter.add_flag("--merge-lora", merge_lora_, "Write the whole model with its adapter added in");
    add_overrides(exporter);
    inspect.add_flag("--verify", verify_, "Read and check every byte");
  }

  void add_report_and_schema() {
    CLI::App& report = command("report", "Compare runs: their settings, status, best metric and cost",
                               [this] { report_command(runs_, as_csv_); });
    report.add_option("runs", runs_, "Each run's output_dir, or a sweep's folder")->type_name("FOLDER")->required();
    report.add_flag("--csv", as_csv_, "Print CSV with exact figures, safe to open in a spreadsheet");
    command("schema", "Print the JSON Schema of a config, for editors", [] { std::cout << config_schema(); });
  }

  CLI::App& command(const char* name, const char* description, std::function<void()> action) {
    CLI::App* added = app_.add_subcommand(name, description);
    added->footer("");
    actions_[added] = std::move(action);
    return *added;
  }

  void add_overrides(CLI::App& to) {
    to.add_option("--set", request_.overrides, "Set one key; repeatable. `ckpt-train keys` lists them")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  }

  void add_config(CLI::App& to) {
    to.add_option("--config", request_.config, "The JSON config; without one, --set gives every key")
        ->type_name("FILE");
    add_overrides(to);
  }

  CLI::Option* add_nproc(CLI::App& to) {
    return to.add_option("--nproc", nproc_, "Ranks on this machine; by default one for each visible GPU")
        ->check(CLI::Range(1, kMostLocalRanks));
  }

  Settings settings() const { return load_settings(request_.config, request_.overrides); }

  Settings inference_settings() {
    request_.overrides.push_back("model.from=" + model_);
    generation_.inference.overrides = request_.overrides;
    return settings();
  }

  void on_ranks(const Settings& given, const std::function<void(const Settings&, Ranks&)>& work) {
    outcome_ = run_on_ranks(
        nproc_, [&] { return given.train; }, arguments_,
        [&](Ranks& ranks) {
          work(given, ranks);
          flush_results();
          return ExitCode::kDone;
        });
  }

  char** arguments_;
  CLI::App app_{
      "Fine-tunes T5, BART, Llama, Qwen, Gemma, Mistral, Phi and other models from one JSON config. Run it again, and "
      "it goes on where it stopped.",
      "ckpt-train"};
  const CLI::Range positive_{int64_t{1}, std::numeric_limits<int64_t>::max(), "1 OR MORE"};
  std::map<const CLI::App*, std::function<void()>> actions_;
  ExitCode outcome_ = ExitCode::kDone;

  RunRequest request_;
  GenerateRequest generation_;
  std::optional<int> nproc_, gpus_, machines_;
  std::filesystem::path checkpoint_, folder_, predictions_;
  std::vector<std::filesystem::path> runs_;
  std::filesystem::path new_config_ = "run.json";
  std::string model_, data_, word_, card_, type_ = "fp32";
  int64_t rows_ = 5;
  bool as_json_ = false, as_csv_ = false, merge_lora_ = false, verify_ = false;
};

}  // namespace
}  // namespace ckpt

int main(int argc, char** argv) {
  ckpt::reserve_standard_streams();
  try {
    return static_cast<int>(ckpt::CommandLine(argv).run(argc));
  } catch (const std::exception& error) {
    const ckpt::Error shown = ckpt::as_error(error);
    ckpt::log::write(ckpt::log::Level::kError, shown.what());
    return static_cast<int>(shown.code());
  }
}
