#include <iostream>

#include "commands.h"
#include "report/run_comparison.h"

namespace ckpt {

void report_command(const std::vector<std::filesystem::path>& runs, bool as_csv) {
  std::cout << (as_csv ? to_csv(compare_runs(runs, FigureStyle::kExact))
                       : to_aligned_text(compare_runs(runs, FigureStyle::kRounded)));
}

}  // namespace ckpt
