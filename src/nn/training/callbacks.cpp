// The callbacks that write no file.
#include <cmath>

#include "core/text.h"
#include "nn/training/fit.h"

namespace tindra::nn {

Logs expected_logs(const Training& training) {
  Logs logs = trainer_of(training.model).test_scores.read();
  if (!training.validates) return logs;
  for (const auto& [name, value] : Logs(logs).entries) logs.entries.emplace_back("val_" + name, 0);
  return logs;
}

Monitor::Monitor(std::string name, Goal goal, double least_gain)
    : name_(std::move(name)), goal_(goal), least_gain_(std::abs(least_gain)) {}

void Monitor::begin(const Training& training) {
  if (!training.validates && name_.starts_with("val_") && goal_ == Goal::Auto)
    fail("'", name_, "' cannot be monitored with no validation data or validation split");
  Goal goal = goal_;
  if (goal == Goal::Auto) {
    static_cast<void>(expected_logs(training)[name_]);
    goal = trainer_of(training.model).test_scores.goal_of(name_);
  }
  if (goal == Goal::Auto) fail("to monitor '", name_, "', say whether its goal is Min or Max");
  sign_ = goal == Goal::Min ? 1 : -1;
}

bool Monitor::improves(const Logs& logs) {
  const double value = sign_ * logs[name_];
  const bool is_better = value + least_gain_ < best;
  if (is_better) best = value;
  return is_better;
}

namespace {

class Stopping final : public Callback {
 public:
  explicit Stopping(const EarlyStoppingOptions& options)
      : options_(options), monitor_(options.monitor, options.goal, options.min_delta) {}

  void on_train_begin(Training& training) override {
    monitor_.begin(training);
    monitor_.best = Monitor::kNoneYet;
    waited_ = 0;
    best_weights_.clear();
  }

  void on_epoch_end(Training& training, Logs& logs) override {
    if (!monitor_.improves(logs)) {
      if (++waited_ >= options_.patience) training.stop = true;
      return;
    }
    waited_ = 0;
    if (!options_.restore_best_weights) return;
    best_weights_.clear();
    for (const Variable& weight : training.model.weights()) best_weights_.push_back(weight.value());
  }

  void on_train_end(Training& training) override {
    const Variables weights = training.model.weights();
    for (std::size_t i = 0; i < best_weights_.size(); ++i) weights.at(i).assign(best_weights_[i]);
  }

  [[nodiscard]] CallbackState state() const override {
    return {Json::object({{"best", monitor_.best}, {"waited", waited_}}), best_weights_};
  }

  void restore(const CallbackState& state) override {
    monitor_.best = state.values["best"].as_number();
    waited_ = state.values["waited"].as_integer();
    best_weights_ = state.arrays;
  }

 private:
  EarlyStoppingOptions options_;
  Monitor monitor_;
  int64_t waited_ = 0;
  Arrays best_weights_;
};

class Scheduling final : public Callback {
 public:
  explicit Scheduling(std::function<double(int64_t, double)> schedule)
      : schedule_(std::move(schedule)) {}

  void on_epoch_begin(Training& training) override {
    const Optimizer optimizer = training.model.optimizer();
    optimizer.set_learning_rate(schedule_(training.epoch, optimizer.learning_rate()));
  }

 private:
  std::function<double(int64_t, double)> schedule_;
};

}  // namespace

std::shared_ptr<Callback> EarlyStopping(const EarlyStoppingOptions& options) {
  return std::make_shared<Stopping>(options);
}

std::shared_ptr<Callback> LearningRateScheduler(std::function<double(int64_t, double)> schedule) {
  if (!schedule) fail("LearningRateScheduler: received an empty function");
  return std::make_shared<Scheduling>(std::move(schedule));
}

}  // namespace tindra::nn
