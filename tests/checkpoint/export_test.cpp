#include "checkpoint/file_faults.h"
#include "checkpoint/fixtures.h"
#include "export/export_folder.h"
#include "support/catch.h"
#include "weights/weight_files.h"

namespace ckpt::testing {
namespace {

namespace fs = std::filesystem;

ModelExport small_model(StoredType type = StoredType::kFp32) {
  return {R"({"model_type": "gpt2", "torch_dtype": "float64"})",
          {{"large", {10, 10}}, {"b", {5}}, {"c", {3, 5}}, {"d", {1}}},
          pattern,
          type,
          {}};
}

bool holds_small_model(const fs::path& folder) {
  return holds_pattern(WeightFiles(PlainFolder(folder)), small_model().tensors);
}

TEST_CASE("an export holds the weights, their type in the config, and real copies of other files") {
  const auto [type, dtype, stored] =
      GENERATE(table<StoredType, std::string, std::string>({{StoredType::kFp32, "float32", "F32"},
                                                            {StoredType::kBf16, "bfloat16", "BF16"},
                                                            {StoredType::kFp16, "float16", "F16"}}));
  const ScratchFolder scratch;
  ModelExport model = small_model(type);
  model.files = {{"tokenizer.json", "the tokenizer"}};
  const fs::path folder = scratch.path() / "new" / "model/";
  write_model_folder(model, folder, /*replace=*/false);

  CHECK(names_in(folder) == Names{"config.json", kSingleWeightsFile, "tokenizer.json"});
  CHECK(holds_small_model(folder));
  CHECK(read_header(folder / kSingleWeightsFile).at("b").dtype == stored);
  CHECK(read_text_file(folder / "config.json") ==
        "{\n  \"model_type\": \"gpt2\",\n  \"dtype\": \"" + dtype + "\"\n}\n");
  CHECK(read_text_file(folder / "tokenizer.json") == "the tokenizer");
}

TEST_CASE("a large export is split between tensors and has an index") {
  const ScratchFolder scratch;
  ModelExport model = small_model();
  model.max_shard_bytes = 80;
  write_model_folder(model, scratch.path(), /*replace=*/false);
  CHECK(read_index(scratch.path() / kWeightsIndexFile) == WeightMap{{"large", "model-00001-of-00003.safetensors"},
                                                                    {"b", "model-00002-of-00003.safetensors"},
                                                                    {"c", "model-00002-of-00003.safetensors"},
                                                                    {"d", "model-00003-of-00003.safetensors"}});
  CHECK_THAT(read_text_file(scratch.path() / kWeightsIndexFile), ContainsSubstring("\"total_size\": 484"));
  CHECK(holds_small_model(scratch.path()));
}

TEST_CASE("an export replaces a folder only when told to, and never a file") {
  const ScratchFolder scratch;
  const fs::path file = scratch.write("model/notes", "mine");
  const fs::path folder = file.parent_path();
  CHECK_THAT(refusal([&] { write_model_folder(small_model(), folder, false); }), ContainsSubstring("is not empty"));
  CHECK_THAT(refusal([&] { write_model_folder(small_model(), file, true); }), ContainsSubstring("is a file"));
  CHECK(read_text_file(file) == "mine");

  fs::create_directory_symlink(folder, scratch.path() / "link");
  write_model_folder(small_model(), scratch.path() / "link", /*replace=*/true);
  CHECK(names_in(folder) == Names{"config.json", kSingleWeightsFile});
  CHECK(names_in(scratch.path()) == Names{"link", "model"});
}

TEST_CASE("a weight that fp16 would make infinite is refused") {
  const ScratchFolder scratch;
  ModelExport model = small_model(StoredType::kFp16);
  model.source = [](size_t tensor, int64_t, std::span<float> out) {
    std::ranges::fill(out, tensor == 2 ? -7e4F : 65519);
  };
  CHECK_THAT(refusal([&] { write_model_folder(model, scratch.path() / "model", false); }),
             ContainsSubstring("tensor c holds -70000") && ContainsSubstring("bf16"));
  CHECK(names_in(scratch.path()).empty());
}

TEST_CASE("an export that fails at any operation is whole or absent") {
  const ScratchFolder scratch;
  const fs::path folder = scratch.path() / "model";
  write_model_folder(small_model(), folder, /*replace=*/true);
  const size_t operations = [&] {
    const FileFaults counter(scratch.path());
    write_model_folder(small_model(), folder, /*replace=*/true);
    return counter.operations().size();
  }();
  REQUIRE(operations > 0);
  for (size_t victim = 0; victim < operations; ++victim) {
    const FileFaults faults(scratch.path(), Fault::kIoError, victim);
    CHECK_THROWS_AS(write_model_folder(small_model(), folder, /*replace=*/true), RunError);
    CHECK((!fs::exists(folder) || holds_small_model(folder)));
    write_model_folder(small_model(), folder, /*replace=*/true);
    CHECK(names_in(scratch.path()) == Names{"model"});
  }
}

}  // namespace
}  // namespace ckpt::testing
