/// Models: graphs of layers that can be trained, evaluated and saved.
#pragma once

#include <initializer_list>
#include <map>

#include "tindra/nn/callbacks.h"
#include "tindra/nn/layer.h"
#include "tindra/nn/objectives.h"
#include "tindra/nn/optimizers.h"

namespace tindra::nn {

/// One item, or one for each of a model's inputs or outputs.
template <class T>
struct OneOrMore {
  OneOrMore(const T& item) : items{item} {}
  OneOrMore(std::initializer_list<T> list) : items(list) {}
  OneOrMore(std::vector<T> list) : items(std::move(list)) {}

  std::vector<T> items;
};

/// Rows of inputs and targets. Any numeric type serves: each batch is converted as it is used.
struct Dataset {
  OneOrMore<Array> x;
  OneOrMore<Array> y;
  /// One for each row, or for each step of each row.
  std::optional<Array> sample_weight{};
};

/// What one output is trained for.
struct Objective {
  /// An output with none is not trained, though `fit` still takes targets for it.
  std::optional<Loss> loss{};
  double loss_weight = 1;
  std::vector<Metric> metrics{};
  /// These count each row by its sample or class weight, as the loss does.
  std::vector<Metric> weighted_metrics{};
};

enum class Verbosity : std::uint8_t {
  Silent,
  Lines,  ///< A line on stdout for each epoch.
  Auto,   ///< That, and on a terminal a progress bar.
};

struct FitOptions {
  std::int64_t batch_size = 32;
  std::int64_t epochs = 1;
  /// The share of the rows, from the end, that is held out for validation.
  double validation_split = 0;
  std::optional<Dataset> validation_data{};
  bool shuffle = true;
  /// The weight of each class's rows in the loss. A class that is not listed has 1.
  std::map<std::int64_t, double> class_weight{};
  std::optional<Array> sample_weight{};
  Callbacks callbacks{};
  Verbosity verbose = Verbosity::Auto;
};

struct EvaluateOptions {
  std::int64_t batch_size = 32;
  std::optional<Array> sample_weight{};
};

struct BatchOptions {
  std::optional<Array> sample_weight{};
  /// Steps to take on the batch. The host waits once, after the last.
  std::int64_t steps = 1;
};

/// A handle to a model, which is a layer too. It computes on the current device.
class Model : public Layer {
 public:
  Model(const OneOrMore<Symbol>& inputs, const OneOrMore<Symbol>& outputs,
        const std::string& name = "");

  [[nodiscard]] Symbols inputs() const;
  [[nodiscard]] Symbols outputs() const;
  [[nodiscard]] std::vector<std::string> input_names() const;
  [[nodiscard]] std::vector<std::string> output_names() const;
  /// In Keras's order, without the inputs.
  [[nodiscard]] std::vector<Layer> layers() const;
  [[nodiscard]] Layer layer(const std::string& name) const;
  /// What the layer of that name gives here, call after call. With `inputs` it makes a new model
  /// that ends there, and shares this one's weights.
  [[nodiscard]] Symbols outputs_of(const std::string& name) const;
  /// A table of the layers, their output shapes and their numbers of parameters.
  [[nodiscard]] std::string summary() const;

  /// Gives each output the same loss and metrics.
  void compile(const Optimizer& optimizer, const Loss& loss,
               const std::vector<Metric>& metrics = {}) const;
  /// With an objective for each output.
  void compile_outputs(const Optimizer& optimizer, const std::vector<Objective>& objectives) const;
  [[nodiscard]] bool is_compiled() const;
  [[nodiscard]] Optimizer optimizer() const;

  /// Restarts its shuffles and its layers' random numbers, which otherwise go on from where they
  /// were, in a saved model too. `set_seed` reaches only the layers and models made after it.
  void reseed(std::uint64_t seed) const;

  /// Data that takes over a third of the device's memory stays on the host and goes in parts.
  History fit(const OneOrMore<Array>& x, const OneOrMore<Array>& y,
              const FitOptions& options = {}) const;
  [[nodiscard]] Logs evaluate(const OneOrMore<Array>& x, const OneOrMore<Array>& y,
                              const EvaluateOptions& options = {}) const;
  /// For a model with one output.
  [[nodiscard]] Array predict(const OneOrMore<Array>& x, std::int64_t batch_size = 32) const;
  [[nodiscard]] Arrays predict_outputs(const OneOrMore<Array>& x,
                                       std::int64_t batch_size = 32) const;

  Logs train_on_batch(const OneOrMore<Array>& x, const OneOrMore<Array>& y,
                      const BatchOptions& options = {}) const;

  /// Writes a .keras file, with the optimizer's state. The file at `path` is replaced only once the
  /// new one is whole and on the disk.
  void save(const std::string& path) const;

 private:
  friend struct detail::Access;
  explicit Model(const Layer& graph) : Layer(graph) {}
};

/// The model that passes `input` through each of `layers` in turn.
Model Sequential(const Symbol& input, const std::vector<Layer>& layers,
                 const std::string& name = "");

struct LoadOptions {
  /// If false, the optimizer, loss and metrics are left out, so the loss need not be one Tindra
  /// has. If true, a metric that it lacks is skipped with a warning, and with an optimizer that it
  /// lacks the model must be compiled again before it is trained or saved.
  bool compile = true;
};

/// Reads a .keras file. A layer or option that Tindra lacks is an UnsupportedError that names it.
Model load_model(const std::string& path, const LoadOptions& options = {});

}  // namespace tindra::nn
