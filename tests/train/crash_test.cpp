// Whole runs, in which the Nth file operation of a save goes wrong, for every N.

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/hash.h"
#include "checkpoint/file_faults.h"
#include "comm/supervisor.h"
#include "report/metrics_lines.h"
#include "support/scratch_folder.h"
#include "support/tensor_catch.h"
#include "train/simulated_disk.h"
#include "train/training_run.h"

namespace ckpt::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using Loss = SimulatedDisk::Loss;

/// Each tensor is a write, so few train. The word table spans two ranks' shards.
constexpr const char* kConfig = R"({
  "model": {"architecture": {"model_type": "gpt2", "vocab_size": 300, "n_embd": 16, "n_head": 2, "n_layer": 1, "n_positions": 8},
            "freeze": ["*.h.*", "*.wpe.*", "*.bias"]},
  "data": {"train": "rows.jsonl"},
  "train": {"steps": 3, "batch_size": 2, "micro_batch_size": 1, "device": "cpu", "threads": 1},
  "optimizer": {"learning_rate": 0.01},
  "checkpoint": {"every_steps": 1, "keep": 1}
})";

struct Strike {
  int rank;
  Fault fault;
  size_t victim;
};

/// A run that has been stopped after step 1. Its next save is the asynchronous one of step 2.
class StoppedRun {
 public:
  explicit StoppedRun(int ranks) : ranks_(ranks) {
    setenv("CKPT_TOKEN_CACHE", path("cache").c_str(), 1);
    scratch_.write("run.json", kConfig);
    scratch_.write("rows.jsonl", R"({"input_ids": [1, 299, 7]}
                                    {"input_ids": [290, 3, 3, 150]}
                                    {"input_ids": [5, 270]})");
    REQUIRE(train("whole") == ExitCode::kDone);
    REQUIRE(train("stopped", 1) == ExitCode::kDone);
  }

  /// Returns the operation that was struck; empty if it lies beyond the save of step 2.
  std::string try_strike(const Strike& strike) {
    for (const char* name : {"struck", "journal", "operation"}) fs::remove_all(path(name));
    fs::copy(path("stopped"), path("struck"), fs::copy_options::recursive);
    SimulatedDisk disk(path("struck"), path("journal"));
    const ExitCode outcome = train("struck", std::nullopt, &strike, &disk);
    std::string operation = read_text_file(path("operation"));
    if (operation.find("step-000003") != std::string::npos) return "";
    CAPTURE(ranks_, strike.rank, strike.fault, strike.victim, operation);
    check_outcome(strike, operation, outcome);
    for (const Loss loss : {Loss::kNothing, Loss::kContents, Loss::kContentsAndNames}) {
      if (loss == Loss::kNothing || strike.fault == Fault::kDeath) check_recovery(disk, loss);
    }
    return operation;
  }

 private:
  fs::path path(const char* name) const { return fs::canonical(scratch_.path()) / name; }

  ExitCode train(const char* output, std::optional<int64_t> stop_after = {}, const Strike* strike = nullptr,
                 SimulatedDisk* disk = nullptr) {
    fs::remove(path("log"));
    const RunRequest request{path("run.json"), {}, {"output_dir=" + path(output).string()}, {}, stop_after};
    return supervise(ranks_, [&](const Launch& launch) {
      dup2(open(path("log").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
      const bool struck = strike != nullptr && strike->rank == launch.rank;
      FileFaults faults(path(output) / "checkpoints", struck ? strike->fault : Fault::kNone,
                        struck ? strike->victim : 0);
      faults.on_sync = [&](const fs::path& synced) {
        if (disk != nullptr) disk->sync(synced);
      };
      if (struck) faults.on_strike = [&](const std::string& operation) { scratch_.write("operation", operation); };
      return Ranks::run(launch, [&](Ranks& ranks) { return run_training(request, ranks); });
    });
  }

  void check_outcome(const Strike& strike, const std::string& operation, ExitCode outcome) {
    const std::string log = read_text_file(path("log"));
    pruning_ = strike.victim > 0 && (pruning_ || operation.ends_with(".old"));
    if (strike.fault == Fault::kDeath) {
      CHECK(static_cast<int>(outcome) == kDeathStatus);
    } else if (strike.fault == Fault::kShortWrite || pruning_) {
      CHECK(outcome == ExitCode::kDone);
    } else {
      CHECK(outcome == ExitCode::kFailed);
      const std::string error = concat("error: ", ranks_ > 1 ? concat("rank ", strike.rank, ": ") : "", "cannot ");
      CHECK_THAT(log, Contains(error) && Contains(path("struck").string()));
      CHECK(log.find("error: ", log.find("error: ") + 1) == std::string::npos);
    }
  }

  void check_recovery(SimulatedDisk& disk, Loss loss) {
    CAPTURE(loss);
    fs::remove_all(path("left"));
    disk.recover(loss, path("left"));
    int visible = 0;
    for (const fs::path& checkpoint : list_folder(path("left") / "checkpoints")) {
      if (checkpoint.filename().string().starts_with('.')) continue;
      ++visible;
      CHECK_NOTHROW(Checkpoint(checkpoint).verify());
    }
    CHECK(visible > 0);
    CHECK(train("left") == ExitCode::kDone);
    CHECK(result_of("left") == result_of("whole"));
  }

  /// Every loss, and the bytes of the last checkpoint's tensors and of the model.
  std::vector<std::string> result_of(const char* output) const {
    std::vector<std::string> parts;
    std::ifstream metrics(path(output) / "metrics.jsonl");
    for_each_metrics_line(metrics, [&](const Json& line) { parts.push_back(line["loss"].dump()); });
    for (const char* folder : {"checkpoints/step-000003", "model"}) {
      for (const fs::path& file : list_folder(path(output) / folder)) {
        if (file.extension() == ".safetensors") parts.push_back(hash_hex(bytes_of(read_text_file(file))));
      }
    }
    return parts;
  }

  int ranks_;
  ScratchFolder scratch_;
  bool pruning_ = false;
};

TEST_CASE("whatever befalls any file operation of a save, the same command ends with the same bits") {
  const auto [ranks, rank] = GENERATE(table<int, int>({{1, 0}, {2, 0}, {2, 1}}));
  StoppedRun run(ranks);
  std::vector<std::string> operations;
  for (std::string struck; !(struck = run.try_strike({rank, Fault::kDeath, operations.size()})).empty();)
    operations.push_back(struck);
  CHECK(std::ranges::count(operations, concat("fsync .step-000002.tmp/shard-0000", rank, ".safetensors")) == 1);
  CHECK(std::ranges::count(operations, "rename step-000002") == (rank == 0 ? 1 : 0));

  for (size_t victim = 0; victim < operations.size(); ++victim) {
    for (const Fault fault : {Fault::kNoSpace, Fault::kIoError, Fault::kShortWrite}) {
      if (fault != Fault::kShortWrite || operations[victim].starts_with("write")) {
        CHECK(run.try_strike({rank, fault, victim}) == operations[victim]);
      }
    }
  }
}

}  // namespace
}  // namespace ckpt::testing
