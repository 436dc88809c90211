// What tells one run of `fit` from another, so that a backup is resumed only by its own.
#include "io/checkpoints.h"

#include <algorithm>
#include <cmath>

#include "core/sha256.h"
#include "core/shape.h"
#include "core/text.h"
#include "io/keras_model.h"
#include "nn/config/config.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

// Leaves out what differs between two builds of one model, and the rate, which a run changes.
Json essentials(const Json& value, std::string_view also = "") {
  if (value.is_list()) {
    Json::List items;
    for (const Json& item : value.as_list()) items.push_back(essentials(item, also));
    return items;
  }
  if (!value.is_object()) return value;
  Json::Object members;
  for (const auto& [key, member] : value.as_object()) {
    if (key != "name" && key != "shared_object_id" && key != "keras_history" &&
        key != "learning_rate" && key != "input_layers" && key != "output_layers" &&
        (also.empty() || key != also))
      members.emplace_back(key, essentials(member, also));
  }
  return members;
}

// Reading all of the data would take longer than an epoch of a small model.
std::string digest_of(const Arrays& data) {
  constexpr int64_t kSampleBytes = 1 << 20;
  std::string sample;
  for (const Array& x : data) {
    const int64_t rows = x.shape()[0], bytes = x.size() * static_cast<int64_t>(itemsize(x.dtype()));
    const int64_t stride = std::clamp<int64_t>(ceil_div(bytes, kSampleBytes), 1, rows);
    sample += cat(x.dtype(), x.shape(), io::to_host(subscript(x, {Slice{.step = stride}})).bytes);
  }
  return sha256(sample);
}

// Which call takes from which, by position, since `essentials` leaves the names out.
std::string wiring_of(const Model& model) {
  std::string text;
  for (const Layer& layer : all_layers(model)) {
    const Graph* graph = as_graph(layer);
    if (!graph) continue;
    std::map<const Application*, std::size_t> positions;
    const auto add = [&](const Symbols& symbols) {
      for (const Symbol& x : symbols)
        text += cat(positions.at(&Access::source(x)), ".", Access::index(x), " ");
      text += ";";
    };
    for (const Application* call : graph->applications) {
      add(sources_of(*call));
      positions.emplace(call, positions.size());
    }
    add(graph->inputs);
    add(graph->outputs);
  }
  return text;
}

}  // namespace

Json fingerprint_of(const Run& run) {
  Json::List class_weights;
  for (const auto& [label, weight] : run.options.class_weight)
    class_weights.push_back(Json::list({label, weight}));
  return Json::object(
      {{"model", sha256(essentials(describe_layer(run.model)).dump() + wiring_of(run.model))},
       {"optimizer, loss or metric", sha256(essentials(describe_compilation(run.model)).dump())},
       {"set of data", digest_of(run.data)},
       {"batch size", run.options.batch_size},
       {"validation split", run.options.validation_split},
       {"choice of shuffling", run.options.shuffle},
       {"set of class weights", class_weights},
       {"number of callbacks", run.callbacks.size()}});
}

Json renewed_fingerprint(const Json& saved, const Json& config, const Model& model) {
  const Json layers = essentials(config, "compile_config");
  const std::string wiring = wiring_of(model);
  if (saved["model"] != Json(sha256(layers.dump() + wiring))) return saved;
  return saved.with("model", sha256(essentials(layers, "tindra_passes_mask").dump() + wiring));
}

Json start_of(const Model& model) {
  constexpr int64_t kSamplesOfEach = 4;
  Json::List sample;
  for (const Variable& weight : model.weights()) {
    const auto add = [&](const auto& values) {
      for (int64_t i = 0; i < kSamplesOfEach && !values.empty(); ++i)
        sample.emplace_back(
            static_cast<double>(values[i * (std::ssize(values) - 1) / (kSamplesOfEach - 1)]));
    };
    if (weight.dtype() == DType::Float64) {
      add(weight.value().to_vector<double>());
    } else {
      add(weight.value().to_vector<float>());
    }
  }
  return Json::object({{"seed", graph_of(model).seed},
                       {"rate", model.optimizer().learning_rate()},
                       {"weights", sample}});
}

bool have_same_weights(const Json& a, const Json& b) {
  return std::ranges::equal(
      a["weights"].as_list(), b["weights"].as_list(), [](const Json& x, const Json& y) {
        return x == y ||
               std::abs(x.as_number() - y.as_number()) <= 1e-5 + 1e-4 * std::abs(y.as_number());
      });
}

}  // namespace tindra::nn
