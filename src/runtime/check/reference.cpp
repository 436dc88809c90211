#include "runtime/check/reference.h"

#include <cmath>

#include "transforms/linalg/formula.h"

namespace tindra::runtime {
namespace {

using namespace ir;
using namespace transforms::formula;
using backend::Access;
using backend::Instruction;
using backend::kNone;
using Kind = Instruction::Kind;

Value flat(const Value& x) { return x ? reshape(x, {x->size()}) : x; }

Value code(const Value& beside, int number) {
  return full({DType::Int32, beside->shape()}, number);
}

// The origin of `y`, made by step `number` from operands with the origin `earlier`.
Value origin_of(const Value& y, const Value& earlier, int number) {
  if (!is_floating(y->dtype())) return code(y, Reference::kNoNan);
  return where(is_nan(y), where(equal(earlier, Reference::kNoNan), number, earlier),
               Reference::kNoNan);
}

Value given_origin(const Value& x) { return origin_of(x, code(x, Reference::kGivenNan), 0); }

Value positions_of(const Access& access, const Shape& extents) {
  Expr positions = broadcast(integer_constant(DType::Int64, access.offset), extents);
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (access.strides[axis] == 0) continue;
    Shape along(extents.size(), 1);
    along[axis] = extents[axis];
    const Value steps = Expr(iota(extents[axis])) * static_cast<double>(access.strides[axis]);
    positions = positions + broadcast(reshape(steps, along), extents);
  }
  return flat(positions);
}

}  // namespace

Reference::Reference(const backend::Task& task, const std::vector<int64_t>& bytes,
                     double product_epsilon)
    : bytes_(bytes), exchanged_(task.chain.exchanged) {
  if (task.node) {
    add_operation(task, product_epsilon);
  } else {
    add_loop(task.loop, {}, task.loop.extents);
  }
}

Value Reference::read(const Snapshot& snapshot, const Access& access, const Shape& extents,
                      const Value& dynamic) {
  const int64_t count = element_count(extents);
  if (count == 0) return full({snapshot.dtype, {0}}, 0);
  Value& buffer = parameters[snapshot];
  if (!buffer)
    buffer =
        parameter({snapshot.dtype,
                   {bytes_[snapshot.buffer] / static_cast<int64_t>(itemsize(snapshot.dtype))}});
  if (!dynamic && access.strides == row_major_strides(extents))
    return slice_axis(buffer, 0, access.offset, count);
  const Expr positions = positions_of(access, extents);
  return gather(buffer, dynamic ? positions + dynamic : positions);
}

Reference::Traced Reference::compute(const Instruction& instruction,
                                     const std::vector<Traced>& earlier) {
  std::vector<Bounded> operands;
  Step step{&instruction};
  for (const int operand : instruction.operands) {
    step.operands.push_back(operands.emplace_back(earlier[operand].bounded).value);
    const Value& origin = earlier[operand].origin;
    step.origin = step.origin ? binary(Op::Max, step.origin, origin) : origin;
  }
  if (instruction.op == Op::Select) {
    step.origin = select(step.operands[0], earlier[instruction.operands[1]].origin,
                         earlier[instruction.operands[2]].origin);
  }
  const Bounded result = bounded_compute(instruction, operands);
  // Bits that are taken for a NaN are no accident.
  step.origin = instruction.op == Op::Bitcast
                    ? given_origin(result.value)
                    : origin_of(result.value, step.origin, static_cast<int>(steps.size()));
  return {result, steps.emplace_back(std::move(step)).origin};
}

