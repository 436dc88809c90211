// A plan's kernels with their memory laid out, ready to be queued.
#pragma once

#include "compiler/memory_plan.h"

namespace tindra::runtime {

class Executable {
 public:
  Executable(const ir::Graph& graph, const compiler::Updates& updates, backend::Device& device);
  // Once the device has finished preparing, and before any launch.
  void load();

  // The address of every buffer, from those of the parameters and results.
  [[nodiscard]] std::vector<backend::Address> bind(std::vector<backend::Address> external,
                                                   backend::Address arena) const;
  void launch(backend::Buffers buffers, backend::Address arena) const;

  [[nodiscard]] int64_t arena_bytes() const { return memory_.bytes; }
  [[nodiscard]] int64_t launches() const { return launches_; }
  [[nodiscard]] bool checks_indices() const { return plan_.checks_indices; }
  // The choices of implementation, and the tasks.
  [[nodiscard]] std::string explain() const;

 private:
  compiler::Plan plan_;
  compiler::MemoryPlan memory_;
  std::vector<std::vector<std::unique_ptr<backend::Kernel>>> waves_;
  std::vector<const Executable*> bodies_;  // Of the loops among the kernels.
  int64_t launches_ = 0;
};

}  // namespace tindra::runtime
