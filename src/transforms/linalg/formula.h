// Formulas on stacks of matrices. Every term has three axes, and terms broadcast together.
#pragma once

#include "core/function_ref.h"
#include "ir/builder.h"
#include "ir/linalg.h"

namespace tindra::transforms::formula {

// An array, or a number that takes the type of the array beside it.
struct Expr {
  Expr(ir::Value array) : value(std::move(array)) {}
  Expr(double constant) : number(constant) {}
  operator const ir::Value&() const { return value; }

  [[nodiscard]] int64_t count() const { return value->shape()[0]; }
  [[nodiscard]] int64_t rows() const { return value->shape()[1]; }
  [[nodiscard]] int64_t columns() const { return value->shape()[2]; }
  // Each matrix transposed.
  [[nodiscard]] Expr t() const { return ir::matrix_transpose(value); }

  ir::Value value;
  double number = 0;
};

// Element by element. These also take terms of any other one rank.
Expr combine(ir::Op op, const Expr& a, const Expr& b);
Expr where(const Expr& condition, const Expr& a, const Expr& b);
inline Expr operator-(const Expr& a) { return ir::unary(ir::Op::Neg, a); }
inline Expr operator+(const Expr& a, const Expr& b) { return combine(ir::Op::Add, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return combine(ir::Op::Sub, a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return combine(ir::Op::Mul, a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return combine(ir::Op::Div, a, b); }
inline Expr operator<(const Expr& a, const Expr& b) { return combine(ir::Op::Less, a, b); }
inline Expr operator<=(const Expr& a, const Expr& b) { return combine(ir::Op::LessEqual, a, b); }
inline Expr operator&(const Expr& a, const Expr& b) { return combine(ir::Op::And, a, b); }
inline Expr equal(const Expr& a, const Expr& b) { return combine(ir::Op::Equal, a, b); }
inline Expr magnitude(const Expr& a) { return ir::unary(ir::Op::Abs, a); }
inline Expr root(const Expr& a) { return ir::unary(ir::Op::Sqrt, a); }
// `a` with ones for its zeros, to divide by.
inline Expr non_zero(const Expr& a) { return where(equal(a, 0), 1, a); }

// A whole number as an int64 term.
Expr integer(int64_t value);
// The number of each row of `x` as one column, and that of each column as one row.
Expr row_numbers(const Expr& x);
Expr column_numbers(const Expr& x);
// A stack of (count, n) vectors as matrices of one column, and back.
Expr as_column(const ir::Value& vectors);
ir::Value as_vectors(const Expr& x);
// As many identity matrices as `like` has matrices, of its type.
Expr identity(const Expr& like, int64_t rows, int64_t columns);

// The matrix product.
Expr times(const Expr& a, const Expr& b);
// Combines along `axis`, which stays with extent 1.
Expr total(const Expr& x, int64_t axis, ir::Op combiner = ir::Op::Add);

// Zeros outside a triangle, which includes the diagonal unless `strict`.
Expr lower_part(const Expr& x, bool strict = false);
Expr upper_part(const Expr& x, bool strict = false);
// The symmetric matrix that has the lower triangle of `x`.
Expr mirrored(const Expr& x);
// As one column. `x` has no more columns than rows.
Expr diagonal_of(const Expr& x);

Expr row_range(const Expr& x, int64_t first, int64_t last);
Expr column_range(const Expr& x, int64_t first, int64_t last);
inline Expr stacked(const Expr& a, const Expr& b) { return ir::concat({a, b}, 1); }
inline Expr beside(const Expr& a, const Expr& b) { return ir::concat({a, b}, 2); }

// The rows that a column of int64 `numbers` names, for all matrices or for each.
Expr rows_at(const Expr& x, const Expr& numbers);
inline Expr columns_at(const Expr& x, const Expr& numbers) { return rows_at(x.t(), numbers).t(); }
// The inverse of `rows_at` for a permutation of each matrix's rows.
Expr rows_to(const Expr& x, const Expr& numbers);

// The state after `iterations` of `body`, which gets the number of the iteration and returns the
// next state.
using Iteration = FunctionRef<ir::Values(const Expr& iteration, const ir::Values& state)>;
ir::Values loop(int64_t iterations, const ir::Values& state, Iteration body, bool reverse = false);

}  // namespace tindra::transforms::formula
