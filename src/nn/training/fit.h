// A run of `fit`, with all that it takes to resume it.
#pragma once

#include <limits>

#include "nn/training/trainer.h"

namespace tindra::nn {

struct Run : Training {
  const FitOptions& options;
  Callbacks callbacks;  // In the order in which they are called.
  Arrays data;          // For training, and then for validation.
};

// A callback that is called after all others, and sees the whole run.
class RunKeeper : public Callback {
 public:
  virtual void attach(Run& run) = 0;
};

// The results that each epoch will have before callbacks add theirs. The values mean nothing.
Logs expected_logs(const Training& training);

// Watches one result for improvements.
class Monitor {
 public:
  Monitor(std::string name, Goal goal, double least_gain);

  // Throws if the run will have no such result. With a stated goal, a callback may yet add it.
  void begin(const Training& training);
  // Whether `logs` are the best so far, by more than the least gain. NaN never is.
  bool improves(const Logs& logs);

  [[nodiscard]] const std::string& name() const { return name_; }

  static constexpr double kNoneYet = std::numeric_limits<double>::infinity();
  double best = kNoneYet;  // With the sign that makes lower better.

 private:
  std::string name_;
  Goal goal_;
  double least_gain_, sign_ = 1;
};

}  // namespace tindra::nn
