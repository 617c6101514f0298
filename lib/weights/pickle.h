#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "weights/byte_reader.h"

namespace ckpt {

/// A Python pickle read as data. Nothing is imported or called: a call is only recorded.
class Pickle {
 public:
  enum class Kind : uint8_t { kNone, kInteger, kOtherNumber, kText, kGlobal, kSequence, kDict, kCall, kPersistent };

  struct Object {
    Kind kind = Kind::kNone;
    int64_t integer = 0;
    std::string text{};  ///< Of a global or a call, the dotted name.

    /// A sequence's elements, a dict's keys and values in turn, a call's arguments, or the parts of a persistent id.
    /// They may form cycles.
    std::vector<const Object*> items{};
  };

  using GlobalFilter = bool (*)(const std::string& name);

  /// Takes one pickle from `bytes`. Throws strict_json::Malformed if it is damaged, is larger than any list of tensors,
  /// or names a global that is not `allowed`. An OrderedDict becomes a dict.
  Pickle(ByteReader& bytes, GlobalFilter allowed);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Object& root() const { return *root_; }

 private:
  std::deque<Object> objects_;
  const Object* root_;
};

}  // namespace ckpt
