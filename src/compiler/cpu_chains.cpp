#include "compiler/cpu_chains.h"

#include <algorithm>

#include "compiler/chains.h"

namespace tindra::compiler {
namespace {

std::vector<backend::Task*> reductions_of(Plan& plan) {
  std::vector<backend::Task*> found;
  for (backend::Stage& stage : plan.stages) {
    for (backend::Task& task : stage)
      if (task.node && task.node->op == ir::Op::Reduce) found.push_back(&task);
  }
  return found;
}

}  // namespace

void join_cpu_chains(Plan& plan, const Updates& updates,
                     const backend::DeviceProperties& properties) {
  constexpr int64_t kUncached = 1 << 21;
  if (updates.guarded && !updates.parameters.empty()) return;
  const std::vector<backend::Task*> reductions = reductions_of(plan);
  if (std::ranges::none_of(reductions,
                           [](const auto* task) { return task->loop.size() >= kUncached; }))
    return;
  // `join_chains` follows a reduction's result through its epilogue, and the CPU's have none.
  for (backend::Task* task : reductions) {
    const backend::Instruction total{.kind = backend::Instruction::Kind::Accumulator,
                                     .dtype = task->node->dtype()};
    const backend::Access place{std::exchange(task->results[0], backend::kNone), 0, {1}};
    task->epilogue = backend::Loop{{task->node->size()}, {total}, {{place, 0}}};
  }
  join_chains(plan, properties);
  for (backend::Task* task : reductions_of(plan))
    task->results[0] = std::exchange(task->epilogue, std::nullopt).value().stores[0].access.buffer;
}

}  // namespace tindra::compiler
