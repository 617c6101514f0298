#pragma once

#include <string>
#include <vector>

#include "data/remark.h"
#include "data/rows/known_fields.h"
#include "data/rows/row.h"

namespace ckpt::data {

struct ParsedRow {
  Form form = Form::kPair;  ///< Of a preference, that of its prompt.
  /// All have one prompt. There are several if the target is a list of references, and a preference has two: with the
  /// chosen answer, and with the rejected one.
  std::vector<Row> rows;
  std::vector<std::string> unused_fields;  ///< Those that hold something.
  std::vector<std::string> found_fields;   ///< Those that the config names and the row has.
  bool has_source = false;                 ///< Whether data.source_prefix applies.
  Remarks remarks;
};

}  // namespace ckpt::data
