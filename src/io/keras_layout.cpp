// Where Keras keeps a model's variables in its file of weights.
#include "io/keras_model.h"

#include <algorithm>
#include <set>

#include "io/text_file.h"
#include "nn/graph.h"
#include "nn/layers/builtin.h"
#include "nn/naming.h"
#include "nn/training/optimizer.h"
#include "nn/training/trainer.h"

namespace tindra::io {
namespace {

// A shared layer is stored where it is first met.
void lay_out(const nn::Layer& layer, const std::string& folder,
             std::set<const nn::LayerState*>& seen, KerasLayout& layout) {
  const nn::LayerState& state = nn::state_of(layer);
  if (!seen.insert(&state).second) return;
  const std::string vars = folder + (nn::holds_cell_weights(layer) ? "cell/vars" : "vars");
  layout.groups[folder + "vars"] = layout.groups[vars] = state.name;
  for (std::size_t i = 0; i < state.weights.size(); ++i) {
    layout.weights.push_back({cat(vars, "/", i),
                              cat(quote(state.weights[i].name), " of ", quote(state.name)),
                              state.weights[i].variable});
  }
  for (std::size_t i = 0; i < state.keys.size(); ++i)
    layout.keys.push_back({cat("tindra/", folder, "keys/", i), "a seed", state.keys[i]});
  for (std::size_t i = 0; i < state.states.size(); ++i)
    layout.states.push_back({cat("tindra/", folder, "states/", i), "a state", state.states[i]});

  auto parts = state.parts;
  std::ranges::stable_sort(parts, {}, &std::pair<std::string, nn::Layer>::first);
  std::map<std::string, int> uses;
  for (const auto& [attribute, part] : parts) {
    std::string name = attribute;
    if (state.lists_parts) {
      name += "/" + nn::snake_case(part.class_name());
      if (const int earlier = uses[name]++) name += cat("_", earlier);
    }
    lay_out(part, cat(folder, name, "/"), seen, layout);
  }
}

}  // namespace

KerasLayout::KerasLayout(const nn::Model& model) {
  std::set<const nn::LayerState*> seen;
  lay_out(model, "", seen, *this);
  if (!model.is_compiled() || !nn::trainer_of(model).optimizer_refusal.empty()) return;
  groups["optimizer/vars"] = "optimizer";
  const Variables state =
      nn::Access::state(model.optimizer()).variables_for(model.trainable_weights());
  for (std::size_t i = 0; i < state.size(); ++i)
    optimizer.push_back({cat("optimizer/vars/", i), "the optimizer's state", state[i]});
}

}  // namespace tindra::io
