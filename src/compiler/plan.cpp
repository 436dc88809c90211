#include "compiler/plan.h"

#include "compiler/chains.h"
#include "compiler/choose.h"
#include "compiler/cpu_chains.h"
#include "compiler/group.h"
#include "compiler/in_place/buffers.h"
#include "compiler/schedule.h"

namespace tindra::compiler {
namespace {

void mark_settled_operands(Plan& plan, const ir::Graph& graph, const Updates& updates) {
  std::vector<bool> is_settled(graph.parameters.size(), true);
  for (const int parameter : updates.parameters) is_settled[parameter] = false;
  for (std::size_t stage = 1; stage < plan.stages.size(); ++stage) {
    for (backend::Task& task : plan.stages[stage]) {
      for (const backend::Operand& x : task.operands) {
        if (x.buffer != backend::kNone && x.buffer < std::ssize(is_settled) && is_settled[x.buffer])
          task.settled.push_back(x.buffer);
      }
    }
  }
}

}  // namespace

Plan make_plan(const ir::Graph& graph, const Updates& updates, const backend::Device& device) {
  Chosen chosen = choose_implementations(graph.results, device);
  Groups groups = group_nodes(graph.parameters, chosen, updates, device.properties());
  place_scatters(groups, updates);
  Plan plan = schedule(std::move(groups), updates);
  if (device.runs_chains()) join_chains(plan, device.properties());
  if (device.properties().name == "cpu") join_cpu_chains(plan, updates, device.properties());
  mark_settled_operands(plan, graph, updates);
  plan.notes = std::move(chosen.notes);
  return plan;
}

}  // namespace tindra::compiler
