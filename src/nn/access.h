// What the public handles of layers and models hold.
#pragma once

#include "tindra/nn/model.h"

namespace tindra::nn {

namespace detail {

struct Weight {
  std::string name;
  Variable variable;
  Regularizer regularizer;
  bool trainable;  // As declared. Freezing the layer does not change it.
};

struct LayerState {
  std::string class_name, name;
  Json module, registered_name;  // Where Keras finds the class.
  std::int64_t serial = 0;       // Tells a shared layer from an equal one in a file.
  DType dtype = DType::Float32;
  std::optional<DType> mixed;  // Under a mixed-precision policy, the type that it computes in.
  bool trainable = true;
  bool is_built = false;
  bool casts_inputs = true;  // Floats of another width become `compute_dtype()`.
  bool lists_parts = false;  // They share one attribute, which is a list in Keras.
  std::string lacks;         // What training its weights would need, and Tindra does not have.
  Json keywords;             // The flags that a call of it takes, with their defaults.
  Regularizer activity;
  std::vector<Weight> weights;  // The trainable ones first.
  Variables keys;
  Shape state_widths;  // Of a stateful layer.
  Variables states;    // Its model makes them, since that knows the batch size.
  std::vector<std::pair<std::string, Layer>> parts;

  [[nodiscard]] DType compute_dtype() const { return mixed.value_or(dtype); }
};

// What a symbol stands for.
struct Signature {
  Shape shape;
  DType dtype;
  std::optional<Shape> mask;
};

// One call of a layer in a graph. An input is a call with no inputs.
struct Application {
  Layer layer;
  Symbols inputs;
  // Bools that replace the masks of the first inputs.
  std::vector<std::optional<Symbol>> masks;
  std::optional<bool> training;  // Overrides the pass's.
  Json arguments;                // From a file: Keras's positional arguments, as a nest.
  std::vector<Signature> results;
  Json keywords;  // What the layer finds in its pass.
  // From a file that may give tensors by keyword: those arguments as a nest, and all the tensors in
  // the order of the two nests.
  Json keyword_nest;
  Symbols listed;
};

struct Access {
  static LayerBase& base(const Layer& layer) { return *layer.layer_; }
  static LayerState& state(const LayerBase& layer) { return *layer.state_; }
  static Model model(const Layer& graph) { return Model(graph); }

  static const Application& source(const Symbol& symbol) { return *symbol.source_; }
  static std::size_t index(const Symbol& symbol) { return symbol.index_; }
  static Symbol symbol(std::shared_ptr<const Application> source, std::size_t index) {
    Symbol symbol;
    symbol.source_ = std::move(source);
    symbol.index_ = index;
    return symbol;
  }

  static Symbol sibling(const Symbol& other, std::size_t index) {
    return symbol(other.source_, index);
  }

  static OptimizerState& state(const Optimizer& optimizer) { return *optimizer.state_; }
  template <class T>
  static auto& config(T& handle) {
    return handle.config_;
  }
  template <class T>
  static const Measure& measure(const T& handle) {
    return handle.measure_;
  }
};

}  // namespace detail

using detail::Access;
using detail::Application;
using detail::LayerState;
using std::int64_t;

inline LayerState& state_of(const Layer& layer) { return Access::state(Access::base(layer)); }

// `layer` and all the layers in it, each once, parents first.
std::vector<Layer> all_layers(const Layer& layer);

// Throws UnsupportedError if it has weights to train, and that needs something that Tindra lacks.
void check_trainable(const Layer& layer);

// While one lives, this thread calls layers only for their shapes, with any number of rows.
class Probing {
 public:
  Probing();
  ~Probing();
  Probing(const Probing&) = delete;
  Probing& operator=(const Probing&) = delete;
  static bool is_on();

 private:
  bool outer_;
};

// Builds the layer, infers the results, and adds the call to a graph.
Symbols add_application(Application application);
// The inputs of a call, and then its explicit masks.
Symbols sources_of(const Application& application);
// Makes the call, given a tensor for each of its sources.
Tensors run_application(const Application& application, Tensors sources, Pass& pass);

// A shape as Keras prints it, with None for kAny.
std::string shape_text(const Shape& shape);

}  // namespace tindra::nn
