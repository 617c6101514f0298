#include "base/unique_name.h"

#include <random>

#include "base/text.h"

namespace ckpt {

std::string unique_name() {
  std::random_device source;
  return concat(std::hex, source(), source(), source());
}

}  // namespace ckpt
