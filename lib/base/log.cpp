#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "base/rank_warning.h"

namespace ckpt::log {
namespace {

constexpr int kBarWidth = 16;
constexpr double kTerminalRedrawSeconds = 0.1;
constexpr double kPlainLineSeconds = 5;
constexpr const char* kEraseLine = "\r\033[K";

bool errors_only = false;

bool on_terminal() {
  static const bool terminal = isatty(STDERR_FILENO) == 1;
  return terminal && !errors_only;
}

/// A line that wrapped could not be erased, so bars are cut to the terminal's width.
size_t usable_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : std::string::npos;
}

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("ckpt-train", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
    made.set_pattern("%H:%M:%S %^%l:%$ %v");
    return made;
  }();
  return instance;
}

void show(Level level, const std::string& message) {
  if (isatty(STDERR_FILENO) == 1) std::cerr << kEraseLine;
  constexpr std::array kLevels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  logger().log(kLevels[static_cast<size_t>(level)], spdlog::string_view_t(message));
}

}  // namespace

void show_errors_only() {
  errors_only = true;
}

void write(Level level, const std::string& message) {
  if (!errors_only || level == Level::kError) show(level, message);
}

void warning_on_any_rank(const std::string& message) {
  show(Level::kWarning, message);
}

ProgressBar::ProgressBar(std::string title) : title_(std::move(title)) {}

ProgressBar::~ProgressBar() {
  erase();
}

void ProgressBar::erase() {
  if (on_terminal()) std::cerr << kEraseLine;
}

void ProgressBar::update(double fraction, const std::string& detail) {
  const double now = std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  if (now < next_draw_seconds_ && fraction < 1) return;
  next_draw_seconds_ = now + (on_terminal() ? kTerminalRedrawSeconds : kPlainLineSeconds);
  if (!on_terminal() || fraction >= 1) {
    info(title_, ' ', detail);
    return;
  }
  const auto filled = static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * kBarWidth);
  const std::string line =
      concat(title_, " [", std::string(filled, '#'), std::string(kBarWidth - filled, '-'), "] ", detail);
  std::cerr << kEraseLine + line.substr(0, usable_columns());
}

}  // namespace ckpt::log
