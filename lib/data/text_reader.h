#pragma once

#include "data/row_reader.h"

namespace ckpt::data {

/// A text row for each line, paragraph or file, as data.text_unit says.
std::unique_ptr<RowReader> read_plain_text(TextFile file, const DataSettings& settings);

}  // namespace ckpt::data
