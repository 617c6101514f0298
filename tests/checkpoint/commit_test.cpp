#include <sys/wait.h>
#include <unistd.h>

#include "checkpoint/file_faults.h"
#include "checkpoint/fixtures.h"
#include "support/catch.h"

namespace ckpt::testing {
namespace {

namespace fs = std::filesystem;

Names checkpoints_of(const ScratchFolder& run) {
  return names_in(run.path() / "checkpoints");
}

int64_t newest_step(const ScratchFolder& run) {
  return CheckpointFolder(run.path()).newest_whole().value().record().step;
}

/// What a save of step 2 does when it takes the place of step 1.
Names operations_of_a_save() {
  const ScratchFolder run;
  save_step(run, 1);
  const FileFaults faults(run.path() / "checkpoints");
  save_step(run, 2, /*keep=*/1);
  return faults.operations();
}

/// Whatever stopped the save of step 2, all that is visible is whole and the run can go on.
void check_recovery(const ScratchFolder& run) {
  for (const std::string& name : checkpoints_of(run)) {
    if (!name.starts_with('.')) CHECK(holds_pattern(Checkpoint(run.path() / "checkpoints" / name), small_tensors()));
  }
  CHECK(newest_step(run) >= 1);
  save_step(run, 3, /*keep=*/1);
  CHECK(checkpoints_of(run) == Names{"step-000003"});
}

// Killing a process cannot reveal a missing fsync, so the order that protects against power loss is pinned here.
TEST_CASE("a save syncs its files and their folder, renames, syncs the parent, and only then prunes") {
  const std::string shard = concat(".step-000002.tmp/", kShard);
  const std::string manifest = concat(".step-000002.tmp/", kManifestFile);
  CHECK(operations_of_a_save() == Names{"mkdir .step-000002.tmp", "fsync .", "create " + shard, "write " + shard,
                                        "write " + shard, "write " + shard, "fsync " + shard, "close " + shard,
                                        "create " + manifest, "write " + manifest, "fsync " + manifest,
                                        "close " + manifest, "fsync .step-000002.tmp", "rename step-000002", "fsync .",
                                        "rename .step-000001.old", "fsync ."});
}

TEST_CASE("an error in any operation of a save is reported and loses nothing") {
  const Fault fault = GENERATE(Fault::kNoSpace, Fault::kIoError);
  const Names operations = operations_of_a_save();
  const size_t pruning = std::ranges::find(operations, "rename .step-000001.old") - operations.begin();
  for (size_t victim = 0; victim < operations.size(); ++victim) {
    CAPTURE(operations[victim]);
    const ScratchFolder run;
    const fs::path older = save_step(run, 1);
    std::string message;
    try {
      const FileFaults faults(run.path() / "checkpoints", fault, victim);
      save_step(run, 2, /*keep=*/1);
    } catch (const RunError& error) {
      message = error.what();
    }
    if (victim < pruning) {
      CHECK_THAT(message, ContainsSubstring(run.path()));
      CHECK_THAT(message, ContainsSubstring(fault == Fault::kNoSpace ? "free some space" : "Input/output error"));
      CHECK(holds_pattern(Checkpoint(older), small_tensors()));
      CHECK(checkpoints_of(run).front() == "step-000001");
    } else {
      CHECK(message.empty());
      CHECK(newest_step(run) == 2);
    }
    check_recovery(run);
  }
}

TEST_CASE("a short write is continued") {
  const Names operations = operations_of_a_save();
  for (size_t victim = 0; victim < operations.size(); ++victim) {
    if (!operations[victim].starts_with("write")) continue;
    const ScratchFolder run;
    save_step(run, 1);
    const FileFaults faults(run.path() / "checkpoints", Fault::kShortWrite, victim);
    CHECK(holds_pattern(Checkpoint(save_step(run, 2, /*keep=*/1)), small_tensors()));
    CHECK(faults.operations().size() == operations.size() + 1);
  }
}

TEST_CASE("a process that dies at any operation of a save loses nothing") {
  const Names operations = operations_of_a_save();
  for (size_t victim = 0; victim < operations.size(); ++victim) {
    CAPTURE(operations[victim]);
    const ScratchFolder run;
    save_step(run, 1);
    const pid_t child = fork();
    if (child == 0) {
      const FileFaults faults(run.path() / "checkpoints", Fault::kDeath, victim);
      save_step(run, 2, /*keep=*/1);
      _exit(0);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    REQUIRE(WEXITSTATUS(status) == kDeathStatus);
    check_recovery(run);
  }
}

TEST_CASE("a checkpoint whose ranges leave a gap is never committed") {
  const ScratchFolder run;
  Channel alone;
  const SaveRequest request{record_at(1), small_tensors(), {{0, 0, 15}, {1, 0, 9}}, {}, pattern};
  CHECK_THROWS_WITH(CheckpointFolder(run.path()).save(request, alone), ContainsSubstring("9 of 15"));
  CHECK(checkpoints_of(run).empty());
}

TEST_CASE("the best checkpoint is kept besides the newest") {
  const ScratchFolder run;
  for (int64_t step = 8; step <= 11; ++step) {
    RunRecord record = record_at(step);
    record.best = {8, 0.1 + 0.2, step - 8};
    save_whole(run, record, small_tensors(), pattern, 1);
  }
  CHECK(checkpoints_of(run) == Names{"step-000008", "step-000011"});
  const BestEvaluation best = CheckpointFolder(run.path()).newest_whole().value().record().best.value();
  CHECK(best.value == 0.1 + 0.2);
  CHECK(best.evaluations_since == 3);
}

TEST_CASE("a disk with no room for a checkpoint is refused before anything is written") {
  const ScratchFolder run;
  const CheckpointFolder folder(run.path() / "new" / "output");
  CHECK_NOTHROW(folder.require_room(1000, 3, 400));
  CHECK_THROWS_WITH(folder.require_room(int64_t{1} << 58, 3, 400), ContainsSubstring("free some space"));
  CHECK(names_in(run.path()).empty());
}

TEST_CASE("a source that throws leaves no trace") {
  const ScratchFolder run;
  const auto failing = [](size_t tensor, int64_t first, std::span<float> out) {
    if (tensor == 1) throw RunError("the device is gone");
    pattern(tensor, first, out);
  };
  CHECK_THROWS_WITH(save_whole(run, record_at(1), small_tensors(), failing, 1), "the device is gone");
  CHECK(checkpoints_of(run).empty());
}

TEST_CASE("a run that has committed nothing has no checkpoint") {
  const ScratchFolder run;
  CHECK_FALSE(CheckpointFolder(run.path() / "absent").newest_whole());
  CHECK(names_in(run.path()).empty());
  run.write("checkpoints/.step-000001.tmp/manifest.json", "");
  CHECK_FALSE(CheckpointFolder(run.path()).newest_whole());
}

TEST_CASE("pruning goes by step number and leaves other files alone") {
  const ScratchFolder run;
  run.write("checkpoints/step-000001.backup/notes", "");
  save_step(run, 999'998);
  const fs::path touched = save_step(run, 999'999);
  save_step(run, 1'000'000);
  fs::last_write_time(touched, fs::last_write_time(touched) + std::chrono::hours(1));
  CHECK(newest_step(run) == 1'000'000);
  CHECK(checkpoints_of(run) == Names{"step-000001.backup", "step-1000000", "step-999999"});
  save_step(run, 1'000'001);
  CHECK(checkpoints_of(run) == Names{"step-000001.backup", "step-1000000", "step-1000001"});
}

TEST_CASE("a run falls back behind damaged checkpoints and then replaces them") {
  const ScratchFolder run;
  save_step(run, 10, 3);
  flip_last_bit(run, save_step(run, 20, 3) / kShard);
  fs::remove(save_step(run, 30, 3) / kManifestFile);
  CHECK(newest_step(run) == 10);

  save_step(run, 15, /*keep=*/1);
  CHECK(checkpoints_of(run) == Names{"step-000015", "step-000020", "step-000030"});
  CHECK(newest_step(run) == 15);
  save_step(run, 20, /*keep=*/1);
  CHECK(checkpoints_of(run) == Names{"step-000020", "step-000030"});
  CHECK(newest_step(run) == 20);
}

TEST_CASE("a checkpoint under another step's name is passed over") {
  const ScratchFolder run;
  fs::copy(save_step(run, 1), run.path() / "checkpoints/step-000009");
  save_step(run, 2);
  CHECK(newest_step(run) == 2);
}

TEST_CASE("a run with only damaged checkpoints does not start again") {
  const ScratchFolder run;
  flip_last_bit(run, save_step(run, 1) / kShard);
  CHECK_THAT(refusal([&] { CheckpointFolder(run.path()).newest_whole(); }),
             ContainsSubstring("wrong checksum") && ContainsSubstring("to train from the start"));
}

TEST_CASE("a checkpoint of a newer format is neither passed over nor replaced") {
  const ScratchFolder run;
  save_step(run, 1);
  edit_manifest(run, save_step(run, 2), R"("version": 1)", R"("version": 2)");
  CHECK_THROWS_AS(newest_step(run), NewerFormatError);
  CHECK_THROWS_AS(save_step(run, 2), NewerFormatError);
}

TEST_CASE("a whole checkpoint is never written over") {
  const ScratchFolder run;
  const fs::path folder = save_step(run, 1);
  const FileFaults faults(run.path());
  CHECK(save_step(run, 1) == folder);
  RunRecord other = record_at(1);
  other.data_fingerprint = "other rows";
  CHECK_THROWS_AS(save_whole(run, other, small_tensors(), pattern, 1), RunError);
  CHECK(faults.operations().empty());
}

TEST_CASE("a path names one checkpoint, or a run's newest whole one") {
  const ScratchFolder run;
  const fs::path first = save_step(run, 1, 3);
  const fs::path second = save_step(run, 2, 3);
  const fs::path damaged = save_step(run, 3, 3);
  flip_last_bit(run, damaged / kShard);
  const auto refusal_of = [](const fs::path& path) { return refusal([&] { open_checkpoint_or_run(path); }); };

  CHECK(open_checkpoint_or_run(first / "").folder() == first);
  CHECK(open_checkpoint_or_run(run.path()).folder() == second);
  CHECK(open_checkpoint_or_run(run.path() / "checkpoints").folder() == second);
  CHECK_THAT(refusal_of(damaged), ContainsSubstring("wrong checksum"));
  fs::remove(damaged / kManifestFile);
  CHECK_THAT(refusal_of(damaged), ContainsSubstring("is damaged"));
  CHECK_THAT(refusal_of(run.path() / "absent"), ContainsSubstring("is not a folder"));
  CHECK_THAT(refusal_of(run.write("model/config.json", "").parent_path()), ContainsSubstring("holds no checkpoint"));

  fs::rename(first, run.path() / "moved");
  CHECK(holds_pattern(open_checkpoint_or_run(run.path() / "moved"), small_tensors()));
}

}  // namespace
}  // namespace ckpt::testing
