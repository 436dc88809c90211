#include <algorithm>
#include <charconv>
#include <map>

#include "core/text.h"
#include "nn/config/calls.h"
#include "nn/config/config.h"
#include "nn/config/nest.h"
#include "nn/graph.h"
#include "nn/initializers.h"
#include "nn/layers/builtin.h"
#include "nn/layers/recurrent.h"
#include "tindra/defaults.h"

namespace tindra::nn {
namespace {

// Calls of layers, those in nested models included. Models that call each other twice could
// otherwise make a small file take for ever.
constexpr int64_t kMostCalls = 10'000;

int64_t calls_in(const Layer& layer) {
  int64_t count = 1;
  if (const Graph* graph = as_graph(layer)) {
    for (const Application* call : graph->applications) count += calls_in(call->layer);
    return count;
  }
  for (const auto& [attribute, part] : state_of(layer).parts) count += calls_in(part);
  return count;
}

struct Policy {
  DType weights = DType::Float32;
  std::optional<DType> mixed;
};

Policy policy_of(Settings& settings) {
  const Json& given = settings.take("dtype");
  const Json& policy = given.is_object() ? given["config"]["name"] : given;
  if (given.is_null() || policy == Json("float32")) return {};
  if (policy == Json("float64")) return {DType::Float64};
  if (policy == Json("mixed_float16")) return {.mixed = DType::Float16};
  if (policy == Json("mixed_bfloat16")) return {.mixed = DType::BFloat16};
  fail<UnsupportedError>(settings.class_name(),
                         ": the option dtype=", brief(policy.is_null() ? given : policy),
                         " is not supported");
}

bool is_history(const Json& value) {
  return value.is_list() && value.as_list().size() == 3 && value.as_list()[0].is_string();
}

class Reader {
 public:
  explicit Reader(const std::string& keras_version) {
    int minor = 0;
    if (!keras_version.starts_with("3.")) {
      fail<UnsupportedError>("it was saved by Keras ", brief(keras_version),
                             ", and only Keras 3 is supported; load it there and save it again");
    }
    std::from_chars(keras_version.data() + 2, keras_version.data() + keras_version.size(), minor);
    is_before_3_16_ = minor < 16;
  }

  [[nodiscard]] bool is_before_3_16() const { return is_before_3_16_; }

  void spend(int64_t calls) {
    if ((calls_ += calls) > kMostCalls)
      fail("it is over the limit of ", kMostCalls, " layers and calls of layers");
  }

  Symbols apply(Application application) {
    spend(calls_in(application.layer));
    return add_application(std::move(application));
  }

  Layer layer(const Json& entry);

 private:
  Layer make(const Json& entry, const Json& config);
  Layer wrapper(Settings settings);
  Layer cells(const Settings& settings);
  Layer sequential(Settings settings);

  bool is_before_3_16_;
  int64_t calls_ = 0;
  std::map<int64_t, Layer> shared_;
};

class GraphReader {
 public:
  GraphReader(Reader& reader, const Json::List& entries) : reader_(reader) {
    reader.spend(std::ssize(entries));
    for (const Json& entry : entries) {
      Member member{.entry = entry, .nodes = list_at(entry, "inbound_nodes")};
      if (!entry["name"].is_string()) fail("a layer has no name: ", brief(entry));
      if (!positions_.emplace(entry["name"].as_string(), members_.size()).second)
        fail("two layers are named ", brief(entry["name"]));
      if (is_from_keras(entry) && identifier_of(entry) == "InputLayer") {
        member.results = {{make_input(entry["config"])}};
        member.nodes.clear();
      } else if (!entry["module"].is_string() ||
                 !entry["module"].as_string().starts_with("keras.src.ops.")) {
        member.layer = reader.layer(entry);
      }
      members_.push_back(std::move(member));
    }
  }

