#include "compiler/plan.h"

#include "compiler/choose.h"
#include "compiler/group.h"
#include "compiler/schedule.h"
#include "core/text.h"
#include "core/vectors.h"

namespace tindra::compiler {
namespace {

std::string describe(const backend::Loop& loop) {
  std::vector<std::string_view> names;
  for (const backend::Instruction& instruction : loop.instructions) {
    if (instruction.kind == backend::Instruction::Kind::Compute) {
      position_of(names, ir::op_name(instruction.op));
    }
  }
  std::string text;
  for (const std::string_view name : names) text += cat(text.empty() ? "" : " ", name);
  return cat("[", text, "]");
}

}  // namespace

Plan make_plan(const ir::Graph& graph, const Updates& updates, const backend::Device& device) {
  Chosen chosen = choose_implementations(graph.results, device);
  Plan plan = schedule(group_nodes(graph.parameters, chosen, updates, device.facts()), updates);
  plan.notes = std::move(chosen.notes);
  return plan;
}

std::string describe_tasks(const Plan& plan) {
  std::string text;
  for (std::size_t i = 0; i < plan.waves.size(); ++i) {
    for (const backend::Task& task : plan.waves[i]) {
      text += cat("wave ", i, ": ");
      if (!task.loop.extents.empty())
        text += cat("loop ", task.loop.extents, " ", describe(task.loop), " ");
      if (task.implementation) text += cat(task.implementation->name, " ");
      if (task.node && task.node->op == ir::Op::Repeat)
        text += cat(task.node->attributes[0], " turns of a body ");
      if (task.node && task.node->results.empty()) text += cat("to ", task.node->type, " ");
      if (task.epilogue) text += cat("then ", describe(*task.epilogue), " ");
      text.back() = '\n';
    }
  }
  return text;
}

}  // namespace tindra::compiler
