#include "nn/training/replicas.h"

#include "array/replicas.h"
#include "core/text.h"
#include "core/vectors.h"
#include "distributed/world.h"
#include "nn/training/optimizer.h"

namespace tindra::nn {

void start_alike(std::string_view place, const Model& model, bool with_optimizer,
                 std::string_view details) {
  distributed::World* const world = distributed::world();
  if (!world) return;
  Variables variables = model.weights();
  for (const Layer& layer : all_layers(model)) extend(variables, state_of(layer).keys);
  if (with_optimizer)
    extend(variables, Access::state(model.optimizer()).variables_for(model.trainable_weights()));
  distributed::start_alike(place, details, variables);
  Graph& graph = graph_of(model);
  world->broadcast(place, &graph.seed, sizeof graph.seed, 0);
  world->broadcast(place, &graph.epochs_trained, sizeof graph.epochs_trained, 0);
}

}  // namespace tindra::nn