  Layer graph(Settings& settings) {
    connect();
    Json input_nest, output_nest;
    const Symbols inputs = ends(settings.take("input_layers"), input_nest);
    const Symbols outputs = ends(settings.take("output_layers"), output_nest);
    const auto graph = std::make_shared<Graph>(inputs, outputs, settings.text("name", ""), false);
    graph->input_nest = input_nest;
    graph->output_nest = output_nest;
    settings.finish();
    check_order(*graph);
    return Layer(graph);
  }

 private:
  struct Member {
    Json entry;
    Json::List nodes;
    std::optional<Layer> layer;
    std::vector<Symbols> results;  // Of the nodes that have been applied.
  };

  // Nodes are nearly in order, so that few rounds are needed.
  void connect() {
    for (bool is_first = true;; is_first = false) {
      const Member* waiting = nullptr;
      bool has_advanced = false;
      for (Member& member : members_) {
        while (member.results.size() < member.nodes.size() && try_next(member)) has_advanced = true;
        if (member.results.size() >= member.nodes.size()) continue;
        waiting = &member;
        if (!is_first) reader_.spend(1);
      }
      if (!waiting) return;
      if (!has_advanced)
        fail("the layer ", brief(waiting->entry["name"]), " takes an input that nothing gives");
    }
  }

  // None if that call has yet to be made.
  [[nodiscard]] std::optional<Symbol> find(const Json& history, bool is_end) const {
    if (!is_history(history)) fail("a tensor's origin is ", brief(history));
    const Json::List& parts = history.as_list();
    const auto position = positions_.find(parts[0].as_string());
    if (position == positions_.end()) fail("there is no layer named ", brief(parts[0]));
    const Member& member = members_[position->second];
    const Graph* inner = member.layer ? as_graph(*member.layer) : nullptr;
    auto node = static_cast<std::size_t>(parts[1].as_integer());
    if (is_end && inner && !inner->is_sequential() && node > 0) --node;
    if (node >= member.results.size()) return {};
    const auto index = static_cast<std::size_t>(parts[2].as_integer());
    if (index >= member.results[node].size()) fail("there is no tensor ", brief(history));
    return member.results[node][index];
  }

  Symbols ends(const Json& given, Json& nest) const {
    Json::List histories;
    nest = split_nest(given, is_history, histories);
    Symbols symbols;
    for (const Json& history : histories) {
      const std::optional<Symbol> symbol = find(history, true);
      if (!symbol) fail("there is no tensor ", brief(history));
      symbols.push_back(*symbol);
    }
    return symbols;
  }

  bool try_next(Member& member) {
    const Json& node = member.nodes[member.results.size()];
    const auto resolve = [&](const Json& tensor) {
      return find(tensor["config"]["keras_history"], false);
    };
    const std::optional<Application> call =
        read_call(member.entry, member.layer, node, resolve, reader_.is_before_3_16());
    if (!call) return false;
    member.results.push_back(reader_.apply(*call));
    return true;
  }

  // Weights are found by their layer's place, so another order would mix them up unnoticed.
  void check_order(const Graph& graph) const {
    std::size_t next = 0;
    for (const Layer& layer : graph.operations) {
      if (layer.weights().empty()) continue;
      while (next < members_.size() && members_[next].entry["name"] != Json(layer.name())) ++next;
      if (next++ >= members_.size())
        fail("the layer '", layer.name(), "' is not in the place where Keras lists it");
    }
  }

