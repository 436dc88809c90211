/// Optimizers, with Keras's rules, defaults and order of state.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "tindra/json.h"
#include "tindra/variable.h"

namespace tindra::nn {

namespace detail {
struct Access;
class OptimizerState;
}  // namespace detail

/// A handle to an optimizer and its state. A weight's moments are made at its first step.
class Optimizer {
 public:
  /// "sgd", "rmsprop", "adam" or "adamw", with its defaults.
  Optimizer(const char* name);
  /// `settings` are keyword arguments of Keras's class. One that Tindra lacks is refused.
  Optimizer(const std::string& name, const Json& settings = Json::object());

  /// One step. It works under `jit`.
  void apply(const Arrays& gradients, const Variables& weights) const;

  [[nodiscard]] double learning_rate() const;
  /// It takes effect at the next step, and compiles nothing.
  void set_learning_rate(double rate) const;
  /// The number of steps so far.
  [[nodiscard]] std::int64_t iterations() const;
  /// That number, the learning rate, and the moments.
  [[nodiscard]] Variables variables() const;

 private:
  friend struct detail::Access;
  std::shared_ptr<detail::OptimizerState> state_;
};

/// How gradients are bounded. At most one may be set.
struct Clipping {
  std::optional<double> value{};        ///< Each element.
  std::optional<double> norm{};         ///< The norm of each gradient.
  std::optional<double> global_norm{};  ///< The norm of all of them together.
};

// With `weight_decay`, each step first takes learning_rate * weight_decay of each weight away.

struct SGDOptions {
  double learning_rate = 0.01;
  double momentum = 0;
  bool nesterov = false;
  std::optional<double> weight_decay{};
  Clipping clip{};
};
Optimizer SGD(const SGDOptions& options = {});

struct RMSpropOptions {
  double learning_rate = 0.001;
  double rho = 0.9;
  double momentum = 0;
  double epsilon = 1e-7;
  bool centered = false;
  std::optional<double> weight_decay{};
  Clipping clip{};
};
Optimizer RMSprop(const RMSpropOptions& options = {});

struct AdamOptions {
  double learning_rate = 0.001;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  bool amsgrad = false;
  std::optional<double> weight_decay{};
  Clipping clip{};
};
Optimizer Adam(const AdamOptions& options = {});
/// Adam, with a weight decay that is 0.004 by default.
Optimizer AdamW(const AdamOptions& options = {});

}  // namespace tindra::nn
