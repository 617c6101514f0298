#include "device/gpu/cards.h"

#include <fstream>

#undef CHECK
#include "support/catch.h"
#include "support/scratch_folder.h"

namespace ckpt {
namespace {

using Catch::Contains;

constexpr Driver kGoodDriver{13000, 1, 0};

/// A CUDA 13 build whose runtime found no card.
GpuFacts facts_with(std::optional<Driver> driver) {
  return {13000, {{}, "system has unsupported display driver"}, driver, /*card_on_bus=*/true, /*hidden_by_user=*/false};
}

}  // namespace

TEST_CASE("a GPU that is present but unusable has a cause and a remedy") {
  const auto explanation = [](const GpuFacts& facts) {
    const GpuObstacle obstacle = diagnose(facts);
    CHECK(obstacle.gpu_is_present());
    return obstacle.cause + "; " + obstacle.remedy;
  };
  CHECK_THAT(explanation(facts_with(std::nullopt)), Contains("no driver") && Contains("580") && Contains("--gpus all"));
  CHECK_THAT(explanation(facts_with(Driver{12040, 1, 0})), Contains("CUDA 12.4") && Contains("580 or later"));
  CHECK_THAT(explanation(facts_with(Driver{13000, 0, 803})), Contains("unsupported display") && Contains("restart"));

  GpuFacts facts = facts_with(kGoodDriver);
  facts.built_for_cuda = 0;
  CHECK_THAT(explanation(facts), Contains("no GPU code") && Contains("nvcc"));
  facts = facts_with(kGoodDriver);
  facts.survey.cards = {{"Tesla T4", "", 75, 0}};
  CHECK_THAT(explanation(facts), Contains("Tesla T4 has compute capability 7.5") && Contains("newer card"));
}

TEST_CASE("a machine with no GPU to be had needs no remedy") {
  GpuFacts facts = facts_with(std::nullopt);
  facts.card_on_bus = false;
  CHECK_FALSE(diagnose(facts).gpu_is_present());
  CHECK_FALSE(diagnose(facts_with(Driver{12040, 0, 0})).gpu_is_present());  // A cluster's login node.
  facts = facts_with(std::nullopt);
  facts.hidden_by_user = true;
  CHECK_FALSE(diagnose(facts).gpu_is_present());
}

TEST_CASE("only NVIDIA's display devices count as cards on the bus") {
  const testing::ScratchFolder root;
  const auto plug_in = [&](const char* slot, const char* vendor, const char* kind) {
    const std::filesystem::path device = root.path() / "sys/bus/pci/devices" / slot;
    std::filesystem::create_directories(device);
    std::ofstream(device / "vendor") << vendor << '\n';
    std::ofstream(device / "class") << kind << '\n';
  };
  CHECK_FALSE(has_card_on_bus(root.path()));
  plug_in("0000:00:02.0", "0x8086", "0x030000");
  plug_in("0000:00:03.0", "0x10de", "0x060400");
  CHECK_FALSE(has_card_on_bus(root.path()));
  plug_in("0000:01:00.0", "0x10de", "0x030200");
  CHECK(has_card_on_bus(root.path()));
}

}  // namespace ckpt
