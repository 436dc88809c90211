#include "compiler/lower.h"

#include <algorithm>
#include <map>

namespace tindra::compiler {
namespace {

using backend::Access;
using backend::Instruction;
using backend::kNone;
using backend::Loop;
using ir::Node;
using ir::Op;
using Kind = Instruction::Kind;

// One attempt with given extents. An Index's variables are the loop's axes, and after them int64
// instructions with known ranges, such as a gather's row.
class Lowering {
 public:
  Lowering(Shape extents, SourceOf source_of) : ranges_(extents), source_of_(source_of) {
    loop_.extents = std::move(extents);
  }

  void add(const Root& root) {
    Index at;
    at.add({0, row_major_strides(loop_.extents)}, root.value->size() > 1);
    const int value = lower(*root.value, at);
    if (root.buffer == kNone) {
      loop_.yield = value;
      return;
    }
    const int offset = root.offsets ? offset_of_block(root, at) : kNone;
    if (root.destination) at = through(*root.destination, at);
    if (root.offsets) at.add(dynamic(offset, 1), 1);
    if (root.row) at.add(dynamic(lower(*root.row, {}), 1), root.value->size());
    loop_.reach = std::max(loop_.reach, root.buffer_size);
    loop_.stores.push_back({access(root.buffer, at), value, root.guarded,
                            root.offsets ? is_not_negative(offset) : kNone});
  }

  // Extents with one axis split in two, if that would make an address linear.
  [[nodiscard]] const std::optional<Shape>& better_extents() const { return better_extents_; }
  Loop take() { return std::move(loop_); }

 private:
  int emit(Instruction instruction) {
    loop_.instructions.push_back(std::move(instruction));
    return static_cast<int>(loop_.instructions.size()) - 1;
  }

  // Index arithmetic with a constant.
  int compute(Op op, int value, int64_t constant) {
    const DType dtype = loop_.instructions[value].dtype;
    const int other =
        emit({.kind = Kind::Constant, .dtype = dtype, .attributes = ir::ConstantBits{constant}});
    return emit({.dtype = dtype, .op = op, .operands = {value, other}});
  }

  int convert(int value, DType dtype) {
    if (loop_.instructions[value].dtype == dtype) return value;
    return emit({.dtype = dtype, .op = Op::Cast, .operands = {value}});
  }

  Index dynamic(int value, int64_t range) {
    ranges_.push_back(range);
    dynamic_values_.push_back(value);
    return variable(ranges_.size() - 1);
  }

  Access access(int buffer, const Index& at) {
    const std::size_t axes = loop_.extents.size();
    Access result{buffer, at.offset, {}, kNone};
    for (std::size_t i = 0; i < axes; ++i) result.strides.push_back(at.stride(i));
    for (std::size_t i = axes; i < at.strides.size(); ++i) {
      if (at.strides[i] == 0) continue;
      int term = dynamic_values_[i - axes];
      if (at.strides[i] != 1) term = compute(Op::Mul, term, at.strides[i]);
      if (result.dynamic != kNone) {
        term = emit({.dtype = DType::Int64, .op = Op::Add, .operands = {result.dynamic, term}});
      }
      result.dynamic = term;
    }
    return result;
  }

  int position(const Index& at) {
    return emit({.kind = Kind::Position, .dtype = DType::Int64, .access = access(kNone, at)});
  }

  void look_for_split(const Index& at, const Shape& shape) {
    for (const int64_t boundary : row_major_strides(shape)) {
      for (std::size_t i = 0; i < loop_.extents.size() && !better_extents_; ++i) {
        const int64_t step = std::abs(at.stride(i));
        if (step == 0 || step >= boundary || boundary % step != 0) continue;
        const int64_t inner = boundary / step;
        if (inner >= ranges_[i] || ranges_[i] % inner != 0) continue;
        Shape extents = loop_.extents;
        extents[i] = inner;
        extents.insert(extents.begin() + static_cast<std::ptrdiff_t>(i), ranges_[i] / inner);
        better_extents_ = std::move(extents);
      }
    }
  }

  std::vector<Index> locate(const Index& at, const Shape& shape) {
    if (auto linear = coordinates(at, ranges_, shape)) return *std::move(linear);
    look_for_split(at, shape);
    // The last resort divides at run time, in 32 bits if it can.
    int rest =
        convert(position(at), element_count(shape) <= INT32_MAX ? DType::Int32 : DType::Int64);
    std::vector<Index> result(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const int digit = axis == 0 ? rest : compute(Op::Rem, rest, shape[axis]);
      result[axis] = dynamic(convert(digit, DType::Int64), shape[axis]);
      rest = compute(Op::Div, rest, shape[axis]);
    }
    return result;
  }

  Index through(const View& view, const Index& at) {
    const View merged = coalesce(view);
    return position_in(merged, locate(at, merged.shape));
  }

  int offset_of_block(const Root& root, const Index& at) {
    const int64_t count = root.offsets->size();
    if (count == 1) return lower(*root.offsets, {});
    return lower(*root.offsets, through({{count, root.value->size() / count}, {1, 0}}, at));
  }

