#include <random>

#include "checkpoint/fixtures.h"
#include "checkpoint/shard_writer.h"
#include "support/catch.h"

namespace ckpt::testing {
namespace {

namespace fs = std::filesystem;

static_assert(std::is_nothrow_move_constructible_v<Checkpoint> && std::is_move_assignable_v<Checkpoint>);

/// Has three shards, whole and divided tensors, short chunks and a bf16 tensor. It must never be written again.
fs::path version_1_fixture() {
  return fs::path(CKPT_FIXTURES) / "version-1";
}

std::string refusal_of(const fs::path& folder) {
  return refusal([&] { Checkpoint(folder).verify(); });
}

TEST_CASE("a checkpoint of format version 1 is read by every build") {
  const Checkpoint checkpoint = open_checkpoint_or_run(version_1_fixture());
  CHECK(holds_pattern(checkpoint, {{"weights/w", {3, 5}}, {"weights/b", {5}}, {"first_moment/w", {3, 5}}}));
  const RunRecord& record = checkpoint.record();
  CHECK(record.step == 200);
  CHECK(record.data_position.epoch == 2);
  CHECK(record.data_position.index == 17);
  CHECK(record.settings_json == "{\"train\": {\"seed\": 3}}\n");
  CHECK(record.model_config_json == R"({"model_type": "t5"})");
  CHECK(record.base_commit == "commit");
  CHECK(record.frozen_fingerprint == "frozen");
  CHECK(record.data_fingerprint == "data");
}

TEST_CASE("a save comes back in any range, and a read verifies only the chunks that it touches") {
  const ScratchFolder run;
  const int64_t size = kPieceElements + kChunkElements + 7;
  const std::vector<TensorSpec> tensors{{"one", {}}, {"none", {0, 3}}, {"large", {size}}};
  const fs::path folder = save_whole(run, record_at(200), tensors, pattern, 1);
  CHECK(folder == run.path() / "checkpoints/step-000200");
  CHECK(names_in(folder) == Names{kManifestFile, kShard});

  const Checkpoint checkpoint(folder);
  CHECK(same_record(checkpoint.record(), record_at(200)));
  CHECK(holds_pattern(checkpoint, tensors));
  CHECK(holds_pattern(checkpoint, "large", 2, kChunkElements - 3, kChunkElements + 5));
  CHECK(checkpoint.find("absent") == nullptr);
  CHECK_THROWS_AS(holds_pattern(checkpoint, "absent", 0, 0, 1), InputError);
  CHECK_THROWS_AS(holds_pattern(checkpoint, "large", 2, size - 1, 2), std::out_of_range);

  flip_last_bit(run, folder / kShard);
  CHECK(holds_pattern(checkpoint, "large", 2, size - 100, 93));
  CHECK_THAT(refusal([&] { holds_pattern(checkpoint, "large", 2, size - 100, 94); }),
             ContainsSubstring(concat("wrong checksum in large from element ", size - 7)));
}

TEST_CASE("any ranges, written to any number of shards, are read as any other ranges") {
  const std::vector<TensorSpec> tensors{{"a", {7, 5}}, {"b", {2}}, {"c", {3, 2, 4}}};
  const size_t shards = GENERATE(1, 2, 3, 16);
  const StoredType type = GENERATE(StoredType::kFp32, StoredType::kBf16);
  std::mt19937 random(shards);
  std::vector<std::vector<TensorRange>> owned(shards);
  for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    for (int64_t first = 0; first < tensors[tensor].elements();) {
      const int64_t count = std::min<int64_t>(1 + (random() % 11), tensors[tensor].elements() - first);
      owned[random() % shards].push_back({tensor, first, count});
      first += count;
    }
  }
  const ScratchFolder scratch;
  Manifest manifest{record_at(1), /*chunk_elements=*/4, {}, {}};
  for (size_t i = 0; i < shards; ++i)
    write_shard(scratch.path() / concat(i), tensors, type, owned[i], pattern, manifest);
  scratch.write(kManifestFile, encode_manifest(manifest));

