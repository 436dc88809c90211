#include "compiler/plan.h"

#include "compiler/chains.h"
#include "compiler/choose.h"
#include "compiler/cpu_chains.h"
#include "compiler/group.h"
#include "compiler/in_place/buffers.h"
#include "compiler/schedule.h"

namespace tindra::compiler {

Plan make_plan(const ir::Graph& graph, const Updates& updates, const backend::Device& device) {
  Chosen chosen = choose_implementations(graph.results, device);
  Groups groups = group_nodes(graph.parameters, chosen, updates, device.properties());
  place_scatters(groups, updates);
  Plan plan = schedule(std::move(groups), updates);
  if (device.runs_chains()) join_chains(plan, device.properties());
  if (device.properties().name == "cpu") join_cpu_chains(plan, updates, device.properties());
  plan.notes = std::move(chosen.notes);
  return plan;
}

}  // namespace tindra::compiler
