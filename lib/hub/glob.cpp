#include "hub/glob.h"

#include <algorithm>
#include <optional>
#include <vector>
#include "base/utf8.h"

namespace ckpt::hub {
namespace {

using Pieces = std::vector<std::string_view>;

constexpr std::string_view kWildcards = "*?[";
constexpr size_t kNone = std::string_view::npos;

Pieces split_path(std::string_view path) {
  Pieces parts;
  for (size_t slash = path.find('/'); slash != kNone; slash = path.find('/')) {
    parts.push_back(path.substr(0, slash));
    path.remove_prefix(slash + 1);
  }
  parts.push_back(path);
  return parts;
}

size_t character_size(std::string_view text) {
  size_t size = 1;
  while (size < text.size() && continues_character(text[size])) ++size;
  return size;
}

/// A pattern's item is a whole set in brackets, or else one character. A set's first member may be "]".
size_t item_size(std::string_view pattern) {
  const size_t close = pattern.starts_with('[') ? pattern.find(']', pattern.starts_with("[!") ? 3 : 2) : kNone;
  return close == kNone ? character_size(pattern) : close + 1;
}

Pieces split(std::string_view text, size_t (*first_size)(std::string_view)) {
  Pieces pieces;
  for (; !text.empty(); text.remove_prefix(pieces.back().size())) pieces.push_back(text.substr(0, first_size(text)));
  return pieces;
}

bool is_in_set(std::string_view set, std::string_view character) {
  const Pieces members = split(set, character_size);
  for (size_t at = 0; at < members.size(); ++at) {
    const std::string_view first = members[at];
    if (at + 2 < members.size() && members[at + 1] == "-") at += 2;
    // UTF-8 sorts by its bytes as it does by its code points.
    if (first <= character && character <= members[at]) return true;
  }
  return false;
}

bool item_matches(std::string_view item, std::string_view character) {
  if (!item.starts_with('[') || !item.ends_with(']')) return item == "?" || item == character;
  const std::string_view set = item.substr(1, item.size() - 2);
  return set.starts_with('!') ? !is_in_set(set.substr(1), character) : is_in_set(set, character);
}

/// `star` stands for any number of pieces, and every other piece of the pattern for one. After a mismatch it is enough
/// to give the latest star one more piece, so the time is never exponential.
bool sequence_matches(const Pieces& pattern, const Pieces& pieces, std::string_view star,
                      bool (*matches)(std::string_view, std::string_view)) {
  std::optional<size_t> after_star;
  size_t star_end = 0;
  size_t next = 0;
  for (size_t at = 0; at < pieces.size();) {
    if (next < pattern.size() && pattern[next] == star) {
      after_star = ++next;
      star_end = at;
    } else if (next < pattern.size() && matches(pattern[next], pieces[at])) {
      ++next;
      ++at;
    } else if (after_star) {
      next = *after_star;
      at = ++star_end;
    } else {
      return false;
    }
  }
  while (next < pattern.size() && pattern[next] == star) ++next;
  return next == pattern.size();
}

bool part_matches(std::string_view pattern, std::string_view part) {
  return sequence_matches(split(pattern, item_size), split(part, character_size), "*", item_matches);
}

}  // namespace

bool has_wildcards(std::string_view pattern) {
  return pattern.find_first_of(kWildcards) != kNone;
}

bool has_misplaced_double_star(std::string_view pattern) {
  return std::ranges::any_of(split_path(pattern),
                             [](std::string_view part) { return part != "**" && part.find("**") != kNone; });
}

bool glob_matches(std::string_view pattern, std::string_view name) {
  Pieces parts = split_path(pattern);
  if (parts.back() == "**") parts.emplace_back("*");
  return sequence_matches(parts, split_path(name), "**", part_matches);
}

std::string glob_escape(std::string_view name) {
  std::string pattern;
  for (const char byte : name)
    pattern += kWildcards.find(byte) == kNone ? std::string{byte} : std::string{'[', byte, ']'};
  return pattern;
}

}  // namespace ckpt::hub
