#include <map>

#include "config/load.h"
#include "models/family.h"
#include "support/catch.h"

namespace ckpt {
namespace {

// A count is that of the text model in Transformers, with its stored buffers and with any head that is not tied.
TEST_CASE("every shipped architecture builds a model with the published number of parameters") {
  const std::map<std::string, int64_t> expected{
      {"t5-3b", 2'851'598'336},           {"t5-11b", 11'307'321'344},      {"flan-t5-xl", 2'849'757'184},
      {"gpt2-xl", 1'557'611'200},         {"vicuna-13b", 13'015'864'320},  {"bart-large", 406'340'696},
      {"byt5-small", 299'637'760},        {"umt5-small", 306'601'984},     {"nllb-200-600m", 615'073'792},
      {"llama-3.1-8b", 8'030'261'248},    {"qwen3-8b", 8'190'735'360},     {"qwen3.5-9b", 8'953'803'264},
      {"mistral-7b-v0.3", 7'248'023'552}, {"phi-4", 14'659'507'200},       {"gemma-3-1b", 999'885'952},
      {"gemma-4-e2b", 4'628'569'379},     {"gemma-4-31b", 30'697'345'340}, {"t5gemma-b-b", 591'490'560},
      {"t5gemma-2-270m", 368'424'832}};
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(CKPT_SOURCE_DIR "/configs/architectures")) {
    const std::filesystem::path& file = entry.path();
    CAPTURE(file);
    ModelRequest request{{load_settings({}, {"model.architecture=" + file.string()}).model.architecture, file}};
    const Model model = describe_model(request);
    CHECK(model.elements(std::vector(model.parameters.size(), true)) == expected.at(file.stem()));
    ++count;
  }
  CHECK(count == expected.size());
}

}  // namespace
}  // namespace ckpt
