/// Watching and steering `fit`.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tindra/array.h"
#include "tindra/json.h"

namespace tindra::nn {

class Model;

/// Results by name, such as "loss" and "val_accuracy".
struct Logs {
  /// Throws ValueError, listing the names, if there is none such.
  double operator[](std::string_view name) const;

  std::vector<std::pair<std::string, double>> entries{};
};

/// The logs of each epoch.
using History = std::vector<Logs>;

/// A run of `fit`, as callbacks see it. Of its members they may change only `stop`.
struct Training {
  const Model& model;
  std::int64_t epochs = 0;
  std::int64_t steps_per_epoch = 0;
  bool validates = false;
  std::int64_t epoch = 0;  ///< The one under way, from 0.
  std::int64_t step = 0;   ///< How many of its steps are done.
  History history{};
  bool stop = false;  ///< Set it to end the run. A partial epoch is validated and logged.
};

/// What a callback must remember for a run to resume as if never interrupted.
struct CallbackState {
  Json values{};
  Arrays arrays{};
};

/// What a callback of your own derives from. The model's weights and learning rate are current in
/// every hook, and may be changed.
class Callback {
 public:
  virtual ~Callback() = default;

  virtual void on_train_begin(Training& /*training*/) {}
  virtual void on_epoch_begin(Training& /*training*/) {}
  /// What it adds to `logs` goes into the history, and later callbacks can monitor it.
  virtual void on_epoch_end(Training& /*training*/, Logs& /*logs*/) {}
  virtual void on_train_end(Training& /*training*/) {}

  /// `on_steps_end` is called each time this many steps of an epoch are done, or never if it is 0.
  /// The host waits for the device each time.
  [[nodiscard]] virtual std::int64_t steps_per_call() const { return 0; }
  /// `logs` cover the epoch so far.
  virtual void on_steps_end(Training& /*training*/, const Logs& /*logs*/) {}

  [[nodiscard]] virtual CallbackState state() const { return {}; }
  /// Called after `on_train_begin`, if the run resumes.
  virtual void restore(const CallbackState& /*state*/) {}
};

using Callbacks = std::vector<std::shared_ptr<Callback>>;

/// Which way a result improves. Auto is upwards for accuracies, areas, precision and recall, and
/// downwards for losses and errors; for a metric or a callback's result of your own it is an error.
enum class Goal : std::uint8_t { Auto, Min, Max };

struct EarlyStoppingOptions {
  std::string monitor = "val_loss";
  /// Stop after this many epochs that improve on the best by no more than `min_delta`.
  std::int64_t patience = 0;
  double min_delta = 0;
  bool restore_best_weights = false;
  Goal goal = Goal::Auto;
};
std::shared_ptr<Callback> EarlyStopping(const EarlyStoppingOptions& options = {});

struct ModelCheckpointOptions {
  bool save_best_only = false;
  std::string monitor = "val_loss";
  Goal goal = Goal::Auto;
};
/// Saves the model after each epoch. In `path`, "{epoch}" becomes its number, from 1, and the name
/// of a result its value. Python's plain formats apply, as in "{epoch:02d}-{val_loss:.2f}.keras".
/// The best so far is remembered from one `fit` to the next.
std::shared_ptr<Callback> ModelCheckpoint(const std::string& path,
                                          const ModelCheckpointOptions& options = {});

struct BackupOptions {
  /// Also save each time this many steps of an epoch are done.
  std::int64_t every_steps = 0;
  /// Remove the file when the run ends. If it stays, a run with more epochs goes on from it.
  bool delete_when_done = true;
  /// Set it to false if the program's seed or starting weights differ from one start to the next.
  bool check_start = true;
};
/// Saves the whole run to `path`, a .keras file, after each epoch, and resumes from it if it is
/// there. On the same device and data the run then ends with the bits of one never interrupted.
/// A file from a run with another model, seed or options is refused, and so is one whose data or
/// starting weights differ in shape or in a sample of their values.
std::shared_ptr<Callback> BackupAndRestore(const std::string& path,
                                           const BackupOptions& options = {});

/// Sets the learning rate before each epoch.
std::shared_ptr<Callback> LearningRateScheduler(
    std::function<double(std::int64_t epoch, double rate)> schedule);

}  // namespace tindra::nn
