#include "nn/graph.h"

#include <algorithm>
#include <map>
#include <set>

#include "array/access.h"
#include "core/shape.h"
#include "core/text.h"
#include "nn/config/nest.h"
#include "nn/exact.h"
#include "nn/initializers.h"
#include "nn/settings.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

// A last axis of extent 1 may be added or left out, as in Keras.
Array fitted(const Array& given, const Symbol& input) {
  const Shape& wanted = input.shape();
  Array x = given;
  if (x.ndim() == std::ssize(wanted) + 1 && x.shape().back() == 1) x = squeeze(x, -1);
  if (x.ndim() == std::ssize(wanted) - 1 && wanted.back() == 1) x = expand_dims(x, -1);
  const auto fits = [](int64_t extent, int64_t rule) { return rule == kAny || rule == extent; };
  if (!std::ranges::equal(x.shape(), wanted, fits)) {
    Shape shown = given.shape();
    if (!shown.empty()) shown[0] = kAny;
    fail("received the shape ", shape_text(shown), " for the input '",
         Access::source(input).layer.name(), "', expected ", shape_text(wanted));
  }
  return is_integer(input.dtype()) ? exact_integers(x, input.dtype(), "integer inputs")
                                   : astype(x, input.dtype());
}

// The tensors of a call, in the order in which Keras meets them.
Symbols listed_in(const Application& application) {
  return application.listed.empty() ? sources_of(application) : application.listed;
}

Tensor as_passed_on(const Tensor& x, const Pass& pass) {
  const auto is_it = [&](const Array& other) { return node_of(other) == node_of(x.values); };
  return x.mask && std::ranges::any_of(pass.unmasked, is_it) ? Tensor{x.values} : x;
}

}  // namespace

Graph::Graph(Symbols given_inputs, Symbols given_outputs, const std::string& name,
             bool is_sequential)
    : LayerBase(is_sequential ? "Sequential" : "Functional", name),
      inputs(std::move(given_inputs)),
      outputs(std::move(given_outputs)),
      input_nest(flat_nest(inputs.size())),
      output_nest(flat_nest(outputs.size())),
      seed(next_seed() >> 1) {
  if (inputs.empty() || outputs.empty()) fail("a model needs an input and an output");
  LayerState& state = Access::state(*this);
  state.module = is_sequential ? "keras" : "keras.src.models.functional";
  if (is_sequential) state.registered_name = {};
  state.is_built = true;
  state.casts_inputs = false;
  state.lists_parts = true;
  sort_applications();

  std::set<const Application*> declared;
  for (const Symbol& input : inputs) {
    const Application& source = Access::source(input);
    const std::string& called = source.layer.name();
    if (!is_input(source.layer))
      fail("an input of a model must come from Input, but one comes from '", called, "'");
    if (!declared.insert(&source).second) fail("the input '", called, "' is listed twice");
    if (!positions_.contains(&source)) fail("the input '", called, "' leads to no output");
  }
  for (const Application* application : applications) {
    if (is_input(application->layer) && !declared.contains(application))
      fail("the outputs depend on '", application->layer.name(),
           "', which is not among the inputs");
  }
  std::set<std::string> names;
  for (const Layer& layer : operations) {
    if (!names.insert(layer.name()).second) fail("two layers are named '", layer.name(), "'");
    if (!is_input(layer) && !is_operation(layer)) state.parts.emplace_back("layers", layer);
  }
  make_states();
}

void Graph::make_states() {
  const Json input = Access::base(Access::source(inputs[0]).layer).settings();
  const int64_t rows = Settings("InputLayer", input).integers("batch_shape")[0];
  if (rows == kAny) return;
  for (const Layer& layer : all_layers(borrowed(*this))) {
    LayerState& state = state_of(layer);
    if (!state.states.empty()) continue;
    for (const int64_t width : state.state_widths)
      state.states.emplace_back(zeros({rows, width}, state.dtype));
  }
}

Graph::~Graph() = default;

bool Graph::is_sequential() const { return Access::state(*this).class_name == "Sequential"; }

