#pragma once

#include "config/value_types.h"

/// The value types of the `memory` section.
namespace ckpt::config {

/// A number with a unit. A bare number is refused, since 24 would hardly mean 24 bytes.
struct ByteSize : Unquoted {
  static std::string describe() { return R"(a size such as "24GiB" or "500MB")"; }
  static Json schema();
  static int64_t read(const Json& value, const Place& place);

  /// In the largest unit that is exact.
  static Json write(int64_t bytes);
};

struct NameOrSegments : Literal {
  static std::string describe() { return R"("auto", "none", "selective", "block" or {"segments": N})"; }
  static Json schema();
  static RecomputeChoice read(const Json& value, const Place& place);
  static Json write(const RecomputeChoice& choice);
};

}  // namespace ckpt::config
