// Building and calling a layer, and walking its weights.
#include <algorithm>
#include <atomic>
#include <unordered_set>

#include "core/text.h"
#include "nn/graph.h"
#include "nn/initializers.h"
#include "nn/naming.h"
#include "nn/settings.h"
#include "tindra/ops.h"
#include "tindra/random.h"

namespace tindra::nn {
namespace {

bool is_active(const Regularizer& regularizer) {
  return regularizer.l1 != 0 || regularizer.l2 != 0;
}

Array penalty_of(const Array& x, const Regularizer& regularizer) {
  if (regularizer.l1 == 0) return regularizer.l2 * sum(square(x));
  const Array first = regularizer.l1 * sum(abs(x));
  return regularizer.l2 == 0 ? first : first + regularizer.l2 * sum(square(x));
}

std::vector<detail::Weight> weights_of(const Layer& layer, bool only_trainable) {
  std::vector<detail::Weight> result;
  for (const Layer& member : all_layers(layer)) {
    for (const detail::Weight& weight : state_of(member).weights) {
      if (!only_trainable || (weight.trainable && member.trainable())) result.push_back(weight);
    }
  }
  return result;
}

Variables variables_of(const std::vector<detail::Weight>& weights) {
  Variables result;
  for (const detail::Weight& weight : weights) result.push_back(weight.variable);
  return result;
}

void collect(const Layer& layer, std::unordered_set<const LayerState*>& seen,
             std::vector<Layer>& layers) {
  if (!seen.insert(&state_of(layer)).second) return;
  layers.push_back(layer);
  for (const auto& [attribute, part] : state_of(layer).parts) collect(part, seen, layers);
}

std::string context_of(const Layer& layer) {
  return cat(layer.class_name(), " '", layer.name(), "'");
}

// Marks the layer whose `call` is running on this thread.
class Calling {
 public:
  explicit Calling(const Layer* layer) : outer_(std::exchange(current_, layer)) {}
  ~Calling() { current_ = outer_; }
  Calling(const Calling&) = delete;
  Calling& operator=(const Calling&) = delete;

  // A layer that its caller does not own would silently be left out of training and of files.
  static void check_owned(const Layer& layer) {
    if (!current_ || as_graph(*current_)) return;
    const auto is_it = [&](const Layer& part) { return &state_of(part) == &state_of(layer); };
    const bool has_state =
        !layer.trainable_weights().empty() || (layer.trainable() && !state_of(layer).keys.empty());
    if (!has_state || std::ranges::any_of(all_layers(*current_), is_it)) return;
    fail("it calls ", context_of(layer), ", whose weights or seed would be neither trained nor ",
         "saved; give that to `add_layer` in a layer derived from LayerBase, or freeze it");
  }

