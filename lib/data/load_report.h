#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "data/remark.h"

namespace ckpt::data {

struct LengthLimits;

enum class RowEvent : uint8_t {
  kInputCut,  ///< A decoder-only row that lost anything, or an encoder-decoder's source.
  kTargetCut,
  kLostPromptPart,  ///< This and the next two say what a decoder-only row lost.
  kLostAnswerEnd,
  kLostLaterTurns,
  kNoRoom,
  kDroppedAsLong,
  kUnlabelled,
  kEmptySource,
  kEmptyTarget,
  kSameAnswers,  ///< A preference whose two sequences have the same tokens.
  kUnknownToken,
  kAboveHeader,
  kRepeatedHeader,
  kPaddedHeader,
};
inline constexpr size_t kRowEvents = static_cast<size_t>(RowEvent::kPaddedHeader) + 1;

/// Files go by number, since the cache serves them wherever they are moved.
struct LinePlace {
  uint32_t file = 0;
  uint32_t line = 0;

  bool operator==(const LinePlace&) const = default;
};

/// Counts the rows that something happened to, and remembers where the first few are.
struct Tally {
  static constexpr int64_t kListedLines = 5;

  int64_t count = 0;
  std::vector<LinePlace> first;

  void add(LinePlace place);
  std::string places(std::span<const std::filesystem::path> files) const;
};

struct CountedRemark {
  Remark remark;
  Tally rows;
};

/// What loading found, and everything that it cut, left out or had to interpret. Its size does not grow with the rows.
struct LoadReport {
  static constexpr size_t kMaxListed = 16;  ///< Of unused fields and of unknown characters.

  int64_t rows_read = 0;
  int64_t longest_input = 0, longest_target = 0;  ///< Tokens before any cut.
  std::array<Tally, kRowEvents> tallies;
  std::vector<CountedRemark> remarks;
  std::map<std::string, int64_t> forms;  ///< Rows by the name of their form.
  std::vector<std::string> unused_fields, found_fields, unknown_characters;

  Tally& operator[](RowEvent event) { return tallies[static_cast<size_t>(event)]; }
  const Tally& operator[](RowEvent event) const { return tallies[static_cast<size_t>(event)]; }

  /// A remark that is there several times counts once.
  void add_remarks(const Remarks& of_row, LinePlace place);

  std::vector<std::string> warnings(std::span<const std::filesystem::path> files, const LengthLimits& limits) const;
};

/// Appends those of `more` that are new, while there is room.
void add_distinct(std::vector<std::string>& list, std::span<const std::string> more,
                  size_t room = LoadReport::kMaxListed);

/// Each in quotes, with commas between them.
std::string quoted_list(std::span<const std::string> texts);

}  // namespace ckpt::data
