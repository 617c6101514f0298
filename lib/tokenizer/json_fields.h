#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "base/text.h"

/// Reading and writing the JSON of tokenizer files. A fault is a std::invalid_argument or a SortedJson::exception.
namespace ckpt::tokenizer {

/// Not ckpt::Json, which keeps keys in order and so would take quadratic time to read a vocabulary.
using SortedJson = nlohmann::json;

[[noreturn]] inline void refuse(std::string_view kind, std::string_view name) {
  throw std::invalid_argument(concat("its ", kind, " \"", name, "\" is not supported"));
}

/// Null if `object` has no such key.
inline const SortedJson& field(const SortedJson& object, const char* key) {
  static const SortedJson null;
  return object.contains(key) ? object[key] : null;
}

/// Refuses a value of another type with its place, such as `the id of "a"`, which is put together only then.
template <typename Value, typename... Place>
Value value_at(const SortedJson& value, const Place&... place) {
  try {
    return value.get<Value>();
  } catch (const SortedJson::type_error&) {
    const char* expected = SortedJson(Value()).type_name();
    throw std::invalid_argument(concat(place..., " must be a JSON ", expected, ", not ", value.type_name()));
  }
}

template <typename Value>
Value required(const SortedJson& object, const char* key) {
  if (!object.contains(key)) throw std::invalid_argument(concat("one of its objects lacks the key \"", key, '"'));
  return value_at<Value>(object[key], "its \"", key, '"');
}

template <typename Value>
Value value_or(const SortedJson& object, const char* key, const Value& fallback) {
  const SortedJson& value = field(object, key);
  return value.is_null() ? fallback : value_at<Value>(value, "its \"", key, '"');
}

/// Refuses any of these options that is switched on.
inline void refuse_options(const SortedJson& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    const SortedJson& value = field(object, key);
    if (!value.is_null() && value != false && value != 0 && value != SortedJson("")) refuse("option", key);
  }
}

/// Refuses an option that is given and has another value.
inline void require_option(const SortedJson& object, const char* key, const SortedJson& supported) {
  const SortedJson& value = field(object, key);
  if (!value.is_null() && value != supported) refuse("option", concat(key, ": ", value));
}

inline std::string type_of(const SortedJson& step) {
  return required<std::string>(step, "type");
}

using Steps = std::vector<const SortedJson*>;

/// One stage of a `tokenizer.json`, with its sequences flattened.
inline Steps steps_of(const SortedJson& file, const char* stage) {
  Steps steps;
  const auto collect = [&](const auto& self, const SortedJson& step) -> void {
    if (type_of(step) == "Sequence") {
      for (const char* key : {"normalizers", "pretokenizers", "processors", "decoders"}) {
        for (const SortedJson& inner : field(step, key)) self(self, inner);
      }
    } else {
      steps.push_back(&step);
    }
  };
  if (!field(file, stage).is_null()) collect(collect, file[stage]);
  return steps;
}

inline bool has_step(const Steps& steps, std::string_view type) {
  return std::ranges::any_of(steps, [&](const SortedJson* step) { return type_of(*step) == type; });
}

using StepList = std::vector<SortedJson>;

struct Stage {
  const char* key;
  const char* sequence_key;  ///< Under which a Sequence lists its steps.
};

inline constexpr Stage kNormalizer{"normalizer", "normalizers"};
inline constexpr Stage kPreTokenizer{"pre_tokenizer", "pretokenizers"};
inline constexpr Stage kDecoder{"decoder", "decoders"};

inline SortedJson step(const char* type, SortedJson options = SortedJson::object()) {
  options["type"] = type;
  return options;
}

/// The value of a stage that runs `steps`: null, the only step, or a Sequence.
inline SortedJson as_one_step(Stage stage, const StepList& steps) {
  if (steps.size() > 1) return step("Sequence", {{stage.sequence_key, steps}});
  return steps.empty() ? SortedJson() : steps.front();
}

}  // namespace ckpt::tokenizer
