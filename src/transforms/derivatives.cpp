#include "transforms/derivatives.h"

#include <algorithm>

#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/fourier.h"
#include "ir/graph.h"
#include "ir/ranks.h"
#include "ir/recurrence.h"
#include "ir/scan.h"
#include "ir/scatter.h"
#include "transforms/attention_rules.h"
#include "transforms/autodiff.h"
#include "transforms/control_derivatives.h"
#include "transforms/convolution_rules.h"
#include "transforms/decompositions.h"
#include "transforms/linalg/formula.h"
#include "transforms/linalg_rules.h"
#include "transforms/windows.h"

namespace tindra::transforms {
namespace {

using namespace ir;
using namespace formula;

Value flip(const Value& x, std::size_t axis) {
  const int64_t extent = x->shape()[axis];
  return slice_axis(x, axis, extent - 1, extent, -1);
}

// Puts each element of `g` back where the slice took it from, among zeros.
Value slice_derivative(const Node& node, Value g) {
  const Shape& whole = node.inputs[0]->shape();
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    const int64_t count = node.shape()[axis];
    int64_t start = node.as<Slicing>().starts[axis];
    int64_t step = node.as<Slicing>().steps[axis];
    if (step < 0) {
      g = flip(g, axis);
      start += (count - 1) * step;
      step = -step;
    }
    const int64_t span = (count - 1) * step + 1;
    if (step > 1) {
      Shape shape = g->shape();
      const Shape apart{element_count(shape, 0, axis + 1), 1, element_count(shape, axis + 1)};
      shape[axis] = count * step;
      g = slice_axis(reshape(padded(reshape(g, apart), 1, 0, step - 1), shape), axis, 0, span);
    }
    g = padded(g, axis, start, whole[axis] - start - span);
  }
  return g;
}

// The only axis that a slice cuts, if it takes a plain range of that; else -1.
int64_t cut_axis(const Node& slice) {
  const Shape& whole = slice.inputs[0]->shape();
  int64_t cut = -1;
  for (int64_t axis = 0; axis < std::ssize(whole); ++axis) {
    if (slice.as<Slicing>().steps[axis] != 1) return -1;
    if (slice.shape()[axis] != whole[axis] && std::exchange(cut, axis) != -1) return -1;
  }
  return cut;
}

// The product of the elements before each one along axis 1.
Value product_before(const Value& x) {
  return padded(cumulative(Op::Mul, slice_axis(x, 1, 0, x->shape()[1] - 1), 1), 1, 1, 0, 1);
}

// Shares each result's cotangent among the elements that equal it. `total` sums elements into
// results and `spread` does the reverse.
template <class Total, class Spread>
Value extremum_derivative(const Value& node, const Value& g, Total total, Spread spread) {
  const Value& x = node->inputs[0];
  const Value hit = binary(Op::Equal, x, spread(node));
  const Value ties = binary(Op::Max, total(cast(hit, x->dtype())), like(g, 1));
  return select(hit, spread(binary(Op::Div, g, ties)), like(x, 0));
}

Value reduce_derivative(const Value& node, const Value& g) {
  const Value& x = node->inputs[0];
  const auto spread = [&](const Value& result) {
    return broadcast(reshape(result, {x->shape()[0], 1, x->shape()[2]}), x->shape());
  };
  switch (node->as<Combining>().combiner) {
    case Op::Add: return spread(g);
    // No division, so it is right where elements are zero.
    case Op::Mul: return Expr(spread(g)) * product_before(x) * flip(product_before(flip(x, 1)), 1);
    default:
      return extremum_derivative(
          node, g, [](const Value& v) { return reduce(Op::Add, v, {1}); }, spread);
  }
}

Value cumulative_derivative(const Value& node, const Value& g) {
  const auto combiner = node->as<Combining>().combiner;
  if (combiner == Op::Add) return flip(cumulative(Op::Add, flip(g, 1), 1), 1);
  // The others go through the loop that they stand for.
  const Values x = parameters_like(node->inputs);
  const Value by_step = transpose(x[0], {1, 0, 2});
  const Type row{node->dtype(), without_leading(by_step->shape())};
  const Values arguments{parameter(row), parameter(row)};
  const Value next = binary(combiner, arguments[0], arguments[1]);
  const Values totals =
      scan({by_step->shape()[0]}, {broadcast(identity_of(combiner, row.dtype), row.shape)},
           {by_step}, arguments, {next, next});
  return substitute(pull_back({transpose(totals[1], {1, 0, 2})}, {g}, x), x, node->inputs)[0];
}

Value segment_derivative(const Value& node, const Value& g) {
  const Value& x = node->inputs[0];
  const Value& indices = node->inputs[1];
  const int64_t rows = node->shape()[0];
  const Value kept = binary(Op::And, binary(Op::LessEqual, like(indices, 0), indices),
                            Expr(indices) < static_cast<double>(rows));
  const auto only_kept = [&](const Value& v) {
    return select(broadcast(reshape(kept, {kept->size(), 1}), x->shape()), v, like(x, 0));
  };
  const auto spread = [&](const Value& result) { return gather(result, indices); };
  const auto total = [&](const Value& v) { return segment(Op::Add, v, indices, rows); };
  switch (node->as<Combining>().combiner) {
    case Op::Add: return only_kept(spread(g));
    case Op::Mul: {
      // The product of the others is that of the non-zeros among them, or zero.
      const Value is_zero = equal(x, 0);
      const Value zeros = cast(is_zero, x->dtype());
      const Value non_zero = select(is_zero, like(x, 1), x);
      const Expr others = Expr(spread(segment(Op::Mul, non_zero, indices, rows))) / non_zero;
      return only_kept(
          select(binary(Op::Equal, spread(total(zeros)), zeros), others * spread(g), like(x, 0)));
    }
    default: return only_kept(extremum_derivative(node, g, total, spread));
  }
}

}  // namespace

