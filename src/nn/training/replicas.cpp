#include "nn/training/replicas.h"

#include "array/replicas.h"
#include "core/vectors.h"
#include "distributed/world.h"
#include "nn/training/optimizer.h"

namespace tindra::nn {

void start_alike(const Model& model) {
  constexpr std::string_view kFit = "fit";
  distributed::World* const world = distributed::world();
  if (!world) return;
  Variables variables = model.weights();
  for (const Layer& layer : all_layers(model)) extend(variables, state_of(layer).keys);
  extend(variables, Access::state(model.optimizer()).variables_for(model.trainable_weights()));
  distributed::start_alike(kFit, "", variables);
  Graph& graph = graph_of(model);
  world->broadcast(kFit, &graph.seed, sizeof graph.seed, 0);
  world->broadcast(kFit, &graph.epochs_trained, sizeof graph.epochs_trained, 0);
}

}  // namespace tindra::nn
