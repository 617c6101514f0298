#include <random>
#include <thread>

#include "base/json_file.h"
#include "support/catch.h"
#include "support/scratch_folder.h"
#include "weights/fixtures.h"
#include "weights/safetensors_writer.h"
#include "weights/weight_files.h"

namespace ckpt::testing {
namespace {

static_assert(std::is_nothrow_move_constructible_v<WeightFiles> && std::is_move_assignable_v<WeightFiles>);

std::string length_prefix(uint64_t length) {
  return {reinterpret_cast<const char*>(&length), sizeof length};
}

std::string file_bytes(const std::string& header, size_t data_bytes) {
  return length_prefix(header.size()) + header + std::string(data_bytes, '\0');
}

std::string entry(const char* name, const char* dtype, const char* shape, const char* offsets) {
  return concat('"', name, R"(":{"dtype":")", dtype, R"(","shape":)", shape, R"(,"data_offsets":)", offsets, '}');
}

WeightFiles open(const ScratchFolder& scratch) {
  return WeightFiles(PlainFolder(scratch.path()));
}

std::string refusal_of(const ScratchFolder& scratch) {
  return refusal([&] { open(scratch); });
}

TEST_CASE("tensors of any size come back from a file, in whole or in part") {
  const StoredType type = GENERATE(StoredType::kFp32, StoredType::kBf16, StoredType::kFp16);
  const ScratchFolder scratch;
  const std::vector<TensorSpec> tensors{{"z", {3, 5}}, {"large", {kPieceElements + 3}}, {"none", {0, 4}}, {"one", {}}};
  const std::thread::id caller = std::this_thread::get_id();
  write_safetensors(scratch.path() / kSingleWeightsFile, tensors, type, [&](size_t tensor, int64_t first, auto out) {
    REQUIRE(std::this_thread::get_id() == caller);
    REQUIRE(std::ssize(out) <= kPieceElements);
    pattern(tensor, first, out);
  });

  const WeightFiles files = open(scratch);
  CHECK(holds_pattern(files, tensors));
  CHECK(holds_pattern(files, "large", 1, kPieceElements - 70'000, 70'002));
  CHECK(files.tensors().size() == 4);
  CHECK(std::ranges::is_sorted(files.tensors(), {}, &TensorSpec::name));
  CHECK(files.find("absent") == nullptr);
  CHECK_THROWS_AS(holds_pattern(files, "absent", 0, 0, 1), InputError);
  CHECK_THROWS_AS(holds_pattern(files, "z", 0, 14, 2), std::out_of_range);
  CHECK_THROWS_AS(holds_pattern(files, "z", 0, -1, 2), std::out_of_range);
}

TEST_CASE("a written file has the bytes that the format prescribes") {
  const ScratchFolder scratch;
  write_safetensors(scratch.path() / "file", {{"w", {1, 2}}}, StoredType::kBf16, pattern);
  const std::string header =
      R"({"__metadata__":{"format":"pt"},"w":{"data_offsets":[0,4],"dtype":"BF16","shape":[1,2]}})";
  CHECK(read_text_file(scratch.path() / "file") == length_prefix(88) + header + "\xFA\xC2\xF8\xC2");
  CHECK(encode_header({{"wide", {1, 2}}}, StoredType::kBf16).ends_with("}}     "));
}

TEST_CASE("tensors are equal by shape and by every value") {
  const ScratchFolder scratch;
  const int64_t size = 100'000;
  const std::vector<TensorSpec> tensors{{"a", {size}}, {"same", {size}}, {"folded", {2, size / 2}}, {"last", {size}}};
  write_safetensors(scratch.path() / kSingleWeightsFile, tensors, StoredType::kFp32,
                    [](size_t tensor, int64_t first, std::span<float> out) {
                      pattern(0, first, out);
                      if (tensor == 3) out.back() += 1;
                    });
  const WeightFiles files = open(scratch);
  CHECK(files.equal("a", "same"));
  CHECK_FALSE(files.equal("a", "folded"));
  CHECK_FALSE(files.equal("a", "last"));
}

TEST_CASE("a tensor of integers is listed but cannot be read") {
  const ScratchFolder scratch;
  scratch.write(kSingleWeightsFile, file_bytes('{' + entry("ids", "I64", "[2]", "[0,16]") + '}', 16));
  CHECK(open(scratch).tensors().at(0).name == "ids");
  CHECK_THAT(refusal([&] { holds_pattern(open(scratch), "ids", 0, 0, 1); }), ContainsSubstring("stored as I64"));
}

TEST_CASE("a sharded model is what its index lists") {
  const ScratchFolder scratch;
  write_safetensors(scratch.path() / "1", {{"a", {3}}, {"b", {4}}, {"unlisted", {1}}}, StoredType::kFp32, pattern);
  write_safetensors(scratch.path() / "2", {{"b", {5}}}, StoredType::kFp16, pattern);
  scratch.write(kWeightsIndexFile, R"({"weight_map": {"a": "1", "b": "2"}})");
  const WeightFiles files = open(scratch);
  CHECK(files.tensors().size() == 2);
  CHECK(holds_pattern(files, {{"a", {3}}}));
  CHECK(holds_pattern(files, {{"b", {5}}}));

  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"weight_map": {"a": "2"}})", "lacks the tensor a"},
      {R"({"weight_map": {"a": "3"}})", "lists 3, which is missing"},
      {R"({"weight_map": {"a": "../1"}})", "outside the model's folder"},
      {R"({"weight_map": {"a": "x/../../1"}})", "outside the model's folder"},
      {R"({"weight_map": {"a": "..\u0000"}})", "outside the model's folder"},
      {concat(R"({"weight_map": {"a": )", scratch.path() / "1", "}}"), "outside the model's folder"},
      {R"({"weight_map": {"a": 1}})", "not a valid string"},
      {R"({"metadata": {}})", "\"weight_map\" is missing"},
      {R"({"weight_map": {"a")", "valid JSON"}};
  for (const auto& [index, fault] : cases) {
    scratch.write(kWeightsIndexFile, index);
    CHECK_THAT(refusal_of(scratch), ContainsSubstring(fault) && ContainsSubstring(kWeightsIndexFile));
  }
}

