// The layer that a Model is a handle to: calls of other layers, from inputs to outputs.
#pragma once

#include <unordered_map>

#include "nn/access.h"

namespace tindra::nn {

class Stepper;
class Trainer;

class Graph final : public LayerBase {
 public:
  Graph(Symbols given_inputs, Symbols given_outputs, const std::string& name, bool is_sequential);
  ~Graph() override;

  Tensors call(const Tensors& given, Pass& pass) override;
  [[nodiscard]] bool is_sequential() const;

  const Symbols inputs, outputs;
  // How Keras groups them, as nests.
  Json input_nest, output_nest;
  // Each comes after those that it takes from.
  std::vector<const Application*> applications;
  // Each once, in Keras's order, the inputs included.
  std::vector<Layer> operations;

  // With the number of epochs that it has been trained for, the seed decides the next shuffle.
  std::uint64_t seed = 0;
  std::int64_t epochs_trained = 0;
  // The names of the columns that it was last trained on, if they had any.
  std::vector<std::string> input_columns, target_columns;
  Json start_of_run;  // Of the last one that was backed up, so that it can be told as its own.
  std::shared_ptr<Trainer> trainer;  // Null until it is compiled.
  std::shared_ptr<Stepper> predictor;

 private:
  void sort_applications();
  void sort_operations(const std::vector<Layer>& as_met);
  void make_states();

  std::unordered_map<const Application*, std::size_t> positions_;
  std::vector<std::size_t> schedule_;  // Positions of the applications, as Keras runs them.
};

// Null unless `layer` is a model.
Graph* as_graph(const Layer& layer);
inline Graph& graph_of(const Model& model) { return *as_graph(model); }

// A handle that does not own it, for what it owns itself.
inline Layer borrowed(Graph& graph) { return Layer({std::shared_ptr<LayerBase>(), &graph}); }

// The rows that every batch must have, if the model has stateful layers.
std::optional<std::int64_t> stateful_batch_size(const Layer& model);

bool is_input(const Layer& layer);
// Whether it stands for a function of keras.ops, which Keras does not count as a layer.
bool is_operation(const Layer& layer);

// The names of the inputs or the outputs: their keys if the nest has them, else their layers'.
std::vector<std::string> names_of(const Symbols& symbols, const Json& nest);

}  // namespace tindra::nn