Reference::Traced Reference::add_loop(const backend::Loop& loop, const Traced& accumulator,
                                      const Shape& shape) {
  std::vector<Traced> values;
  const auto shift = [&](const Access& access) {
    return access.dynamic == kNone ? Bounded{} : values[access.dynamic].bounded;
  };
  for (const Instruction& instruction : loop.instructions) {
    if (instruction.kind == Kind::Compute || instruction.kind == Kind::Accumulator) {
      values.push_back(instruction.kind == Kind::Compute ? compute(instruction, values)
                                                         : accumulator);
      continue;
    }
    const Access& access = instruction.access;
    const auto [dynamic, doubt] = shift(access);
    Bounded x;
    if (instruction.kind == Kind::Constant) {
      x.value =
          broadcast(make_node(Op::Constant, {instruction.dtype, {}}, {}, instruction.attributes),
                    {loop.size()});
    } else if (instruction.kind == Kind::Load) {
      // What its chain has written is there only afterwards.
      const bool is_after = std::ranges::count(exchanged_, access.buffer) > 0;
      x.value = read({access.buffer, instruction.dtype, is_after}, access, loop.extents, dynamic);
    } else {
      x.value = positions_of(access, loop.extents);
      if (dynamic) x.value = Expr(x.value) + dynamic;
    }
    if (doubt)
      x.slack =
          is_floating(instruction.dtype) ? where(doubt, like(x.value, HUGE_VAL), 0).value : doubt;
    values.push_back({x, given_origin(x.value)});
  }
  for (const backend::Store& store : loop.stores) {
    const auto& [expected, origin] = values[store.value];
    const Snapshot written{store.access.buffer, expected.value->dtype(), true};
    const Value got = read(written, store.access, loop.extents, shift(store.access).value);
    if (store.condition == kNone) {
      outputs.push_back({shape, got, expected, origin});
      continue;
    }
    const Value& is_stored = values[store.condition].bounded.value;
    outputs.push_back({shape, select(is_stored, got, expected.value), expected,
                       select(is_stored, origin, code(origin, kGivenNan))});
  }
  return loop.yield == kNone ? Traced{} : values[loop.yield];
}

void Reference::add_operation(const backend::Task& task, double product_epsilon) {
  const Node& node = *task.node;
  std::vector<Bounded> operands;
  Values values;
  // Which operands' NaNs an element takes is not worth working out, but for a Reduce's own steps.
  Value earlier = constant(DType::Int32, kNoNan);
  const bool has_loop = task.loop.yield != kNone;
  if (has_loop) {
    const Shape& shape = node.inputs[0]->shape();
    const auto [terms, origin] = add_loop(task.loop, {}, shape);
    operands.push_back(
        {reshape(terms.value, shape), terms.slack ? reshape(terms.slack, shape) : nullptr});
    earlier = node.op == Op::Reduce ? flat(reduce(Op::Max, reshape(origin, shape), {1}))
                                    : reduce(Op::Max, flat(origin), {0});
  }
  for (std::size_t i = has_loop; i < task.operands.size(); ++i) {
    const auto& [buffer, offset, strides] = task.operands[i];
    const Type& type = node.inputs[i]->type;
    const Value x = read({buffer, type.dtype, false}, {buffer, offset, strides}, type.shape);
    values.push_back(operands.emplace_back(reshape(x, type.shape)).value);
    if (x->size() > 0) earlier = binary(Op::Max, earlier, reduce(Op::Max, given_origin(x), {0}));
  }

  const std::vector<Bounded> results = bounded_operation(task, operands, product_epsilon);
  const Values written = task.implementation->reference
                             ? task.implementation->reference(node, values).written
                             : Values(task.results.size());
  const int number = static_cast<int>(steps.size());
  steps.push_back({});
  const auto traced = [&](const Bounded& y) -> Traced {
    const Value value = flat(y.value);
    return {{value, flat(y.slack)}, origin_of(value, broadcast(earlier, value->shape()), number)};
  };
  if (task.epilogue) add_loop(*task.epilogue, traced(results[0]), node.shape());
  for (std::size_t i = 0; i < task.results.size(); ++i) {
    const Type& type = has_several_results(node.op) ? node.results[i] : node.type;
    const int buffer = task.results[i];
    if (buffer == kNone || type.size() == 0) continue;
    Value got = read({buffer, type.dtype, true}, {buffer, 0, {1}}, {type.size()});
    // With nothing to compare with, it is still searched for NaNs.
    const auto [expected, origin] = traced(results.empty() ? Bounded{got} : results[i]);
    if (written[i]) got = select(flat(written[i]), got, expected.value);
    outputs.push_back({type.shape, got, expected, origin});
  }
}

}  // namespace tindra::runtime
