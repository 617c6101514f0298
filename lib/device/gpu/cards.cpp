#include "device/gpu/cards.h"

#include <cstdlib>

#include "base/text.h"

namespace ckpt {
namespace {

constexpr int kLeastCapability = 80;

int major_of(int cuda_version) {
  return cuda_version / 1000;
}

/// Any driver of a major version of CUDA runs all of its minor versions' machine code.
std::string driver_for(int cuda_version) {
  if (major_of(cuda_version) == 12) return "NVIDIA's driver 525 or later";
  if (major_of(cuda_version) == 13) return "NVIDIA's driver 580 or later";
  return "NVIDIA's driver";
}

bool gpus_are_hidden() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr && (*visible == '\0' || *visible == '-');
}

}  // namespace

std::vector<int> usable_gpus() {
  const std::vector<gpu::Card>& cards = gpu::survey().cards;
  std::vector<int> usable;
  for (int index = 0; index < std::ssize(cards); ++index) {
    if (cards[index].capability >= kLeastCapability) usable.push_back(index);
  }
  return usable;
}

int gpu_count() {
  return static_cast<int>(usable_gpus().size());
}

bool has_fp8(c10::Device gpu) {
  constexpr int kAda = 89;
  return gpu::survey().cards.at(gpu.index()).capability >= kAda;
}

c10::Device first_gpu() {
  return {c10::kCUDA, static_cast<c10::DeviceIndex>(usable_gpus().at(0))};
}

std::optional<GpuObstacle> gpu_obstacle() {
  if (gpu_count() > 0) return std::nullopt;
  return diagnose({gpu::cuda_version(), gpu::survey(), ask_driver(), has_card_on_bus(), gpus_are_hidden()});
}

GpuObstacle diagnose(const GpuFacts& facts) {
  const std::optional<Driver>& driver = facts.driver;
  if (facts.hidden_by_user) return {"CUDA_VISIBLE_DEVICES hides every GPU", ""};
  if (!facts.survey.cards.empty()) {
    const gpu::Card& card = facts.survey.cards[0];
    return {concat("the ", card.name, " has compute capability ", capability_text(card.capability), ", below ",
                   capability_text(kLeastCapability)),
            "use a newer card, such as an RTX 3060, an A10 or an A100"};
  }
  if (!driver) {
    if (!facts.card_on_bus) return {"no GPU driver is installed", ""};
    return {"there is an NVIDIA card but no driver",
            concat("install ", driver_for(facts.built_for_cuda), ", or give the container the GPU (--gpus all)")};
  }
  if (driver->cards == 0 && driver->error == 0) return {"the driver shows no GPU", ""};
  if (facts.built_for_cuda == 0) {
    return {"this build has no GPU code", "build it again with scripts/run or pip, and see what they say of nvcc"};
  }
  if (major_of(driver->cuda_version) < major_of(facts.built_for_cuda)) {
    return {concat("the driver is for CUDA ", cuda_version_text(driver->cuda_version), " and this build needs ",
                   major_of(facts.built_for_cuda)),
            "install " + driver_for(facts.built_for_cuda)};
  }
  return {"CUDA cannot start (" + facts.survey.error + ")",
          "see whether nvidia-smi works; after an update of the driver, restart the machine"};
}

std::string cuda_version_text(int version) {
  return concat(major_of(version), '.', version % 1000 / 10);
}

std::string capability_text(int capability) {
  return concat(capability / 10, '.', capability % 10);
}

}  // namespace ckpt
