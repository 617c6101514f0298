#include <CLI/CLI.hpp>
#include <iostream>
#include <map>

#include "base/log.h"
#include "commands.h"
#include "config/load.h"
#include "train/trainer.h"
#include "train/training_run.h"

namespace ckpt {
namespace {

constexpr const char* kExamples = R"(Examples:
  ckpt-train --config configs/t5-small.json
  ckpt-train --config run.json --set optimizer.learning_rate=1e-4 --set output_dir=runs/slower
  ckpt-train preview --config run.json
  ckpt-train export runs/slower --to my-model --dtype bf16)";

ExitCode run_command(int argc, char** argv) {
  CLI::App app("Fine-tunes T5 and GPT-2 models from one JSON config. Run it again, and it goes on where it stopped.",
               "ckpt-train");
  app.footer(kExamples);
  app.set_version_flag("--version", "ckpt-train " CKPT_VERSION);
  app.require_subcommand(0, 1);
  const CLI::Range positive(int64_t{1}, std::numeric_limits<int64_t>::max(), "1 OR MORE");

  RunRequest request;
  const auto add_overrides = [&](CLI::App* command) {
    command->add_option("--set", request.overrides, "Override one key; repeatable")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  };
  const auto add_config = [&](CLI::App* command) {
    CLI::Option* option = command->add_option("--config", request.config, "The JSON config")->type_name("FILE");
    add_overrides(command);
    return option;
  };
  add_config(&app);
  app.add_option("--resume", request.resume, "Go on from this checkpoint, or this run's newest")->type_name("FOLDER");
  app.add_option("--allow-change", request.allowed_changes, "Let a resume change this key; repeatable")
      ->type_name("KEY")
      ->allow_extra_args(false);
  app.add_option("--stop-after", request.stop_after, "Save and exit after this step")->check(positive);

  int64_t rows = 5;
  bool as_json = false;
  CLI::App* preview = app.add_subcommand("preview", "Show training rows as the model sees them");
  add_config(preview)->required();
  preview->add_option("--rows", rows, "How many")->check(positive)->capture_default_str();
  preview->add_flag("--json", as_json, "Print input_ids and labels, one row a line");

  std::filesystem::path folder;
  CLI::App* eval = app.add_subcommand("eval", "Print the loss on data.eval, without training");
  add_config(eval)->required();
  eval->add_option("--model", folder, "Evaluate this model instead of the config's")->check(CLI::ExistingDirectory);

  std::filesystem::path checkpoint;
  std::string type = "fp32";
  const std::map<std::string, StoredType> types{
      {"fp32", StoredType::kFp32}, {"bf16", StoredType::kBf16}, {"fp16", StoredType::kFp16}};
  CLI::App* exporter = app.add_subcommand("export", "Write a checkpoint as a Hugging Face model folder");
  exporter->add_option("checkpoint", checkpoint, "A checkpoint, or a run for its newest")->required();
  exporter->add_option("--to", folder, "A new or empty folder")->type_name("FOLDER")->required();
  exporter->add_option("--dtype", type, "How to store weights")->check(CLI::IsMember(types))->capture_default_str();
  add_overrides(exporter);

  std::vector<std::filesystem::path> runs;
  bool as_csv = false;
  CLI::App* reporter = app.add_subcommand("report", "Compare runs: their settings, status, best metric and cost");
  reporter->add_option("runs", runs, "Each run's output_dir")->type_name("FOLDER")->required();
  reporter->add_flag("--csv", as_csv, "Print CSV with exact figures, safe to open in a spreadsheet");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& asked_for_text) {
    app.exit(asked_for_text);
    return ExitCode::kDone;
  } catch (const CLI::ParseError& error) {
    throw InputError(error.what(), "; see --help");
  }

  if (*preview) {
    preview_command(load_settings(request.config, request.overrides), rows, as_json);
  } else if (*eval) {
    eval_command(load_settings(request.config, request.overrides), folder);
  } else if (*exporter) {
    export_command(checkpoint, request.overrides, folder, types.at(type));
  } else if (*reporter) {
    report_command(runs, as_csv);
  } else {
    return run_training(request);
  }
  if (!std::cout.flush()) throw RunError("cannot write to standard output");
  return ExitCode::kDone;
}

ExitCode report(const std::exception& error) {
  if (const std::string advice = out_of_memory_advice(error); !advice.empty()) {
    log::write(log::Level::kError, advice);
    return ExitCode::kOutOfMemory;
  }
  log::write(log::Level::kError, plain_message(error));
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr ? ours->code() : ExitCode::kFailed;
}

}  // namespace
}  // namespace ckpt

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): if reporting fails, nothing more can be said
  try {
    return static_cast<int>(ckpt::run_command(argc, argv));
  } catch (const std::exception& error) {
    return static_cast<int>(ckpt::report(error));
  }
}
