#include <map>

#include "config/load.h"
#include "models/family.h"
#include "support/catch.h"

namespace ckpt {
namespace {

TEST_CASE("every shipped architecture builds a model with the published number of parameters") {
  const std::map<std::string, int64_t> expected{{"t5-3b", 2'851'598'336},
                                                {"t5-11b", 11'307'321'344},
                                                {"flan-t5-xl", 2'849'757'184},
                                                {"gpt2-xl", 1'557'611'200},
                                                {"vicuna-13b", 13'015'864'320}};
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
