// The reverse-mode derivatives of ir/linalg.h. A prime is a transpose, and g a result's cotangent.
#include <cfloat>
#include <cmath>

#include "core/text.h"
#include "transforms/autodiff.h"
#include "transforms/linalg/formula.h"
#include "transforms/linalg_rules.h"

namespace tindra::transforms {
namespace {

using namespace ir;
using namespace formula;

// b times the inverse of the system that `triangle` makes of a.
Expr solve_from_right(const Expr& b, const Expr& a, Triangle triangle) {
  triangle.transpose = !triangle.transpose;
  return Expr(triangular_solve(a, b.t(), triangle)).t();
}

// dL = L f(inv(L) dA inv(L')), where f keeps the lower triangle and half of the diagonal. What g
// has above its diagonal reaches only the part of L' g that f drops, but might not be finite.
Expr cholesky_derivative(const Expr& l, const Expr& g) {
  const Expr i = row_numbers(l), j = column_numbers(l);
  // Half of f, as the mean of a matrix and its transpose is wanted.
  const Expr weights =
      (Expr(cast(j < i, l.value->dtype())) + cast(j <= i, l.value->dtype())) * 0.25;
  const Expr kept = times(l.t(), lower_part(g)) * weights;
  const Expr half = solve_from_right(triangular_solve(l, kept, {.transpose = true}), l, {});
  return half + half.t();
}

Expr solve_derivative(const Value& node, const Expr& g, std::size_t input) {
  const Triangle triangle = node->as<Triangle>();
  const Expr x = node;
  Expr of_b =
      triangular_solve(node->inputs[0], g, {triangle.lower, !triangle.transpose, triangle.unit});
  if (input == 1) return of_b;
  const Expr whole = -(triangle.transpose ? times(x, of_b.t()) : times(of_b, x.t()));
  return triangle.lower ? lower_part(whole, triangle.unit) : upper_part(whole, triangle.unit);
}

// inv(L) P dA inv(U) is inv(L) dL below its diagonal, and dU inv(U) on and above it.
Expr lu_derivative(const Values& results, const Expr& g) {
  const Expr packed = results[0];
  const int64_t n = packed.columns();
  if (packed.rows() != n) fail<UnsupportedError>("lu: only a square matrix has a derivative");
  const Expr l = lower_part(packed, true) + identity(packed, n, n);
  const Expr middle = where(column_numbers(g) < row_numbers(g), times(l.t(), lower_part(g, true)),
                            times(upper_part(g), upper_part(packed).t()));
  const Expr left = triangular_solve(packed, middle, {.transpose = true, .unit = true});
  return rows_to(solve_from_right(left, packed, {.lower = false, .transpose = true}),
                 as_column(results[1]));
}

// For a square R of full rank.
Expr tall_qr_derivative(const Expr& q, const Expr& r, const Expr& of_q, const Expr& of_r) {
  const Expr middle = mirrored(times(r, upper_part(of_r).t()) - times(of_q.t(), q));
  return solve_from_right(of_q + times(q, middle), r, {.lower = false, .transpose = true});
}

Value qr_derivative(const Value& node, const Values& results, const Values& cotangents) {
  const Expr x = node->inputs[0], q = results[0], r = results[1];
  const int64_t m = x.rows(), n = x.columns();
  if (q.columns() > n && cotangents[0]) {
    // Only the reflections say how the columns that complete Q move.
    const Value copy = unary(Op::Copy, x);
    return pull_back(decompose_linalg(with_inputs(*node, {copy})), cotangents, {copy})[0];
  }
  const Values g = with_zeros(cotangents, results);
  if (m >= n) {
    return tall_qr_derivative(column_range(q, 0, n), row_range(r, 0, n), column_range(g[0], 0, n),
                              row_range(g[1], 0, n));
  }
  // The first m columns decide Q, and the rest of R is Q' times the others.
  const Expr of_rest = column_range(g[1], m, n);
  const Expr of_q = g[0] + times(column_range(x, m, n), of_rest.t());
  return beside(tall_qr_derivative(q, column_range(r, 0, m), of_q, column_range(g[1], 0, m)),
                times(q, of_rest));
}

double epsilon_of(const Expr& x) {
  return x.value->dtype() == DType::Float64 ? DBL_EPSILON : FLT_EPSILON;
}

Expr largest(const Expr& x) { return total(total(magnitude(x), 2, Op::Max), 1, Op::Max); }

// How much the result depends on each vector and its value, as a column. Forward mode asks for all.
Expr dependence(const Expr& on_values, const Values& on_rows) {
  Expr sum = magnitude(on_values);
  for (const Value& g : on_rows) sum = sum + total(magnitude(g), 2);
  return is_pushing_forward() ? Expr(like(sum, 1)) : sum;
}

// `turning` over the gap between each pair of a column of `values`.
//
// Where a gap is within rounding, the quotient's limit is a second derivative of the caller's
// function, which cannot be had here. It is known to be 0 only if the function ignores both of the
// pair, or reads no value and does not change, beyond `noise`, as the two vectors turn.
Expr over_gaps(const Expr& turning, const Expr& values, const Expr& needs, const Value& noise) {
  const Expr gaps = values.t() - values;
  const Expr rounding =
      combine(Op::Max, magnitude(values), magnitude(values.t())) * (256 * epsilon_of(values));
  const Expr is_repeated =
      magnitude(gaps) <= combine(Op::Max, rounding, 16 * epsilon_of(values) * largest(values));
  Expr is_zero =
      combine(Op::Or, equal(row_numbers(gaps), column_numbers(gaps)), equal(needs + needs.t(), 0));
  if (noise && !is_pushing_forward())
    is_zero = combine(Op::Or, is_zero, magnitude(turning) <= noise);
  return where(is_repeated & is_zero, 0, turning / where(is_repeated, NAN, gaps));
}

// The cotangent of a diagonal matrix, whose diagonal has the cotangent `g`, which may be null.
Expr on_diagonal(const Value& g, const Expr& square) {
  return where(equal(row_numbers(square), column_numbers(square)), g ? as_column(g) : 0,
               like(square, 0));
}

Expr eigh_derivative(const Values& results, const Values& g) {
  const Expr values = as_column(results[0]), vt = results[1];
  if (!g[1]) return times(vt.t(), as_column(g[0]) * vt);
  const Expr along = times(vt, Expr(g[1]).t());
  const Expr needs = dependence(as_column(with_zeros(g, results)[0]), {g[1]});
  const Value noise = g[0] ? nullptr : (256 * epsilon_of(vt) * largest(g[1])).value;
  const Expr turning = over_gaps((along - along.t()) * 0.5, values, needs, noise);
  return times(vt.t(), times(turning + on_diagonal(g[0], vt), vt));
}

Expr svd_derivative(const Values& results, const Values& g) {
  const Expr u = results[0], s = as_column(results[1]), vt = results[2];
  if (!g[0] && !g[2]) return times(u, as_column(g[1]) * vt);
  const Values all = with_zeros(g, results);
  const Expr along_u = g[0] ? times(u.t(), g[0]).value : like(vt, 0);
  const Expr along_v = g[2] ? times(vt, Expr(g[2]).t()).value : like(vt, 0);
  const Expr of_u = (along_u - along_u.t()) * 0.5, of_v = (along_v - along_v.t()) * 0.5;
  const Expr needs = dependence(as_column(all[1]), {Expr(all[0]).t(), all[2]});
  const Value noise =
      g[1] ? nullptr : (256 * epsilon_of(vt) * (largest(all[0]) + largest(all[2]))).value;
  // U and V turn together as eigenvectors do. Turning apart costs the sum of their values.
  const Expr is_idle =
      combine(Op::Or, equal(row_numbers(vt), column_numbers(vt)), equal(needs + needs.t(), 0));
  const Expr apart = where(is_idle & equal(s + s.t(), 0), 0, (of_u - of_v) / (s + s.t()));
  Expr left = times(u, over_gaps(of_u + of_v, s, needs, noise) + apart + on_diagonal(g[1], vt));
  // A tall U can also leave the space that it spans.
  if (g[0] && u.rows() > u.columns())
    left = left + where(equal(needs + s, 0).t(), 0, (g[0] - times(u, along_u)) / s.t());
  return times(left, vt);
}

}  // namespace

Value linalg_derivative(const Value& node, const Values& cotangents, std::size_t input) {
  switch (node->op) {
    case Op::Cholesky: return cholesky_derivative(node, cotangents[0]);
    case Op::TriangularSolve: return solve_derivative(node, cotangents[0], input);
    case Op::Lu:
      return cotangents[0] ? lu_derivative(results_of(node), cotangents[0]).value : nullptr;
    case Op::Qr: return qr_derivative(node, results_of(node), cotangents);
    case Op::Eigh: return eigh_derivative(results_of(node), cotangents);
    default: return svd_derivative(results_of(node), cotangents);
  }
}

}  // namespace tindra::transforms