// Depth first from the outputs, with a stack of its own since a model may be very deep.
void Graph::sort_applications() {
  struct Visit {
    const Application* application;
    bool is_expanded;
  };
  std::vector<Visit> stack;
  const auto push = [&](const Symbols& symbols) {
    for (std::size_t i = symbols.size(); i-- > 0;)
      stack.push_back({&Access::source(symbols[i]), false});
  };
  std::vector<Layer> as_met;
  std::set<const LayerState*> met;
  push(outputs);
  while (!stack.empty()) {
    const auto [application, is_expanded] = stack.back();
    stack.pop_back();
    if (positions_.contains(application)) continue;
    if (is_expanded) {
      positions_[application] = applications.size();
      applications.push_back(application);
      continue;
    }
    if (met.insert(&state_of(application->layer)).second) as_met.push_back(application->layer);
    stack.push_back({application, true});
    push(listed_in(*application));
  }
  sort_operations(as_met);
}

// The order decides where weights go in a file, and which layers still get a mask that attention
// uses up. So it is exactly Keras's: the farthest from the outputs first, where no call of a layer
// counts as nearer than a later call of it.
void Graph::sort_operations(const std::vector<Layer>& as_met) {
  std::vector<int64_t> distances(applications.size(), -1);
  const auto reach = [&](std::size_t position, int64_t distance) {
    if (distances[position] < 0) schedule_.push_back(position);
    distances[position] = std::max(distances[position], distance);
  };
  std::map<const LayerState*, int64_t> of_layer;
  for (std::size_t i = applications.size(); i-- > 0;) {
    int64_t& distance = of_layer[&state_of(applications[i]->layer)];
    reach(i, distance);
    distance = distances[i];
    for (const Symbol& source : listed_in(*applications[i]))
      reach(positions_.at(&Access::source(source)), distance + 1);
  }
  std::ranges::stable_sort(schedule_, std::greater(), [&](std::size_t i) { return distances[i]; });
  operations = as_met;
  std::ranges::stable_sort(operations, std::greater(),
                           [&](const Layer& layer) { return of_layer[&state_of(layer)]; });
}

Tensors Graph::call(const Tensors& given, Pass& pass) {
  if (given.size() != inputs.size())
    fail("received ", given.size(), " inputs, expected ", inputs.size());
  std::vector<Tensors> results(applications.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    results[positions_.at(&Access::source(inputs[i]))] = {
        {fitted(given[i].values, inputs[i]), given[i].mask}};
  }
  const auto values_of = [&](const Symbols& symbols) {
    Tensors values;
    for (const Symbol& symbol : symbols) {
      const Tensors& of_call = results[positions_.at(&Access::source(symbol))];
      values.push_back(as_passed_on(of_call.at(Access::index(symbol)), pass));
    }
    return values;
  };
  for (const std::size_t i : schedule_) {
    const Application& application = *applications[i];
    if (results[i].empty())
      results[i] = run_application(application, values_of(sources_of(application)), pass);
  }
  return values_of(outputs);
}

Graph* as_graph(const Layer& layer) { return dynamic_cast<Graph*>(&Access::base(layer)); }

std::optional<int64_t> stateful_batch_size(const Layer& model) {
  for (const Layer& layer : all_layers(model)) {
    if (const Variables& states = state_of(layer).states; !states.empty())
      return states[0].shape()[0];
  }
  return {};
}

bool is_input(const Layer& layer) {
  return layer.class_name() == "InputLayer" && state_of(layer).module == Json("keras.layers");
}

bool is_operation(const Layer& layer) {
  const Json& module = state_of(layer).module;
  return module.is_string() && module.as_string().starts_with("keras.src.ops.");
}

std::vector<std::string> names_of(const Symbols& symbols, const Json& nest) {
  std::vector<std::string> names = keys_of(nest);
  if (names.size() == symbols.size()) return names;
  names.clear();
  std::set<std::string> taken;
  for (const Symbol& symbol : symbols) taken.insert(Access::source(symbol).layer.name());
  std::map<std::string, int> uses;
  for (const Symbol& symbol : symbols) {
    const std::string& name = Access::source(symbol).layer.name();
    int& number = uses[name];
    // A layer's later results are numbered, past any other layer that has such a name.
    while (number > 0 && !taken.insert(cat(name, "_", number)).second) ++number;
    names.push_back(number > 0 ? cat(name, "_", number) : name);
    ++number;
  }
  return names;
}

}  // namespace tindra::nn
