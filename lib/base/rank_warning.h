#pragma once

#include <string>

namespace ckpt::log {

/// Shown also after `show_errors_only`: for what one rank may find, and the one that speaks for the job never see.
void warning_on_any_rank(const std::string& message);

}  // namespace ckpt::log
