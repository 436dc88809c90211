#include "compiler/plan.h"

#include <algorithm>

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
  // A vendor's kernel makes no promise to wait before it lets the next one start.
  const auto is_ours = [](const backend::Task& task) {
    return !task.node || (task.implementation != nullptr && !task.implementation->make_kernel);
  };
  bool follows_ours = false;
  for (backend::Stage& stage : plan.stages) {
    for (backend::Task& task : stage) {
      for (const backend::Operand& x : task.operands) {
        if (follows_ours && x.buffer != backend::kNone && x.buffer < std::ssize(is_settled) &&
            is_settled[x.buffer])
          task.settled.push_back(x.buffer);
      }
    }
    follows_ours |= std::ranges::any_of(stage, is_ours);
  }
}

}  // namespace

Plan make_plan(const ir::Graph& graph, const Updates& updates, const backend::Device& device) {
  Chosen chosen = choose_implementations(graph.results, device);
  Groups groups = group_nodes(graph.parameters, chosen, updates, device.properties());
  place_scatters(groups, updates);
  Plan plan = schedule(std::move(groups), updates, device.properties());
  if (device.runs_chains()) join_chains(plan, device.properties());
  if (device.properties().is_cpu()) join_cpu_chains(plan, updates, device.properties());
  mark_settled_operands(plan, graph, updates);
  plan.notes = std::move(chosen.notes);
  return plan;
}

}  // namespace tindra::compiler
