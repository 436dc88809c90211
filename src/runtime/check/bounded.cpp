#include "runtime/check/bounded.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "ir/convolution.h"
#include "ir/graph.h"
#include "transforms/linalg/formula.h"

namespace tindra::runtime {
namespace {

using namespace ir;
using namespace transforms::formula;

double epsilon_of(DType dtype) {
  if (is_half(dtype)) return dtype == DType::Float16 ? 0x1p-10 : 0x1p-7;
  return dtype == DType::Float32 ? FLT_EPSILON : DBL_EPSILON;
}
// A device may flush whatever is smaller.
double tiny_of(DType dtype) {
  return dtype == DType::Float16 ? 0x1p-24 : dtype == DType::Float64 ? DBL_MIN : FLT_MIN;
}

Expr either(const Expr& a, const Expr& b) { return combine(Op::Or, a, b); }
Expr differs(const Expr& a, const Expr& b) { return combine(Op::NotEqual, a, b); }
Expr larger(const Expr& a, const Expr& b) { return combine(Op::Max, a, b); }
Expr is_finite(const Expr& x) { return magnitude(x) < HUGE_VAL; }
Expr is_infinite(const Value& x) { return equal(magnitude(cast(x, DType::Float64)), HUGE_VAL); }
// `bound` times `factor`, where an exact operand adds nothing even to an infinity.
Expr scaled(const Expr& bound, const Expr& factor) {
  return where(equal(bound, 0), 0, bound * factor);
}

Expr bound_of(const Bounded& x) { return x.slack ? x.slack : like(x.value, 0); }
// Whether an element of any type may differ.
Expr is_doubtful(const Bounded& x) {
  if (!x.slack) return full({DType::Bool, x.value->shape()}, 0);
  return is_floating(x.value->dtype()) ? differs(x.slack, 0) : Expr(x.slack);
}

// The slack of a result that may be anything where `doubt` holds.
Value anything_where(const Expr& doubt, const Value& y) {
  return is_floating(y->dtype()) ? where(doubt, like(y, HUGE_VAL), 0) : doubt;
}

Expr over_all(Op combiner, const Value& x) {
  return broadcast(reduce(combiner, reshape(x, {x->size()}), {0}), x->shape());
}

// What the two devices' own rounding of `y` may differ by. OpenCL allows 16 units in the last
// place.
Expr rounding_of(Op op, const Value& y) {
  const bool has_inexact_zeros = op == Op::Sin || op == Op::Cos || has(op, kHasPoles);
  const double units = element_cost(op) >= 32  ? 256
                       : element_cost(op) >= 8 ? 64
                       : element_cost(op) > 1  ? 4
                                               : 1;
  // An infinity that comes from one, as in a masked softmax, is exact. An overflow need not be.
  const Expr is_exact =
      is_infinite(y) & either(is_infinite(y->inputs.front()), is_infinite(y->inputs.back()));
  return where(is_exact, 0,
               units * epsilon_of(y->dtype()) * (magnitude(y) + (has_inexact_zeros ? 1 : 0)) +
                   tiny_of(y->dtype()));
}

// How far `y` moves when its operands go to the ends of their bounds.
Expr spread_of(const Value& y, const std::vector<Bounded>& x) {
  Expr most = like(y, 0);
  for (unsigned corner = 0; corner < 1U << x.size(); ++corner) {
    Values moved;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const Op way = (corner >> i & 1U) != 0 ? Op::Add : Op::Sub;
      moved.push_back(x[i].slack ? binary(way, x[i].value, x[i].slack) : x[i].value);
    }
    const Expr other = with_inputs(*y, moved);
    most = larger(most, where(equal(other, y), 0, magnitude(other - y)));
  }
  return most;
}

// The slack that a float function of floats inherits.
Expr inherited(const Value& y, const std::vector<Bounded>& x) {
  const Expr a = bound_of(x.front()), b = bound_of(x.back());
  switch (y->op) {
    case Op::Add:
    case Op::Sub: return a + b;
    case Op::Max:
    case Op::Min: return larger(a, b);
    case Op::Mul: return scaled(b, magnitude(x[0].value)) + scaled(a, magnitude(x[1].value) + b);
    // The ends say nothing of a pole or a jump between them.
    case Op::Div: return where(b < magnitude(x[1].value), spread_of(y, x), HUGE_VAL);
    case Op::Sin:
    case Op::Cos: return a.value;
    default: return spread_of(y, x);
  }
}

Value slack_of_select(const Value& y, const std::vector<Bounded>& x) {
  if (!is_floating(y->dtype()))
    return either(is_doubtful(x[0]), where(x[0].value, is_doubtful(x[1]), is_doubtful(x[2])));
  const Expr a = bound_of(x[1]), b = bound_of(x[2]);
  return where(is_doubtful(x[0]), magnitude(Expr(x[1].value) - x[2].value) + a + b,
               where(x[0].value, a, b));
}

Value slack_of_cast(const Value& y, const Bounded& x) {
  const DType from = x.value->dtype(), to = y->dtype();
  if (!is_floating(from))
    return from == DType::Bool && is_floating(to) ? cast(x.slack, to) : anything_where(x.slack, y);
  if (is_floating(to)) return cast(x.slack, to);
  const Expr value = x.value;
  const Expr moves = to == DType::Bool
                         ? magnitude(value) <= x.slack
                         : differs(cast(value - x.slack, to), cast(value + x.slack, to));
  return is_doubtful(x) & either(moves, equal(is_finite(x.slack), 0));
}

Value inherited_slack(const Value& y, const std::vector<Bounded>& x) {
  const Op op = y->op;
  if (op == Op::Select) return slack_of_select(y, x);
  if (op == Op::Cast) return slack_of_cast(y, x[0]);
  if (op == Op::Bitcast || !is_floating(x[0].value->dtype()))
    return anything_where(either(is_doubtful(x.front()), is_doubtful(x.back())), y);
  if (y->dtype() != DType::Bool)
    return has(op, kKeepsMagnitude) ? x[0].slack : inherited(y, x).value;
  const Expr both = bound_of(x[0]) + bound_of(x[1]);
  return differs(both, 0) & equal(both < magnitude(Expr(x[0].value) - x[1].value), 0);
}

// The share of its terms' magnitudes by which two sums of them in different orders may differ.
double sum_error(int64_t terms, DType dtype) {
  // No device adds more than this many in a row, and beyond that errors grow as a random walk.
  constexpr double kLongestRun = 16384;
  const auto count = static_cast<double>(terms);
  return (16 + std::min(count, kLongestRun) / 2 + std::sqrt(count)) * epsilon_of(dtype);
}

// That of the narrowest type to which `node`, or anything in its body, rounds.
double rounding_in(const Node& node) {
  for (const DType dtype : {DType::BFloat16, DType::Float16}) {
    if (is_or_holds(node, [=](const Node& x) { return x.op == Op::Cast && x.dtype() == dtype; }))
      return epsilon_of(dtype);
  }
  return 0;
}

// That an element of its result sums, at most.
int64_t terms_of(const Convolution& form) {
  if (form.gives == Convolved::Filter) return form.rows();
  return form.gives == Convolved::Output ? form.depth() : form.taps() * form.filters / form.groups;
}

// A Reduce, a Cumulative or a Segment.
Bounded combined(const Node& node, const std::vector<Bounded>& x) {
  const auto combiner = node.as<Combining>().combiner;
  const auto combine_by = [&](Op op, const Value& values) {
    Values inputs{values};
    if (x.size() > 1) inputs.push_back(x[1].value);
    return make_node(node.op, {values->dtype(), node.shape()}, inputs, Combining{op});
  };
  const Value y = combine_by(combiner, x[0].value);
  if (!is_floating(y->dtype())) return {y, x[0].slack ? combine_by(Op::Max, x[0].slack) : nullptr};
  const double share = sum_error(x[0].value->shape()[node.op == Op::Segment ? 0 : 1], y->dtype());
  const Expr size = magnitude(x[0].value), bound = bound_of(x[0]);
  if (combiner == Op::Add) return {y, combine_by(Op::Add, bound + share * size)};
  if (combiner != Op::Mul) return {y, larger(combine_by(Op::Max, bound), 0)};
  const Expr most = combine_by(Op::Mul, size + bound);
  // In some order of the factors, the product may leave the type's range on its way.
  const Expr stays_in_range =
      (tiny_of(y->dtype()) < Expr(combine_by(Op::Mul, combine(Op::Min, size, 1)))) &
      is_finite(combine_by(Op::Mul, larger(size, 1)));
  return {y, where(stays_in_range, most * (1 + share) - magnitude(y), HUGE_VAL)};
}

// Each float moved by `units` in its last place, up or down by a hash of its position.
Values jostled(const std::vector<Bounded>& operands, double units, double product_epsilon) {
  Values moved;
  for (const auto& [x, slack] : operands) {
    moved.push_back(x);
    if (!is_floating(x->dtype()) || x->size() == 0) continue;
    const Value place = cast(reshape(iota(x->size()), x->shape()), DType::UInt64);
    const Expr is_up = equal(Expr(binary(Op::Philox, like(place, moved.size()), place)) & 1, 1);
    const double share = units * (epsilon_of(x->dtype()) + product_epsilon / 16);
    moved.back() = Expr(x) * where(is_up, like(x, 1 + share), 1 - share);
  }
  return moved;
}

// For factorisations and recurrences, whose errors depend on how well conditioned they are. That is
// measured, by moving the operands far more than rounding does. Moving them both ways breaks any
// tie between pivots in each direction.
std::vector<Bounded> by_experiment(FunctionRef<Values(const Values&)> f,
                                   const std::vector<Bounded>& x, double product_epsilon) {
  constexpr double kUnits = 16;
  Values exact;
  for (const Bounded& operand : x) exact.push_back(operand.value);
  const Values y = f(exact);
  for (const Value& node : topological_order(y))
    product_epsilon = std::max(product_epsilon, rounding_in(*node));
  const Values up = f(jostled(x, kUnits, product_epsilon)),
               down = f(jostled(x, -kUnits, product_epsilon));
  std::vector<Bounded> results;
  for (std::size_t i = 0; i < y.size(); ++i) {
    Bounded& result = results.emplace_back(y[i]);
    if (y[i]->size() == 0) continue;
    if (!is_floating(y[i]->dtype())) {
      result.slack = over_all(Op::Max, either(differs(up[i], y[i]), differs(down[i], y[i])));
      continue;
    }
    const Expr moves =
        kUnits * larger(magnitude(Expr(up[i]) - y[i]), magnitude(Expr(down[i]) - y[i])) +
        4 * kUnits * epsilon_of(y[i]->dtype()) * magnitude(y[i]);
    result.slack = larger(moves, over_all(Op::Max, where(is_finite(moves), moves, 0)));
  }
  return results;
}

// In float32, by experiment, with the operands moved as far as their own type rounds.
std::vector<Bounded> attended(const Node& node, std::vector<Bounded> operands) {
  for (Bounded& x : operands) x = {widened(x.value)};
  std::vector<Type> types = node.results;
  for (Type& type : types) type.dtype = working_type(type.dtype);
  std::vector<Bounded> results = by_experiment(
      [&](const Values& x) { return make_results(node.op, types, x, node.attributes, nullptr); },
      operands, epsilon_of(node.results[0].dtype) / 2);
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = {cast(results[i].value, node.results[i].dtype),
                  cast(results[i].slack, node.results[i].dtype)};
  return results;
}

}  // namespace