Value derivative(const Value& node, const Value& g, std::size_t input, Slopes slopes) {
  const Value& x = node->inputs[input];
  if (x->size() == 0 || node->size() == 0) return nullptr;
  if (is_elementwise(node->op)) return elementwise_derivative(node, g, input, slopes);
  switch (node->op) {
    case Op::Reshape: return reshape(g, x->shape());
    case Op::Transpose: {
      const std::vector<int64_t>& order = node->as<Permutation>().order;
      std::vector<int64_t> inverse(order.size());
      for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
      return transpose(g, std::move(inverse));
    }
    case Op::Broadcast: {
      std::vector<int64_t> axes;
      for (int64_t i = 0; i < std::ssize(x->shape()); ++i) {
        if (x->shape()[i] == 1) axes.push_back(i);
      }
      return reshape(reduce(Op::Add, g, axes), x->shape());
    }
    case Op::Slice: return slice_derivative(*node, g);
    case Op::Gather:
      return segment(Op::Add, g, clamp_indices(node->inputs[1], x->shape()[0]), x->shape()[0]);
    case Op::Scatter:
      return input == 0 ? scatter_blocks(g, full({g->dtype(), node->inputs[1]->shape()}, 0),
                                         node->inputs[2])
                        : gather_blocks(g, x->shape(), node->inputs[2]);
    case Op::Concat: {
      const std::size_t axis = node->as<Joining>().axis;
      int64_t start = 0;
      for (std::size_t i = 0; i < input; ++i) start += node->inputs[i]->shape()[axis];
      return slice_axis(g, axis, start, x->shape()[axis]);
    }
    case Op::Split: return g;
    case Op::AllReduce: return sum_over_ranks(g, static_cast<int64_t>(next_serial()));
    case Op::Reduce: return reduce_derivative(node, g);
    case Op::Cumulative: return cumulative_derivative(node, g);
    case Op::Segment: return segment_derivative(node, g);
    case Op::Fourier: {
      const auto& [length, is_inverse, scale] = node->as<FourierForm>();
      return fourier_transform(g, {length, !is_inverse, scale}, x->shape()[1], x->shape()[2]);
    }
    case Op::Matmul: {
      const auto times = node->as<Precision>().allows_tf32 ? coarse_matmul : matmul;
      return input == 0 ? times(g, matrix_transpose(node->inputs[1]))
                        : times(matrix_transpose(node->inputs[0]), g);
    }
    case Op::Convolution: return convolution_derivative(*node, g, input);
    case Op::Cholesky:
    case Op::TriangularSolve: return linalg_derivative(node, {g}, input);
    // These have several results, and their rules in `derivatives`.
    case Op::Lu:
    case Op::Qr:
    case Op::Eigh:
    case Op::Svd:
    case Op::Attention:
    case Op::AttentionGrad:
    case Op::Recurrence:
    case Op::RecurrenceGrad:
    case Op::Scan:
    case Op::While:
    case Op::Custom:
    case Op::Callback:
    case Op::Argsort:
#include "ir/plain_cases.def"
      break;
  }
  fail<UnsupportedError>(op_name(node->op), " has no derivative");
}

Value slices_derivative(std::vector<std::pair<Value, Value>> slices) {
  const auto place = [](const auto& slice) {
    const int64_t axis = cut_axis(*slice.first);
    return std::pair(axis, axis < 0 ? 0 : slice.first->template as<Slicing>().starts[axis]);
  };
  std::ranges::stable_sort(slices, {}, place);
  Value total;
  for (auto slice = slices.begin(); slice != slices.end();) {
    const int64_t axis = place(*slice).first;
    if (axis < 0) {
      total = add_cotangents(total, slice_derivative(*slice->first, slice->second));
      ++slice;
      continue;
    }
    const int64_t extent = slice->first->inputs[0]->shape()[axis];
    Values parts;
    int64_t end = 0;
    for (; slice != slices.end() && place(*slice).first == axis && place(*slice).second >= end;
         ++slice) {
      parts.push_back(padded(slice->second, axis, place(*slice).second - end, 0));
      end += parts.back()->shape()[axis];
    }
    parts.back() = padded(parts.back(), axis, 0, extent - end);
    total = add_cotangents(total, concat(parts, axis));
  }
  return total;
}

Values derivatives(const Value& node, const Values& cotangents, const std::vector<bool>& wanted) {
  if (node->op == Op::Scan) return scan_derivatives(node, cotangents, wanted);
  if (node->op == Op::While) return while_derivatives(node, cotangents, wanted);
  if (node->op == Op::Custom) return custom_derivatives(node, cotangents, wanted);
  if (node->op == Op::Callback) {
    fail<UnsupportedError>(
        "callback: the function has no derivative; give it one with custom_vjp, or pass its "
        "arguments through stop_gradient");
  }
  if (node->op == Op::Attention || node->op == Op::AttentionGrad)
    return attention_derivatives(node, cotangents, wanted);
  if (is_linalg(node->op)) return {linalg_derivative(node, cotangents, 0)};
  if (node->op == Op::Recurrence) {
    Values pulled = recurrence_grad(*node, with_zeros(cotangents, results_of(node)));
    pulled.insert(pulled.begin() + kMask, nullptr);
    return pulled;
  }
  // Anything else is differentiated through its decomposition, on copies that keep operands apart.
  Values operands;
  for (const Value& input : node->inputs) operands.push_back(unary(Op::Copy, input));
  return pull_back(decompose(with_inputs(*node, operands)), cotangents, operands);
}

}  // namespace tindra::transforms
