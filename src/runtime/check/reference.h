// A task as a graph for the CPU, from its buffers before it ran to what it should have written.
#pragma once

#include <map>

#include "runtime/check/bounded.h"

namespace tindra::runtime {

class Reference {
 public:
  // The contents of a buffer, before or after the task.
  struct Snapshot {
    int buffer;
    DType dtype;
    bool is_after;
    auto operator<=>(const Snapshot&) const = default;
  };

  // An `origin` is int32. It has, for each element, the step that made its NaN, or one of these.
  static constexpr int kNoNan = -2, kGivenNan = -1;

  // An element-wise primitive, or the big operation, which has no `instruction`.
  struct Step {
    const backend::Instruction* instruction;
    ir::Values operands;
    ir::Value origin;
  };

  // An array that the task writes. All but `shape` is flat.
  struct Output {
    Shape shape;
    ir::Value got;
    Bounded expected;
    ir::Value origin;
  };

  // `bytes` has the size of each buffer.
  Reference(const backend::Task& task, const std::vector<int64_t>& bytes, double product_epsilon);

  std::map<Snapshot, ir::Value> parameters;
  std::vector<Step> steps;
  std::vector<Output> outputs;

 private:
  struct Traced {
    Bounded bounded;
    ir::Value origin;
  };

  ir::Value read(const Snapshot& snapshot, const backend::Access& access, const Shape& extents,
                 const ir::Value& dynamic = nullptr);
  Traced compute(const backend::Instruction& instruction, const std::vector<Traced>& earlier);
  // Adds its stores to the outputs, and returns its yield.
  Traced add_loop(const backend::Loop& loop, const Traced& accumulator, const Shape& shape);
  void add_operation(const backend::Task& task, double product_epsilon);

  const std::vector<int64_t>& bytes_;
  const std::vector<int>& exchanged_;
};

}  // namespace tindra::runtime