  const Checkpoint checkpoint(scratch.path());
  CHECK(holds_pattern(checkpoint, tensors));
  for (int64_t first = 0; first <= 35; ++first) {
    for (int64_t count = 0; first + count <= 35; ++count) REQUIRE(holds_pattern(checkpoint, "a", 0, first, count));
  }
}

TEST_CASE("a change to any byte, or to the length of any file, is noticed") {
  const ScratchFolder run;
  const fs::path folder = save_step(run, 1);
  const fs::path file = folder / GENERATE(kManifestFile, kShard);
  const std::string good = read_text_file(file);
  for (size_t i = 0; i < good.size(); ++i) {
    std::string flipped = good;
    flipped[i] ^= 1 << (i % 8);
    rewrite(run, file, flipped);
    REQUIRE_THAT(refusal_of(folder), ContainsSubstring("is damaged (") && ContainsSubstring(file.filename()));
    rewrite(run, file, good.substr(0, i));
    REQUIRE_THAT(refusal_of(folder), ContainsSubstring("is damaged (") && ContainsSubstring(file.filename()));
  }
  rewrite(run, file, good + '\n');
  CHECK_THAT(refusal_of(folder), ContainsSubstring("is damaged"));
  fs::remove(file);
  CHECK_THAT(refusal_of(folder), ContainsSubstring("is missing"));
}

TEST_CASE("a manifest with a right checksum must still make sense") {
  struct Case {
    const char *from, *to, *outcome;
  };
  const Case edit = GENERATE(values<Case>({
      {R"("version": 1)", R"("version": 1, "added_later": [1])", "accepted"},
      {R"("version": 1)", R"("version": 2)", "update ckpt-train"},
      {R"("version": 1)", R"("version": 0)", "format is unknown"},
      {R"("step":200)", R"("step":-1)", "\"step\" is missing or is not a valid number"},
      {R"("chunk_elements": 4)", R"("chunk_elements": 0)", "out of range"},
      {R"("chunk_elements": 4)", R"("chunk_elements": 1000000000000)", "out of range"},
      {R"("chunk_elements": 4)", R"("chunk_elements": 8)", "wrong number of checksums"},
      {R"({"shard-00000)", R"({"../shard-00000)", "outside the checkpoint"},
      {R"("file":"shard-00001)", R"("file":"../shard-00001)", "is not listed"},
      {R"("file":"shard-00001)", R"("file":"shard-00000)", "does not hold"},
      {R"("header_bytes":)", R"("header_bytes":99999999)", "impossibly large"},
      {R"("offset":6)", R"("offset":5)", "slices overlap"},
      {R"("offset":6)", R"("offset":7)", "leave a gap"},
      {R"("shape":[5])", R"("shape":[6])", "5 of 6 elements"},
      {R"("shape":[5])", R"("shape":[5,1])", "does not hold"},
      {R"("shape":[5])", R"("shape":[4294967296,4294967296])", "impossibly large"},
      {R"("BF16")", R"("F16")", "does not hold"},
      {R"("BF16")", R"("I16")", "dtype is unknown"},
  }));
  const ScratchFolder scratch;
  fs::copy(version_1_fixture(), scratch.path());
  edit_manifest(scratch, scratch.path(), edit.from, edit.to);
  CAPTURE(edit.to);
  CHECK_THAT(refusal_of(scratch.path()), ContainsSubstring(edit.outcome));
}

TEST_CASE("a randomly edited manifest is refused as bad input, or else gives the right values") {
  const ScratchFolder scratch;
  fs::copy(version_1_fixture(), scratch.path());
  const fs::path file = scratch.path() / kManifestFile;
  const std::string good = read_text_file(file);
  const std::string rest = good.substr(good.find('\n') + 1);
  const Names insertions{"", "0", "9", "-", ".5", "99999999999999999", "\"", "[", "{}", ",", "null", "\\", "\xFF"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  int read_back = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string edited = rest;
    const size_t place = random() % rest.size();
    edited.replace(place, trial % 3, insertions[random() % insertions.size()]);
    rewrite(scratch, file, good);
    edit_manifest(scratch, scratch.path(), rest, edited);
    if (refusal_of(scratch.path()) != "accepted") continue;
    ++read_back;
    REQUIRE(holds_pattern(Checkpoint(scratch.path()), "weights/w", 0, 0, 15));
  }
  CHECK(read_back > 0);
}

}  // namespace
}  // namespace ckpt::testing
