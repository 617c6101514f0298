#pragma once

#include "data/row_reader.h"

namespace ckpt::data {

/// One object on each line.
std::unique_ptr<RowReader> read_json_lines(TextFile file, const DataSettings& settings);

/// Objects in a list or one after another, however they are laid out in lines. The file is never held whole.
std::unique_ptr<RowReader> read_json_objects(TextFile file, const DataSettings& settings);

}  // namespace ckpt::data
