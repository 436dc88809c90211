// The primitives of ir/linalg.h as loops over columns. Every iteration works on whole matrices, and
// masks out the part that is finished.
#include <algorithm>
#include <cmath>

#include "transforms/linalg/jacobi.h"
#include "transforms/linalg_rules.h"

namespace tindra::transforms {
namespace {

using namespace ir;
using namespace formula;

Value decompose_cholesky(const Expr& x) {
  const int64_t n = x.rows();
  const Expr i = row_numbers(x), j = column_numbers(x);
  const Expr l = loop(n, {x}, [&](const Expr& k, const Values& state) -> Values {
    const Expr a = state[0], column = columns_at(a, k);
    const Expr scaled = column / root(rows_at(column, k));
    return {where(equal(j, k), scaled, where(k < j, a - scaled * scaled.t(), a))};
  })[0];
  // A pivot that is not positive leaves NaN on the diagonal.
  return where(j <= i, where(0 < total(diagonal_of(l), 1, Op::Min), l, NAN), 0);
}

Value decompose_solve(const Expr& operand, const Expr& b, Triangle triangle) {
  const Expr a = triangle.transpose ? operand.t() : operand, i = row_numbers(a);
  const auto eliminate = [&](const Expr& k, const Values& state) -> Values {
    const Expr x = state[0], column = columns_at(a, k);
    const Expr known = triangle.unit ? rows_at(x, k) : rows_at(x, k) / rows_at(column, k);
    const Expr is_left = triangle.runs_forwards() ? k < i : i < k;
    return {where(equal(i, k), known, where(is_left, x - column * known, x))};
  };
  return loop(a.rows(), {b}, eliminate, !triangle.runs_forwards())[0];
}

Values decompose_lu(const Expr& x) {
  const Expr i = row_numbers(x), j = column_numbers(x);
  const Values first{x, broadcast(i, {x.count(), x.rows(), 1}), identity(x, 1, 1)};
  const Values last = loop(x.columns(), first, [&](const Expr& k, const Values& state) -> Values {
    const Expr sizes = where(k <= i, magnitude(columns_at(state[0], k)), -1);
    const Expr is_best = (k <= i) & equal(sizes < total(sizes, 1, Op::Max), 0);
    const Expr best = total(where(is_best, i, integer(x.rows() - 1)), 1, Op::Min);
    const Expr swap = where(equal(i, k), best, where(equal(i, best), k, i));
    const Expr a = rows_at(state[0], swap), column = columns_at(a, k);
    const Expr multipliers = column / non_zero(rows_at(column, k));
    const Expr below = where(equal(j, k), multipliers, a - multipliers * rows_at(a, k));
    return {where((k < i) & (k <= j), below, a), rows_at(state[1], swap),
            where(equal(best, k), state[2], -Expr(state[2]))};
  });
  return {last[0], as_vectors(last[1]), reshape(last[2], {x.count()})};
}

// The reflection I - weight v v' of `x`.
Expr reflected(const Expr& x, const Expr& v, const Expr& weight) {
  return x - weight * v * total(v * x, 1);
}

Values decompose_qr(const Expr& x, int64_t width) {
  const int64_t steps = std::min(x.rows(), x.columns());
  const Expr i = row_numbers(x), j = column_numbers(x);
  // Scaling a column changes no reflection, and keeps its squares in range.
  const Expr scales = unary(Op::StopGradient, non_zero(total(magnitude(x), 1, Op::Max)));
  // As in LAPACK, each v has a leading 1, and the rest of it takes the place that it cleared.
  const Values first{x / scales, like(scales, 0)};
  const Values last = loop(steps, first, [&](const Expr& k, const Values& state) -> Values {
    const Expr a = state[0], column = columns_at(a, k);
    const Expr head = rows_at(column, k), tail = where(k < i, column, 0);
    const Expr squares = total(tail * tail, 1), is_done = equal(squares, 0);
    const Expr length = root(where(is_done, 1, head * head + squares));
    const Expr image = where(head < 0, length, -length);
    const Expr weight = where(is_done, 0, (image - head) / image);
    const Expr v = where(equal(i, k), 1, tail / (head - image));
    const Expr cleared = where(k < i, v, where(is_done, head, image));
    return {where((k <= i) & (k <= j), where(equal(j, k), cleared, reflected(a, v, weight)), a),
            where(equal(j, k), weight, state[1])};
  });
  const auto apply = [&](const Expr& k, const Values& state) -> Values {
    const Expr v = where(equal(i, k), 1, where(k < i, columns_at(last[0], k), 0));
    return {reflected(state[0], v, columns_at(last[1], k))};
  };
  return {loop(steps, {identity(x, x.rows(), width)}, apply, true)[0],
          upper_part(row_range(last[0], 0, width) * scales)};
}

}  // namespace

Values decompose_linalg(const Value& node) {
  const Expr x = node->inputs[0];
  switch (node->op) {
    case Op::Cholesky: return {decompose_cholesky(x)};
    case Op::TriangularSolve: return {decompose_solve(x, node->inputs[1], node->as<Triangle>())};
    case Op::Lu: return decompose_lu(x);
    case Op::Qr: return decompose_qr(x, node->results[0].shape[2]);
    case Op::Eigh: return decompose_eigh(x);
    default: return decompose_svd(x);
  }
}

}  // namespace tindra::transforms