TEST_CASE("a model without weights is refused with a remedy") {
  const ScratchFolder scratch;
  CHECK_THAT(refusal_of(scratch),
             ContainsSubstring("has neither model.safetensors") && ContainsSubstring("model.from"));
}

TEST_CASE("a malformed file is refused by name, with its fault") {
  const auto one = [](const char* dtype, const char* shape, const char* offsets, size_t data_bytes) {
    return file_bytes('{' + entry("w", dtype, shape, offsets) + '}', data_bytes);
  };
  const auto two = [](const char* offsets, size_t data_bytes) {
    return file_bytes('{' + entry("a", "F32", "[2]", "[0,8]") + ',' + entry("b", "F32", "[2]", offsets) + '}',
                      data_bytes);
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "only 0 bytes"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs pull"},
      {length_prefix(~uint64_t{0}) + "{}", "impossible 18446744073709551615 bytes"},
      {length_prefix(100) + "{}", "cut short inside its header"},
      {file_bytes("{", 0), "valid JSON"},
      {file_bytes("[]", 0), "valid JSON"},
      {file_bytes(std::string(1 << 20, '['), 0), "nested too deeply"},
      {file_bytes(R"({"w": 3})", 0), "\"data_offsets\" is missing"},
      {one("F32", "[2]", "[0,8]", 7), "cut short"},
      {one("F32", "[2]", "[0,8]", 9), "too long"},
      {one("F32", "[3]", "[0,8]", 8), "shape needs 12"},
      {one("F32", "[2]", "[8,0]", 8), "shape needs 8"},
      {one("F32", "[2]", "[0]", 8), "not a pair"},
      {one("F33", "[2]", "[0,8]", 8), "\"F33\" is unknown"},
      {one("F32", "[-1,-2]", "[0,8]", 8), "impossible number"},
      {one("F32", "[2.5]", "[0,8]", 8), "impossible number"},
      {one("F32", "[2]", "[18446744073709551608,0]", 8), "impossible number"},
      {one("F32", "[4294967296,4294967296]", "[0,0]", 0), "impossibly large"},
      {two("[4,12]", 12), "\"b\" overlaps"},
      {two("[12,20]", 20), "\"b\" follows a gap"}};
  const ScratchFolder scratch;
  for (const auto& [bytes, fault] : cases) {
    scratch.write(kSingleWeightsFile, bytes);
    CHECK_THAT(refusal_of(scratch), ContainsSubstring(fault) && ContainsSubstring(kSingleWeightsFile));
  }
}

TEST_CASE("a file with random changes is refused as bad input, or else can be read to its end") {
  const ScratchFolder scratch;
  write_safetensors(scratch.path() / "good", {{"a", {2, 3}}, {"b", {10}}}, StoredType::kFp32, pattern);
  const std::string good = read_text_file(scratch.path() / "good");
  const std::string_view alphabet = "0123456789-.e,:\"[]{}\\ \xFF";
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  int accepted = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string bytes = good;
    for (int edit = 0; edit <= trial % 3; ++edit) bytes[random() % bytes.size()] = alphabet[random() % alphabet.size()];
    std::filesystem::remove(scratch.path() / kSingleWeightsFile);
    scratch.write(kSingleWeightsFile, bytes);
    if (refusal_of(scratch) != "accepted") continue;
    ++accepted;
    const WeightFiles files = open(scratch);
    for (const TensorSpec& tensor : files.tensors()) {
      std::vector<float> values(tensor.elements());
      REQUIRE_NOTHROW(files.read(tensor.name, 0, values));
    }
  }
  CHECK(accepted > 0);
  CHECK(accepted < 500);
}

}  // namespace
}  // namespace ckpt::testing