  int is_not_negative(int value) {
    const int zero =
        emit({.kind = Kind::Constant, .dtype = DType::Int64, .attributes = ir::ConstantBits{0}});
    return emit({.dtype = DType::Bool, .op = Op::LessEqual, .operands = {zero, value}});
  }

  int lower_gather(const Node& node, const Index& at) {
    const Node& rows = *node.inputs[0];
    const Node& indices = *node.inputs[1];
    const int64_t count = rows.shape()[0];
    const int64_t width = rows.size() / count;
    const std::vector<Index> where = locate(at, {indices.size(), width});
    Index which;
    which.add(where[0], indices.size() > 1);
    int row = lower(indices, which);
    if (indices.op != Op::CheckIndex || indices.as<ir::IndexCheck>().size > count) {
      row = compute(Op::Min, compute(Op::Max, row, 0), count - 1);
    }
    Index source = where[1];
    source.add(dynamic(row, count), width);
    return lower(rows, source);
  }

  int lower_anew(const Node& node, const Index& at) {
    loop_.reach = std::max(loop_.reach, node.size());
    const int source = source_of_(node);
    if (source == kAccumulator) return emit({.kind = Kind::Accumulator, .dtype = node.dtype()});
    if (source != kNone) {
      return emit({.kind = Kind::Load, .dtype = node.dtype(), .access = access(source, at)});
    }
    if (node.op == Op::Constant) {
      return emit({.kind = Kind::Constant, .dtype = node.dtype(), .attributes = node.attributes});
    }
    if (node.op == Op::Iota) return position(at);
    if (node.op == Op::Gather) return lower_gather(node, at);
    if (node.op == Op::Reshape) return lower(*node.inputs[0], at);
    if (ir::is_view(node.op)) return lower(*node.inputs[0], through(view_of(node), at));
    Instruction instruction{.dtype = node.dtype(), .op = node.op, .attributes = node.attributes};
    for (const ir::Value& input : node.inputs) instruction.operands.push_back(lower(*input, at));
    return emit(std::move(instruction));
  }

  // The grouping bounds the depth of this recursion.
  int lower(const Node& node, const Index& at) {
    std::pair key(node.serial, at);
    if (const auto found = done_.find(key); found != done_.end()) return found->second;
    const int value = lower_anew(node, at);
    done_.emplace(std::move(key), value);
    return value;
  }

  Loop loop_;
  Shape ranges_;
  std::vector<int> dynamic_values_;
  SourceOf source_of_;
  std::map<std::pair<std::uint64_t, Index>, int> done_;
  std::optional<Shape> better_extents_;
};

template <class F>
void for_each_operand(Instruction& instruction, const F& f) {
  for (int& operand : instruction.operands) f(operand);
  if (instruction.access.dynamic != kNone) f(instruction.access.dynamic);
}

template <class F>
void for_each_output(Loop& loop, const F& f) {
  if (loop.yield != kNone) f(loop.yield);
  for (backend::Store& store : loop.stores) {
    f(store.value);
    if (store.access.dynamic != kNone) f(store.access.dynamic);
    if (store.condition != kNone) f(store.condition);
  }
}

void drop_unused(Loop& loop) {
  std::vector<bool> used(loop.instructions.size());
  const auto mark = [&](int value) { used[value] = true; };
  for_each_output(loop, mark);
  for (std::size_t i = used.size(); i-- > 0;) {
    // A check matters even when its index does not, as in a gather from a constant table.
    if (loop.instructions[i].op == Op::CheckIndex) used[i] = true;
    if (used[i]) for_each_operand(loop.instructions[i], mark);
  }
  std::vector<int> numbers(used.size());
  const auto renumber = [&](int& value) { value = numbers[value]; };
  std::vector<Instruction> kept;
  for (std::size_t i = 0; i < used.size(); ++i) {
    if (!used[i]) continue;
    numbers[i] = static_cast<int>(kept.size());
    for_each_operand(kept.emplace_back(std::move(loop.instructions[i])), renumber);
  }
  loop.instructions = std::move(kept);
  for_each_output(loop, renumber);
}

}  // namespace

Loop lower(const std::vector<Root>& roots, SourceOf source_of) {
  for (Shape extents{roots[0].value->size()};;) {
    Lowering lowering(extents, source_of);
    for (const Root& root : roots) lowering.add(root);
    if (const std::optional<Shape>& better = lowering.better_extents()) {
      extents = *better;
      continue;
    }
    Loop loop = lowering.take();
    drop_unused(loop);
    return loop;
  }
}

Loop lower(const std::vector<Root>& roots, const ir::Values& parameters) {
  return lower(roots, [&](const Node& node) {
    const auto found = std::ranges::find(parameters, &node, &ir::Value::get);
    return found == parameters.end() ? kNone : static_cast<int>(found - parameters.begin());
  });
}

}  // namespace tindra::compiler
