#include "nn/training/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "core/format.h"
#include "core/text.h"
#include "nn/naming.h"

namespace tindra::nn {
namespace {

std::string text_of(const Logs& logs) {
  std::string text;
  for (const auto& [name, value] : logs.entries) {
    const bool is_plain = value == 0 || (std::abs(value) >= 1e-3 && std::abs(value) < 1e6);
    text += cat(" - ", printable(name), ": ", formatted(is_plain ? "{:.4f}" : "{:.3e}", value));
  }
  return text;
}

void print(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(Verbosity verbosity, const Training& training)
    : training_(training),
      is_silent_(verbosity == Verbosity::Silent),
      has_bar_(verbosity == Verbosity::Auto && isatty(STDOUT_FILENO)) {}

Progress::~Progress() { erase(); }

void Progress::erase() {
  if (std::exchange(is_drawn_, false)) print("\r\x1b[K");
}

void Progress::begin_epoch() {
  began_ = drawn_ = Clock::now();
  step_drawn_ = training_.step;
}

void Progress::draw(const Logs& logs) {
  constexpr double kSecondsPerDraw = 0.1;
  constexpr std::int64_t kCells = 20;
  const Clock::time_point now = Clock::now();
  const std::int64_t done = training_.step, all = training_.steps_per_epoch;
  const double pace = std::chrono::duration<double>(now - std::exchange(drawn_, now)).count() /
                      static_cast<double>(done - std::exchange(step_drawn_, done));
  steps_per_draw_ = static_cast<std::int64_t>(std::clamp(kSecondsPerDraw / pace, 1.0, 1e9));
  const std::int64_t filled = kCells * done / all;
  const std::string line =
      cat("Epoch ", training_.epoch + 1, "/", training_.epochs, " [", std::string(filled, '='),
          std::string(kCells - filled, ' '), "] ", done, "/", all, " - ",
          formatted("{:.0f}", pace * static_cast<double>(all - done)), " s left", text_of(logs));
  // A line that wraps could not be drawn over.
  const std::size_t room = terminal_width() - 1;
  const std::size_t end = line.size() <= room ? room : std::min(line.rfind(" - ", room), room);
  print(cat("\r", line.substr(0, end), "\x1b[K"));
  is_drawn_ = true;
}

void Progress::end_epoch(const Logs& logs) {
  if (is_silent_) return;
  erase();
  const double seconds = std::chrono::duration<double>(Clock::now() - began_).count();
  print(cat("Epoch ", training_.epoch + 1, "/", training_.epochs, " - ",
            formatted("{:.2f}", seconds), " s", text_of(logs), "\n"));
}

}  // namespace tindra::nn