 private:
  static inline thread_local const Layer* current_ = nullptr;
  const Layer* outer_;
};

}  // namespace

std::vector<Layer> all_layers(const Layer& layer) {
  std::unordered_set<const LayerState*> seen;
  std::vector<Layer> layers;
  collect(layer, seen, layers);
  return layers;
}

void check_trainable(const Layer& layer) {
  const std::string& lacks = state_of(layer).lacks;
  if (lacks.empty() || layer.trainable_weights().empty()) return;
  fail<UnsupportedError>(context_of(layer), ": ", lacks, " is not supported in training; the ",
                         "model can predict and be evaluated, and Keras can train it");
}

LayerBase::LayerBase(const std::string& class_name, const std::string& name)
    : state_(std::make_unique<LayerState>()) {
  static std::atomic<int64_t> serial = 0;
  if (name.find('/') != std::string::npos)
    fail(class_name, ": received the name '", name, "', expected one with no '/'");
  if (!name.empty()) reserve_name(name);
  state_->class_name = class_name;
  state_->registered_name = class_name;
  state_->name = name.empty() ? unique_name(class_name) : name;
  state_->serial = ++serial;
  state_->dtype = default_float();
}

LayerBase::~LayerBase() = default;
void LayerBase::build(const Shapes& /*input_shapes*/) {}
Json LayerBase::settings() const { return Json::object(); }
const std::string& LayerBase::name() const { return state_->name; }
bool LayerBase::trainable() const { return state_->trainable; }
DType LayerBase::dtype() const { return state_->dtype; }

Variable LayerBase::add_weight(const std::string& name, const Shape& shape,
                               const WeightOptions& options) {
  if (state_->is_built) fail("the weight '", name, "' must be added in `build`, not after it");
  if (std::ranges::find(shape, kAny) != shape.end()) {
    fail("the weight '", name, "' would have the shape ", shape_text(shape),
         ", so that extent of the input must be fixed");
  }
  const Variable variable(initial_value(options.initializer, shape, dtype()));
  auto& weights = state_->weights;
  const auto place = options.trainable
                         ? std::ranges::find(weights, false, &detail::Weight::trainable)
                         : weights.end();
  weights.insert(place, {name, variable, options.regularizer, options.trainable});
  return variable;
}

Layer LayerBase::add_layer(const std::string& attribute, const Layer& layer) {
  const auto is_named = [&](const auto& part) { return part.first == attribute; };
  if (attribute.empty() || attribute == "vars" ||
      attribute.find_first_of("/.") != std::string::npos)
    fail("add_layer: '", attribute, "' cannot be the name of an attribute");
  if (std::ranges::any_of(state_->parts, is_named))
    fail("add_layer: the attribute '", attribute, "' is taken");
  state_->parts.emplace_back(attribute, layer);
  return layer;
}

std::function<Array()> LayerBase::add_random_keys(std::optional<int64_t> seed) {
  // As in Keras, a key is the seed and the number of draws so far.
  const Variable key(random::key(static_cast<std::uint32_t>(seed ? *seed : next_seed())));
  state_->keys.push_back(key);
  return [key] {
    const Array now = key.value();
    key.assign(now + arange(0, 2, 1, DType::UInt32));
    return now;
  };
}

Layer::Layer(std::shared_ptr<LayerBase> layer) : layer_(std::move(layer)) {
  if (!layer_) fail("Layer: received a null pointer");
}

void Layer::build(const Shapes& input_shapes) const {
  LayerState& state = state_of(*this);
  if (state.is_built) return;
  const LayerState before = state;
  try {
    within(context_of(*this), [&] {
      if (input_shapes.empty()) fail("received no inputs");
      const Calling nobody(nullptr);
      layer_->build(input_shapes);
    });
  } catch (...) {
    state = before;
    throw;
  }
  state.is_built = true;
}

Tensors Layer::operator()(const Tensors& inputs, Pass& pass) const {
  const LayerState& state = state_of(*this);
  Tensors given = inputs;
  Shapes shapes;
  for (Tensor& input : given) {
    shapes.push_back(input.values.shape());
    if (state.casts_inputs && is_floating(input.values.dtype()))
      input.values = astype(input.values, state.compute_dtype());
  }
  build(shapes);
  Calling::check_owned(*this);
  if (pass.training) check_trainable(*this);
  const Calling calling(this);
  Tensors results;
  within(context_of(*this), [&] {
    if (given.empty()) fail("received no inputs");
    results = layer_->call(given, pass);
    if (results.empty()) fail("gave no results");
    for (const Tensor& result : is_active(state.activity) ? results : Tensors{}) {
      const int64_t rows = result.values.ndim() ? result.values.shape()[0] : 1;
      pass.losses.push_back(penalty_of(astype(result.values, state.dtype), state.activity) / rows);
    }
  });
  return results;
}

Array Layer::operator()(const Array& input, bool training) const {
  Pass pass{.training = training};
  const Tensors results = (*this)({{input}}, pass);
  if (results.size() != 1)
    fail(context_of(*this), " gives ", results.size(), " results, so call it with Tensors");
  return results[0].values;
}

Symbol Layer::operator()(const Symbol& input) const { return (*this)(Symbols{input}); }

Symbol Layer::operator()(const Symbols& inputs) const {
  const Symbols results = apply(inputs);
  if (results.size() != 1)
    fail(context_of(*this), " gives ", results.size(), " results, so call it through `apply`");
  return results[0];
}

Symbols Layer::apply(const Symbols& inputs, std::optional<bool> training) const {
  return add_application({.layer = *this, .inputs = inputs, .training = training});
}

const std::string& Layer::name() const { return state_of(*this).name; }
const std::string& Layer::class_name() const { return state_of(*this).class_name; }
bool Layer::trainable() const { return state_of(*this).trainable; }

void Layer::set_trainable(bool trainable) const {
  for (const Layer& member : all_layers(*this)) state_of(member).trainable = trainable;
}

void Layer::reset_states() const {
  for (const Layer& member : all_layers(*this)) {
    for (const Variable& state : state_of(member).states)
      state.assign(zeros(state.shape(), state.dtype()));
  }
}

Variables Layer::weights() const { return variables_of(weights_of(*this, false)); }
Variables Layer::trainable_weights() const { return variables_of(weights_of(*this, true)); }

Array Layer::penalty() const {
  Array total = zeros({}, state_of(*this).dtype);
  for (const detail::Weight& weight : weights_of(*this, true)) {
    if (is_active(weight.regularizer))
      total = total + penalty_of(weight.variable.value(), weight.regularizer);
  }
  return total;
}

}  // namespace tindra::nn
