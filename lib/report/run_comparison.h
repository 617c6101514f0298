#pragma once

#include <filesystem>
#include <span>

#include "report/table.h"

namespace ckpt {

enum class FigureStyle : uint8_t { kRounded, kExact };

/// One row a run: the settings in which the runs differ, its status, best metric, speed and peak memory.
Table compare_runs(std::span<const std::filesystem::path> folders, FigureStyle style);

}  // namespace ckpt
