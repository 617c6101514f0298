#include <iostream>

#include "ops/device.h"
#include "ops/gpu/cards.h"

#undef CHECK
#define CATCH_CONFIG_RUNNER
#include "support/catch.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a crash is a failed test
  constexpr int kSkipped = 77;
  if (const std::string obstacle = ckpt::ops::gpu_obstacle(); !obstacle.empty()) {
    std::cout << "Skipped: " << obstacle << ".\n";
    return kSkipped;
  }
  ckpt::ops::prepare_device({c10::kCUDA, 0}, 1);
  return Catch::Session().run(argc, argv);
}
