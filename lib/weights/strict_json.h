#pragma once

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "base/text.h"

/// Reading JSON that describes tensors and may be damaged in any way. Every fault is a Malformed, which the reader
/// of a file turns into an InputError with the path and remedy.
namespace ckpt::strict_json {

/// Sorted keys, because an insertion-ordered object takes quadratic time to parse.
using Value = nlohmann::json;

/// No count or size is larger, so the sum of two, or one times an element's size, cannot overflow.
inline constexpr int64_t kMaxCount = int64_t{1} << 56;
inline constexpr int kMaxDepth = 16;

class Malformed : public std::runtime_error {
 public:
  template <typename... Parts>
  explicit Malformed(const Parts&... parts) : std::runtime_error(concat(parts...)) {}
};

/// A name from a file, quoted and cut to a length that suits a message.
inline std::string quote(const std::string& name) {
  return Value(name.substr(0, 200)).dump(-1, ' ', false, Value::error_handler_t::replace);
}

/// Refuses deep nesting before it builds anything, since each bracket would cost a hundred bytes of memory.
inline Value parse(std::string_view text) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      in_string = !in_string;
    } else if (!in_string && (text[i] == '[' || text[i] == '{')) {
      if (++depth > kMaxDepth) throw Malformed("its JSON is nested too deeply");
    } else if (!in_string && (text[i] == ']' || text[i] == '}')) {
      --depth;
    }
  }
  Value value = Value::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!value.is_object()) throw Malformed("it does not hold a valid JSON object");
  return value;
}

inline const Value& member(const Value& parent, const std::string& key, Value::value_t type) {
  const auto found = parent.find(key);
  if (found == parent.end() || found->type() != type) {
    throw Malformed(quote(key), " is missing or is not a valid ", Value(type).type_name());
  }
  return *found;
}

inline const Value& object(const Value& parent, const std::string& key) {
  return member(parent, key, Value::value_t::object);
}

inline const Value& array(const Value& parent, const std::string& key) {
  return member(parent, key, Value::value_t::array);
}

inline std::string text(const Value& parent, const std::string& key) {
  return member(parent, key, Value::value_t::string).get<std::string>();
}

inline int64_t as_count(const Value& value, const std::string& key) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() > kMaxCount) {
    throw Malformed(quote(key), " holds an impossible number");
  }
  return value.get<int64_t>();
}

inline int64_t count(const Value& parent, const std::string& key) {
  return as_count(member(parent, key, Value::value_t::number_unsigned), key);
}

/// The "shape" of a tensor. Its product is at most kMaxCount, even with the zeros left out.
inline std::vector<int64_t> shape(const Value& tensor) {
  std::vector<int64_t> sizes;
  int64_t product = 1;
  for (const Value& size : array(tensor, "shape")) {
    const int64_t factor = std::max<int64_t>(sizes.emplace_back(as_count(size, "shape")), 1);
    if (factor > kMaxCount / product) throw Malformed("a shape is impossibly large");
    product *= factor;
  }
  return sizes;
}

}  // namespace ckpt::strict_json
