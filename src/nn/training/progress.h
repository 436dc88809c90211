// What `fit` prints.
#pragma once

#include <chrono>

#include "tindra/nn/model.h"

namespace tindra::nn {

class Progress {
 public:
  Progress(Verbosity verbosity, const Training& training);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  [[nodiscard]] bool has_bar() const { return has_bar_; }
  // How many steps to take before the bar is drawn again.
  [[nodiscard]] std::int64_t steps_per_draw() const { return steps_per_draw_; }

  void begin_epoch();
  void draw(const Logs& logs);
  void end_epoch(const Logs& logs);

 private:
  using Clock = std::chrono::steady_clock;
  void erase();

  const Training& training_;
  bool is_silent_, has_bar_, is_drawn_ = false;
  Clock::time_point began_, drawn_;
  std::int64_t step_drawn_ = 0, steps_per_draw_ = 1;
};

}  // namespace tindra::nn
