#include "data/rows/shared_prompt.h"

#include <algorithm>

#include "base/utf8.h"
#include "data/rows/fields.h"

namespace ckpt::data {
namespace {

bool is_same_value(const Value& first, const Value& second);

/// In any order.
bool has_same_members(const Value::Object& first, const Value::Object& second) {
  return std::ranges::is_permutation(first, second, [](const Fields::Member& one, const Fields::Member& other) {
    return one.first == other.first && is_same_value(one.second, other.second);
  });
}

bool is_same_value(const Value& first, const Value& second) {
  if (first.content.index() != second.content.index()) return false;
  if (const auto* items = first.as<Value::List>()) {
    return std::ranges::equal(*items, *second.as<Value::List>(), is_same_value);
  }
  if (const auto* members = first.as<Value::Object>()) return has_same_members(*members, *second.as<Value::Object>());
  return as_text(first) == as_text(second);
}

bool is_same_turn(const Turn& first, const Turn& second) {
  return first.role == second.role && first.content == second.content && first.reasoning == second.reasoning &&
         std::ranges::equal(first.tool_calls, second.tool_calls, is_same_value) &&
         has_same_members(first.others, second.others);
}

}  // namespace

size_t shared_prompt_bytes(std::string_view chosen, std::string_view rejected) {
  const size_t shorter = std::min(chosen.size(), rejected.size());
  const auto shared = static_cast<size_t>(std::ranges::mismatch(chosen, rejected).in1 - chosen.begin());
  if (shared == 0) return 0;
  const bool differs = shared < shorter;
  size_t length = differs ? shared : shorter - 1;
  while (length > 0 && continues_character(chosen[length])) --length;
  return differs && length > 0 && chosen[length - 1] == ' ' ? length - 1 : length;
}

size_t shared_prompt_turns(std::span<const Turn> chosen, std::span<const Turn> rejected) {
  const auto shared = static_cast<size_t>(std::ranges::mismatch(chosen, rejected, is_same_turn).in1 - chosen.begin());
  return shared == 0 ? 0 : std::min({shared, chosen.size() - 1, rejected.size() - 1});
}

bool starts_with_turns(std::span<const Turn> turns, std::span<const Turn> start) {
  return std::ranges::mismatch(start, turns, is_same_turn).in1 == start.end();
}

}  // namespace ckpt::data