Value is_nan(const Value& x) { return binary(Op::NotEqual, x, x); }

Bounded bounded_compute(const backend::Instruction& instruction,
                        const std::vector<Bounded>& operands) {
  const Op op = instruction.op;
  Values values;
  bool is_exact = true;
  for (const auto& [value, slack] : operands) {
    values.push_back(value);
    is_exact &= !slack;
  }
  const Value y =
      make_node(op, {instruction.dtype, values[0]->shape()}, values, instruction.attributes);
  const Value slack = is_exact ? nullptr : inherited_slack(y, operands);
  // Every device rounds the same number to the same 16 bits.
  if (op == Op::Cast && (is_half(values[0]->dtype()) || (is_exact && is_half(y->dtype()))))
    return {y, slack};
  const bool rounds = is_floating(y->dtype()) &&
                      (op == Op::Cast ? values[0]->dtype() != DType::Bool : has(op, kRounds));
  if (!rounds) return {y, slack};
  return {y, slack ? rounding_of(op, y) + slack : rounding_of(op, y)};
}

std::vector<Bounded> bounded_operation(const backend::Task& task,
                                       const std::vector<Bounded>& operands,
                                       double product_epsilon) {
  const Node& node = *task.node;
  if (has(node.op, kCombines)) return {combined(node, operands)};
  if (node.op == Op::Argsort) return {{with_inputs(node, {operands[0].value})}};
  const bool is_matmul = node.op == Op::Matmul || node.op == Op::BiasedMatmul;
  if (is_matmul || node.op == Op::Convolution) {
    const Value &a = operands[0].value, &b = operands[1].value;
    if (!is_floating(a->dtype())) return {{matmul(a, b)}};
    const DType dtype = working_type(a->dtype());
    const auto product = [&](const Value& left, const Value& right) {
      return make_node(is_matmul ? Op::Matmul : node.op, {dtype, node.shape()}, {left, right},
                       node.attributes);
    };
    const int64_t terms = is_matmul ? a->shape()[2] : terms_of(convolution_of(node));
    // Tensor cores round their operands, or at least sum with fewer bits.
    const double rounding = is_half(a->dtype()) || (is_matmul && node.as<Precision>().allows_tf32)
                                ? epsilon_of(DType::Float16)
                                : product_epsilon;
    const double share = sum_error(terms, dtype) + (dtype == DType::Float32 ? 2 * rounding : 0);
    Value y = product(widened(a), widened(b));
    Value size = product(magnitude(widened(a)), magnitude(widened(b)));
    if (node.op == Op::BiasedMatmul) {
      const Value bias = broadcast(widened(operands[2].value), node.shape());
      y = binary(Op::Add, y, bias);
      size = binary(Op::Add, size, magnitude(bias));
    }
    const Expr slack = share * Expr(size);
    if (dtype == a->dtype()) return {{y, slack}};
    return {
        {cast(y, a->dtype()), cast(slack + 2 * epsilon_of(a->dtype()) * magnitude(y), a->dtype())}};
  }
  if (node.op == Op::Attention || node.op == Op::AttentionGrad) return attended(node, operands);
  if (task.implementation->reference) {
    return by_experiment(
        [&](const Values& x) { return task.implementation->reference(node, x).results; }, operands,
        product_epsilon);
  }
  if (!is_linalg(node.op)) return {};
  return by_experiment(
      [&](const Values& x) {
        const Value copy = with_inputs(node, x);
        return has_several_results(node.op) ? results_of(copy) : Values{copy};
      },
      operands, 0);
}

Value is_out_of_bounds(const Value& got, const Bounded& expected) {
  const Expr is_other = differs(got, expected.value);
  if (!is_floating(got->dtype())) return is_other & equal(is_doubtful(expected), 0);
  // Flushed terms of a sum add up.
  const Expr bound =
      bound_of(expected) + (is_half(got->dtype()) ? 1 : 1024) * tiny_of(got->dtype());
  const Expr is_near = either(magnitude(Expr(got) - expected.value) <= bound,
                              Expr(is_nan(got)) & is_nan(expected.value));
  return is_other & is_finite(bound) & equal(is_near, 0);
}

}  // namespace tindra::runtime
