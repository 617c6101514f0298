#include <iostream>

#include "device/backend.h"
#include "device/gpu/cards.h"

#undef CHECK
#define CATCH_CONFIG_RUNNER
#include "support/catch.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a crash is a failed test
  constexpr int kSkipped = 77;
  if (const auto obstacle = ckpt::gpu_obstacle()) {
    std::cout << "Skipped: " << obstacle->cause << ".\n";
    return kSkipped;
  }
  ckpt::backend_of(ckpt::first_gpu()).prepare(1);
  return Catch::Session().run(argc, argv);
}
