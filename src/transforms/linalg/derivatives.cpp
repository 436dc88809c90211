// The reverse-mode derivatives of ir/linalg.h. A prime is a transpose, and g a result's cotangent.
#include "core/text.h"
#include "transforms/autodiff.h"
#include "transforms/linalg/formula.h"
#include "transforms/linalg_rules.h"

namespace tindra::transforms {
namespace {

using namespace ir;
using namespace formula;

// b times the inverse of the system that `triangle` makes of a.
Term solve_from_right(const Term& b, const Term& a, Triangle triangle) {
  triangle.transpose = !triangle.transpose;
  return Term(triangular_solve(a, b.t(), triangle)).t();
}

// dL = L f(inv(L) dA inv(L')), where f keeps the lower triangle and half of the diagonal. What g
// has above its diagonal reaches only the part of L' g that f drops, but might not be finite.
Term cholesky_derivative(const Term& l, const Term& g) {
  const Term i = row_numbers(l), j = column_numbers(l);
  // Half of f, as the mean of a matrix and its transpose is wanted.
  const Term weights =
      (Term(cast(j < i, l.value->dtype())) + cast(j <= i, l.value->dtype())) * 0.25;
  const Term kept = times(l.t(), lower_part(g)) * weights;
  const Term half = solve_from_right(triangular_solve(l, kept, {.transpose = true}), l, {});
  return half + half.t();
}

Term solve_derivative(const Value& node, const Term& g, std::size_t input) {
  const Triangle triangle = triangle_of(*node);
  const Term x = node;
  Term of_b =
      triangular_solve(node->inputs[0], g, {triangle.lower, !triangle.transpose, triangle.unit});
  if (input == 1) return of_b;
  const Term whole = -(triangle.transpose ? times(x, of_b.t()) : times(of_b, x.t()));
  return triangle.lower ? lower_part(whole, triangle.unit) : upper_part(whole, triangle.unit);
}

// inv(L) P dA inv(U) is inv(L) dL below its diagonal, and dU inv(U) on and above it.
Term lu_derivative(const Values& results, const Term& g) {
  const Term packed = results[0];
  const int64_t n = packed.columns();
  if (packed.rows() != n) fail<UnsupportedError>("lu: only a square matrix has a derivative");
  const Term l = lower_part(packed, true) + identity(packed, n, n);
  const Term middle = where(column_numbers(g) < row_numbers(g), times(l.t(), lower_part(g, true)),
                            times(upper_part(g), upper_part(packed).t()));
  const Term left = triangular_solve(packed, middle, {.transpose = true, .unit = true});
  return rows_to(solve_from_right(left, packed, {.lower = false, .transpose = true}),
                 as_column(results[1]));
}

// For a square R of full rank.
Term tall_qr_derivative(const Term& q, const Term& r, const Term& of_q, const Term& of_r) {
  const Term middle = mirrored(times(r, upper_part(of_r).t()) - times(of_q.t(), q));
  return solve_from_right(of_q + times(q, middle), r, {.lower = false, .transpose = true});
}

Value qr_derivative(const Value& node, const Values& results, const Values& cotangents) {
  const Term x = node->inputs[0], q = results[0], r = results[1];
  const int64_t m = x.rows(), n = x.columns();
  if (q.columns() > n && cotangents[0]) {
    // Only the reflections say how the columns that complete Q move.
    const Value copy = unary(Op::Copy, x);
    return pull_back(define_linalg(with_inputs(*node, {copy})), cotangents, {copy})[0];
  }
  const Values g = with_zeros(cotangents, results);
  if (m >= n) {
    return tall_qr_derivative(column_range(q, 0, n), row_range(r, 0, n), column_range(g[0], 0, n),
                              row_range(g[1], 0, n));
  }
  // The first m columns decide Q, and the rest of R is Q' times the others.
  const Term of_rest = column_range(g[1], m, n);
  const Term of_q = g[0] + times(column_range(x, m, n), of_rest.t());
  return beside(tall_qr_derivative(q, column_range(r, 0, m), of_q, column_range(g[1], 0, m)),
                times(q, of_rest));
}

// 1 / x, but 0 for 0: vectors that share a value are taken not to turn into each other.
Term inverse_or_zero(const Term& x) { return where(equal(x, 0), 0, 1 / non_zero(x)); }

// The cotangent of a diagonal matrix, whose diagonal has the cotangent `g`, which may be null.
Term on_diagonal(const Value& g, const Term& square) {
  return where(equal(row_numbers(square), column_numbers(square)), g ? as_column(g) : 0,
               like(square, 0));
}

Term eigh_derivative(const Values& results, const Values& g) {
  const Term values = as_column(results[0]), vt = results[1];
  if (!g[1]) return times(vt.t(), as_column(g[0]) * vt);
  const Term turning = times(vt, Term(g[1]).t()) * inverse_or_zero(values.t() - values);
  return times(vt.t(), times((turning + turning.t()) * 0.5 + on_diagonal(g[0], vt), vt));
}

Term svd_derivative(const Values& results, const Values& g) {
  const Term u = results[0], s = as_column(results[1]), vt = results[2];
  if (!g[0] && !g[2]) return times(u, as_column(g[1]) * vt);
  const Term gaps = inverse_or_zero((s.t() - s) * (s.t() + s));
  Term middle = on_diagonal(g[1], vt);
  if (g[2]) {
    const Term turning = times(vt, Term(g[2]).t());
    middle = middle + s * gaps * (turning - turning.t());
  }
  if (!g[0]) return times(u, times(middle, vt));
  const Term turning = times(u.t(), g[0]);
  Term left = times(u, middle + gaps * (turning - turning.t()) * s.t());
  // A tall U can also leave the space that it spans.
  if (u.rows() > u.columns()) left = left + (g[0] - times(u, turning)) * inverse_or_zero(s.t());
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
