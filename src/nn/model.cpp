// A model's parts, and what it does outside `fit`.
#include <algorithm>

#include "array/replicas.h"
#include "core/shape.h"
#include "core/text.h"
#include "core/vectors.h"
#include "nn/initializers.h"
#include "nn/training/trainer.h"
#include "tindra/random.h"

namespace tindra::nn {
namespace {

Stepper& predictor_of(Graph& graph) {
  if (graph.predictor) return *graph.predictor;
  const auto on_batch = [&graph](const Arrays& batch) {
    Tensors inputs;
    for (const Array& x : batch) inputs.push_back({x});
    Pass pass;
    Arrays outputs;
    for (const Tensor& output : borrowed(graph)(inputs, pass)) outputs.push_back(output.values);
    return outputs;
  };
  graph.predictor = std::make_shared<Stepper>(on_batch, false);
  return *graph.predictor;
}

// Joins batches on the host, where the whole fits even if it does not on the device.
class Gathered {
 public:
  Gathered(const Array& first, int64_t rows)
      : shape_(with_leading(rows, without_leading(first.shape()))), dtype_(first.dtype()) {
    check_shape("predict", shape_);
    bytes_.resize(element_count(shape_) * itemsize(dtype_));
  }

  void append(const Array& batch) {
    const std::size_t size = batch.size() * itemsize(dtype_);
    if (size > bytes_.size() - filled_) fail("predict: the model gives more rows than it takes");
    batch.copy_to(bytes_.data() + filled_);
    filled_ += size;
  }

  [[nodiscard]] Array whole() const { return {bytes_.data(), shape_, dtype_}; }

 private:
  Shape shape_;
  DType dtype_;
  std::string bytes_;
  std::size_t filled_ = 0;
};

}  // namespace

Model::Model(const OneOrMore<Symbol>& inputs, const OneOrMore<Symbol>& outputs,
             const std::string& name)
    : Layer(std::make_shared<Graph>(inputs.items, outputs.items, name, false)) {}

Model Sequential(const Symbol& input, const std::vector<Layer>& layers, const std::string& name) {
  if (layers.empty()) fail("Sequential: received no layers");
  Symbol last = input;
  for (const Layer& layer : layers) last = layer(last);
  return Access::model(Layer(std::make_shared<Graph>(Symbols{input}, Symbols{last}, name, true)));
}

Symbols Model::inputs() const { return graph_of(*this).inputs; }
Symbols Model::outputs() const { return graph_of(*this).outputs; }

std::vector<std::string> Model::input_names() const {
  return names_of(inputs(), graph_of(*this).input_nest);
}

std::vector<std::string> Model::output_names() const {
  return names_of(outputs(), graph_of(*this).output_nest);
}

std::vector<Layer> Model::layers() const {
  std::vector<Layer> layers;
  for (const auto& [attribute, layer] : state_of(*this).parts) layers.push_back(layer);
  return layers;
}

Layer Model::layer(const std::string& name) const {
  std::string names;
  for (const Layer& layer : layers()) {
    if (layer.name() == name) return layer;
    names += cat(names.empty() ? "" : ", ", layer.name());
  }
  fail("there is no layer named '", name, "'; there are ", names);
}

Symbols Model::outputs_of(const std::string& name) const {
  const Graph& graph = graph_of(*this);
  const LayerState* wanted = &state_of(layer(name));
  Symbols used = graph.outputs, found;
  for (const Application* call : graph.applications)
    extend(used, joined(sources_of(*call), call->listed));
  for (const Application* call : graph.applications) {
    if (&state_of(call->layer) != wanted) continue;
    const auto one =
        std::ranges::find(used, call, [](const Symbol& x) { return &Access::source(x); });
    for (std::size_t i = 0; i < call->results.size(); ++i)
      found.push_back(Access::sibling(*one, i));
  }
  return found;
}

void Model::compile(const Optimizer& optimizer, const Loss& loss,
                    const std::vector<Metric>& metrics) const {
  compile_outputs(optimizer,
                  std::vector(outputs().size(), Objective{.loss = loss, .metrics = metrics}));
}

void Model::compile_outputs(const Optimizer& optimizer,
                            const std::vector<Objective>& objectives) const {
  graph_of(*this).trainer = std::make_shared<Trainer>(*this, optimizer, objectives);
}

bool Model::is_compiled() const { return graph_of(*this).trainer != nullptr; }
Optimizer Model::optimizer() const { return trainer_of(*this).optimizer(); }

void Model::reseed(std::uint64_t seed) const {
  graph_of(*this).seed = next_bits(seed) >> 1;
  graph_of(*this).epochs_trained = 0;
  for (const Layer& layer : all_layers(*this)) {
    for (const Variable& key : state_of(layer).keys)
      key.assign(random::key(static_cast<std::uint32_t>(next_bits(seed))));
  }
}

Logs Model::evaluate(const OneOrMore<Array>& x, const OneOrMore<Array>& y,
                     const EvaluateOptions& options) const {
  Trainer& trainer = trainer_of(*this);
  const Rows rows(trainer.arrays_of({x, y, options.sample_weight}));
  trainer.refresh();
  distributed::compare_data("evaluate", rows.arrays);
  Feed feed(trainer.testing.cursor, rows, 0, rows.count, options.batch_size);
  return trainer.test(feed);
}

Logs Model::train_on_batch(const OneOrMore<Array>& x, const OneOrMore<Array>& y,
                           const BatchOptions& options) const {
  Trainer& trainer = trainer_of(*this);
  const Arrays batch = trainer.arrays_of({x, y, options.sample_weight});
  distributed::compare_data("train_on_batch", batch);
  return trainer.train_on_batch(batch, options.steps);
}

Arrays Model::predict_outputs(const OneOrMore<Array>& x, int64_t batch_size) const {
  if (x.items.size() != inputs().size())
    fail("predict: received ", x.items.size(), " inputs, expected ", inputs().size());
  const Rows rows(x.items);
  distributed::compare_data("predict", rows.arrays);
  Stepper& predictor = predictor_of(graph_of(*this));
  Feed feed(predictor.cursor, rows, 0, rows.count, batch_size);
  std::vector<Gathered> outputs;
  for (int64_t step = 0; step < feed.steps(); ++step) {
    const Arrays batch = predictor.run(feed, step, step + 1);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (step == 0) outputs.emplace_back(batch[i], rows.count);
      outputs[i].append(batch[i]);
    }
  }
  Arrays whole;
  for (const Gathered& output : outputs) whole.push_back(output.whole());
  return whole;
}

Array Model::predict(const OneOrMore<Array>& x, int64_t batch_size) const {
  if (outputs().size() != 1)
    fail("predict: the model has ", outputs().size(), " outputs, so use predict_outputs");
  return predict_outputs(x, batch_size)[0];
}

}  // namespace tindra::nn