  Reader& reader_;
  std::vector<Member> members_;
  std::map<std::string, std::size_t> positions_;
};

Layer Reader::layer(const Json& entry) {
  const Json& id = entry["shared_object_id"];
  if (id.is_integer() && shared_.contains(id.as_integer())) return shared_.at(id.as_integer());
  if (!entry["class_name"].is_string()) fail("a layer has no class: ", brief(entry));
  Settings common(entry["class_name"].as_string(), entry["config"]);
  const Policy policy = policy_of(common);
  const DefaultFloatScope scope(policy.weights);
  Layer made = make(entry, without(common.all(), {"dtype", "trainable"}));
  LayerState& state = state_of(made);
  if (!as_graph(made)) state.mixed = policy.mixed;
  // Without it, small gradients would silently become zeros.
  if (state.mixed == DType::Float16) state.lacks = "the loss scaling that mixed_float16 needs";
  state.trainable = common.flag("trainable", true);
  state.name = common.text("name", state.name);
  if (id.is_integer()) shared_.emplace(id.as_integer(), made);
  return made;
}

Layer Reader::make(const Json& entry, const Json& config) {
  const std::string& class_name = entry["class_name"].as_string();
  if (!is_from_keras(entry)) {
    const Json& registered = entry["registered_name"];
    std::optional<Layer> made;
    if (registered.is_string()) made = make_registered(registered.as_string(), config);
    if (!made) made = make_registered(class_name, config);
    if (!made) {
      fail<UnsupportedError>("the class ", class_name, " is not one of Keras's; a C++ program can ",
                             "supply a layer of that name with register_layer");
    }
    if (!is_from_keras(Json::object({{"module", state_of(*made).module}}))) {
      state_of(*made).class_name = class_name;
      state_of(*made).module = entry["module"];
      state_of(*made).registered_name = registered;
    }
    return *made;
  }
  Settings settings(class_name, config);
  if (class_name == "Sequential") return sequential(settings);
  if (class_name == "Functional" || class_name == "Model") {
    settings.ignore({"layers"});
    return GraphReader(*this, list_at(config, "layers")).graph(settings);
  }
  if (class_name == "Bidirectional" || class_name == "TimeDistributed") return wrapper(settings);
  if (class_name == "RNN" || class_name == "StackedRNNCells") return cells(settings);
  return make_builtin(class_name, config);
}

Layer Reader::cells(const Settings& settings) {
  const bool is_stack = settings.class_name() == "StackedRNNCells";
  const Json::List entries =
      is_stack ? list_at(settings.all(), "cells") : Json::List{settings.all()["cell"]};
  spend(std::ssize(entries));
  std::vector<Layer> parts;
  for (const Json& entry : entries) parts.push_back(layer(entry));
  Settings others(settings.class_name(), without(settings.all(), {is_stack ? "cells" : "cell"}));
  Layer made = is_stack ? make_stack(others, parts) : make_rnn(others, parts[0]);
  others.finish();
  return made;
}

Layer Reader::wrapper(Settings settings) {
  const std::string name = settings.text("name", "");
  const Layer inner = layer(settings.take("layer"));
  if (settings.class_name() == "TimeDistributed") {
    settings.finish();
    return TimeDistributed(inner, {name});
  }
  const std::string mode = settings.text("merge_mode", "");
  const Json& backward = settings.take("backward_layer");
  settings.finish();
  if (backward.is_null()) return Bidirectional(inner, mode, {name});
  return make_bidirectional(inner, layer(backward), mode, name);
}

Layer Reader::sequential(Settings settings) {
  settings.ignore({"layers", "build_input_shape"});
  const std::string name = settings.text("name", "");
  settings.finish();
  const Json::List& entries = list_at(settings.all(), "layers");
  if (entries.empty() || identifier_of(entries[0]) != "InputLayer") {
    fail("the Sequential model '", name, "' was saved before it was built; give it a keras.Input ",
         "or call it once, and save it again");
  }
  const Symbols inputs = {make_input(entries[0]["config"])};
  Symbols last = inputs;
  for (std::size_t i = 1; i < entries.size(); ++i) last = apply({layer(entries[i]), last});
  return Layer(std::make_shared<Graph>(inputs, last, name, true));
}

}  // namespace

Model read_model(const Json& description, const std::string& keras_version) {
  const SkipInitializers skip;
  Reader reader(keras_version);
  try {
    const Layer layer = reader.layer(description);
    if (!as_graph(layer)) fail("it holds the layer ", layer.class_name(), ", not a model");
    return Access::model(layer);
  } catch (const UnsupportedError& error) {
    fail<UnsupportedError>(error.what(), "; to serve the model with no Python, export it from ",
                           R"(Keras: model.export(path, format="onnx") or format="litert")");
  }
}

}  // namespace tindra::nn
