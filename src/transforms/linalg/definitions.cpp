// The primitives of ir/linalg.h as loops over columns. Every turn works on whole matrices, and
// masks out the part that is finished.
#include <algorithm>
#include <cmath>

#include "transforms/linalg/jacobi.h"
#include "transforms/linalg_rules.h"

namespace tindra::transforms {
namespace {

using namespace ir;
using namespace formula;

Value define_cholesky(const Term& x) {
  const int64_t n = x.rows();
  const Term i = row_numbers(x), j = column_numbers(x);
  const Term l = loop(n, {x}, [&](const Term& k, const Values& state) -> Values {
    const Term a = state[0], column = columns_at(a, k);
    const Term scaled = column / root(rows_at(column, k));
    return {where(equal(j, k), scaled, where(k < j, a - scaled * scaled.t(), a))};
  })[0];
  // A pivot that is not positive leaves NaN on the diagonal.
  return where(j <= i, where(0 < total(diagonal_of(l), 1, Op::Min), l, NAN), 0);
}

Value define_solve(const Term& operand, const Term& b, Triangle triangle) {
  const Term a = triangle.transpose ? operand.t() : operand, i = row_numbers(a);
  const auto eliminate = [&](const Term& k, const Values& state) -> Values {
    const Term x = state[0], column = columns_at(a, k);
    const Term known = triangle.unit ? rows_at(x, k) : rows_at(x, k) / rows_at(column, k);
    const Term is_left = triangle.runs_forwards() ? k < i : i < k;
    return {where(equal(i, k), known, where(is_left, x - column * known, x))};
  };
  return loop(a.rows(), {b}, eliminate, !triangle.runs_forwards())[0];
}

Values define_lu(const Term& x) {
  const Term i = row_numbers(x), j = column_numbers(x);
  const Values first{x, broadcast(i, {x.count(), x.rows(), 1}), identity(x, 1, 1)};
  const Values last = loop(x.columns(), first, [&](const Term& k, const Values& state) -> Values {
    const Term sizes = where(k <= i, magnitude(columns_at(state[0], k)), -1);
    const Term is_best = (k <= i) & equal(sizes < total(sizes, 1, Op::Max), 0);
    const Term best = total(where(is_best, i, integer(x.rows() - 1)), 1, Op::Min);
    const Term swap = where(equal(i, k), best, where(equal(i, best), k, i));
    const Term a = rows_at(state[0], swap), column = columns_at(a, k);
    const Term multipliers = column / non_zero(rows_at(column, k));
    const Term below = where(equal(j, k), multipliers, a - multipliers * rows_at(a, k));
    return {where((k < i) & (k <= j), below, a), rows_at(state[1], swap),
            where(equal(best, k), state[2], -Term(state[2]))};
  });
  return {last[0], as_vectors(last[1]), reshape(last[2], {x.count()})};
}

// The reflection I - weight v v' of `x`.
Term reflected(const Term& x, const Term& v, const Term& weight) {
  return x - weight * v * total(v * x, 1);
}

Values define_qr(const Term& x, int64_t width) {
  const int64_t steps = std::min(x.rows(), x.columns());
  const Term i = row_numbers(x), j = column_numbers(x);
  // Scaling a column changes no reflection, and keeps its squares in range.
  const Term scales = unary(Op::StopGradient, non_zero(total(magnitude(x), 1, Op::Max)));
  // As in LAPACK, each v has a leading 1, and the rest of it takes the place that it cleared.
  const Values first{x / scales, like(scales, 0)};
  const Values last = loop(steps, first, [&](const Term& k, const Values& state) -> Values {
    const Term a = state[0], column = columns_at(a, k);
    const Term head = rows_at(column, k), tail = where(k < i, column, 0);
    const Term squares = total(tail * tail, 1), is_done = equal(squares, 0);
    const Term length = root(where(is_done, 1, head * head + squares));
    const Term image = where(head < 0, length, -length);
    const Term weight = where(is_done, 0, (image - head) / image);
    const Term v = where(equal(i, k), 1, tail / (head - image));
    const Term cleared = where(k < i, v, where(is_done, head, image));
    return {where((k <= i) & (k <= j), where(equal(j, k), cleared, reflected(a, v, weight)), a),
            where(equal(j, k), weight, state[1])};
  });
  const auto apply = [&](const Term& k, const Values& state) -> Values {
    const Term v = where(equal(i, k), 1, where(k < i, columns_at(last[0], k), 0));
    return {reflected(state[0], v, columns_at(last[1], k))};
  };
  return {loop(steps, {identity(x, x.rows(), width)}, apply, true)[0],
          upper_part(row_range(last[0], 0, width) * scales)};
}

}  // namespace

Values define_linalg(const Value& node) {
  const Term x = node->inputs[0];
  switch (node->op) {
    case Op::Cholesky: return {define_cholesky(x)};
    case Op::TriangularSolve: return {define_solve(x, node->inputs[1], node->as<Triangle>())};
    case Op::Lu: return define_lu(x);
    case Op::Qr: return define_qr(x, node->results[0].shape[2]);
    case Op::Eigh: return define_eigh(x);
    default: return define_svd(x);
  }
}

}  // namespace tindra::transforms
