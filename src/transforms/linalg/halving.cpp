#include "transforms/linalg/halving.h"

#include "transforms/linalg/formula.h"

namespace tindra::transforms {
namespace {

using namespace ir;
using namespace formula;

// A multiple of `most`, so that all pieces but the last are alike.
int64_t first_half(int64_t n, int64_t most) { return round_up(n / 2, most); }

struct Quarters {
  Quarters(const Expr& x, int64_t half)
      : first(column_range(row_range(x, 0, half), 0, half)),
        above(column_range(row_range(x, 0, half), half, x.columns())),
        below(column_range(row_range(x, half, x.rows()), 0, half)),
        last(column_range(row_range(x, half, x.rows()), half, x.columns())) {}

  Expr first, above, below, last;
};

Expr halved_cholesky(const Expr& x, int64_t most) {
  if (x.rows() <= most) return cholesky(x);
  const Quarters a(x, first_half(x.rows(), most));
  const Expr first = halved_cholesky(a.first, most);
  const Expr across = triangular_solve(first, a.below.t(), {});
  const Expr last = halved_cholesky(a.last - times(across.t(), across), most);
  // A failure in the first half reaches the second by itself. This carries one back.
  const Expr failure = column_range(row_range(last, 0, 1), 0, 1) * 0;
  return lower_part(stacked(beside(first, like(a.above, 0)), beside(across.t(), last)) + failure);
}

Expr halved_solve(const Expr& x, const Expr& b, Triangle triangle, int64_t most) {
  if (x.rows() <= most) return triangular_solve(x, b, triangle);
  const int64_t half = first_half(x.rows(), most);
  const Quarters a(x, half);
  const Expr stored = triangle.lower ? a.below : a.above;
  const Expr between = triangle.transpose ? stored.t() : stored;
  const Expr top = row_range(b, 0, half), bottom = row_range(b, half, x.rows());
  if (triangle.runs_forwards()) {
    const Expr known = halved_solve(a.first, top, triangle, most);
    return stacked(known, halved_solve(a.last, bottom - times(between, known), triangle, most));
  }
  const Expr known = halved_solve(a.last, bottom, triangle, most);
  return stacked(halved_solve(a.first, top - times(between, known), triangle, most), known);
}

Values halved_lu(const Expr& x, int64_t most) {
  const int64_t m = x.rows(), n = x.columns();
  if (n <= most) return lu(x);
  const int64_t half = first_half(n, most);
  const Values left = halved_lu(column_range(x, 0, half), most);
  const Expr order = as_column(left[1]), right = rows_at(column_range(x, half, n), order);
  const Expr first = row_range(left[0], 0, half), below = row_range(left[0], half, m);
  const Expr above = triangular_solve(first, row_range(right, 0, half), {.unit = true});
  const Values last = halved_lu(row_range(right, half, m) - times(below, above), most);
  const Expr later = as_column(last[1]);
  return {stacked(beside(first, above), beside(rows_at(below, later), last[0])),
          as_vectors(stacked(row_range(order, 0, half), rows_at(row_range(order, half, m), later))),
          binary(Op::Mul, left[2], last[2])};
}

}  // namespace

Values in_halves(const Node& node, int64_t most) {
  if (node.op == Op::Lu) return halved_lu(node.inputs[0], most);
  if (node.op == Op::Cholesky) return {halved_cholesky(node.inputs[0], most)};
  return {halved_solve(node.inputs[0], node.inputs[1], node.as<Triangle>(), most)};
}

}  // namespace tindra::transforms
