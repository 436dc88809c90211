#include <map>

#include "core/text.h"
#include "core/vectors.h"
#include "nn/config/config.h"
#include "nn/config/nest.h"
#include "nn/graph.h"
#include "nn/layers/builtin.h"

namespace tindra::nn {
namespace {

class GraphWriter {
 public:
  explicit GraphWriter(const Graph& graph) : graph_(graph) {
    for (const Application* application : graph.applications) {
      auto& calls = calls_[&state_of(application->layer)];
      numbers_[application] = calls.size();
      calls.push_back(application);
    }
  }

  [[nodiscard]] Json config() const {
    Json::List layers;
    for (const Layer& layer : graph_.operations) {
      const Json entry = describe_layer(layer);
      Json::List nodes;
      for (const Application* call : calls_.at(&state_of(layer))) {
        if (!is_input(layer)) nodes.push_back(node(*call));
      }
      layers.push_back(entry.with("name", layer.name()).with("inbound_nodes", nodes));
    }
    return Json::object({{"layers", layers},
                         {"input_layers", ends(graph_.inputs, graph_.input_nest)},
                         {"output_layers", ends(graph_.outputs, graph_.output_nest)}});
  }

 private:
  [[nodiscard]] Json history(const Symbol& symbol, bool is_end) const {
    const Application& source = Access::source(symbol);
    const Graph* inner = as_graph(source.layer);
    // Among a model's ends, Keras counts the making of a nested model as its first call.
    const bool skips_one = is_end && inner && !inner->is_sequential();
    return Json::list(
        {source.layer.name(), numbers_.at(&source) + skips_one, Access::index(symbol)});
  }

  [[nodiscard]] Json ends(const Symbols& symbols, const Json& nest) const {
    Json::List histories;
    for (const Symbol& symbol : symbols) histories.push_back(history(symbol, true));
    return fill_nest(nest, histories);
  }

  [[nodiscard]] Json tensor(const Symbol& symbol) const {
    return nest_slot().with("config", Json::object({{"shape", open_extents(symbol.shape())},
                                                    {"dtype", cat(symbol.dtype())},
                                                    {"keras_history", history(symbol, false)}}));
  }

  [[nodiscard]] Json node(const Application& call) const {
    const Json given = call.keyword_nest.is_null() ? arguments_of(call) : arguments_read(call);
    if (!call.training) return given;
    return given.with("kwargs", given["kwargs"].with("training", call.training));
  }

  [[nodiscard]] Json arguments_read(const Application& call) const {
    Json::List tensors;
    for (const Symbol& symbol : call.listed) tensors.push_back(tensor(symbol));
    return fill_nest(Json::object({{"args", call.arguments}, {"kwargs", call.keyword_nest}}),
                     tensors);
  }

  [[nodiscard]] Json arguments_of(const Application& call) const {
    Json::List tensors, masks;
    for (const Symbol& input : call.inputs) tensors.push_back(tensor(input));
    for (const auto& mask : call.masks) masks.push_back(mask ? tensor(*mask) : Json());
    Json arguments = call.arguments;
    Json keywords = call.keywords.is_null() ? Json::object() : call.keywords;
    if (has_heads(call.layer)) {
      if (tensors.size() > 3) keywords = keywords.with("attention_mask", tensors[3]);
      tensors.resize(std::min<std::size_t>(tensors.size(), 3));
      return Json::object({{"args", tensors}, {"kwargs", keywords}});
    }
    if (arguments.is_null()) {
      const Graph* inner = as_graph(call.layer);
      arguments = Json::list(
          {inner ? inner->input_nest : flat_nest(takes_states(call.layer) ? 1 : tensors.size())});
    }
    const Json::List states = part(tensors, count_slots(arguments));
    if (!states.empty()) keywords = keywords.with("initial_state", states);
    if (!masks.empty()) keywords = keywords.with("mask", masks.size() == 1 ? masks[0] : masks);
    return Json::object({{"args", fill_nest(arguments, tensors)}, {"kwargs", keywords}});
  }

  const Graph& graph_;
  std::map<const LayerState*, std::vector<const Application*>> calls_;
  std::map<const Application*, std::size_t> numbers_;
};

Json config_of(const Layer& layer) {
  const Graph* graph = as_graph(layer);
  if (!graph) return Access::base(layer).settings();
  if (!graph->is_sequential()) return GraphWriter(*graph).config();
  Json::List layers;
  for (const Application* call : graph->applications) layers.push_back(describe_layer(call->layer));
  return Json::object({{"layers", layers}});
}

}  // namespace

Json describe_layer(const Layer& layer) {
  const LayerState& state = state_of(layer);
  if (state.class_name == "Lambda" && !state.module.is_null()) {
    fail<UnsupportedError>("the Lambda layer '", state.name,
                           "' is code, so it cannot be saved; derive a layer from LayerBase");
  }
  Json config = config_of(layer);
  if (!config.is_object())
    fail<TypeError>(state.class_name, ": its settings are ", brief(config), ", expected an object");
  const bool is_layer = !is_input(layer) && !is_operation(layer);
  const Graph* graph = as_graph(layer);
  config = config.with("name", state.name);
  if (is_layer && !graph)
    config = config.with("dtype", cat(state.mixed ? "mixed_" : "", state.compute_dtype()));
  // Some layers with no weights do not take it.
  if (!state.trainable && !layer.weights().empty()) config = config.with("trainable", false);
  Json entry = Json::object({{"module", state.module},
                             {"class_name", state.class_name},
                             {"config", config},
                             {"registered_name", state.registered_name}});
  if (is_layer) entry = entry.with("shared_object_id", state.serial);
  if (!graph || !graph->is_sequential()) return entry;
  Shape shape = graph->inputs[0].shape();
  shape[0] = stateful_batch_size(layer).value_or(kAny);
  return entry.with("build_config", Json::object({{"input_shape", open_extents(shape)}}));
}

Json describe_model(const Model& model) {
  const Json entry = describe_layer(model);
  return model.is_compiled() ? entry.with("compile_config", describe_compilation(model)) : entry;
}

}  // namespace tindra::nn
