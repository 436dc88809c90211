// Formulas on stacks of matrices. Every term has three axes, and terms broadcast together.
#pragma once

#include "core/function_ref.h"
#include "ir/builder.h"
#include "ir/linalg.h"

namespace tindra::transforms::formula {

// An array, or a number that takes the type of the array beside it.
struct Term {
  Term(ir::Value array) : value(std::move(array)) {}
  Term(double constant) : number(constant) {}
  operator const ir::Value&() const { return value; }

  [[nodiscard]] int64_t count() const { return value->shape()[0]; }
  [[nodiscard]] int64_t rows() const { return value->shape()[1]; }
  [[nodiscard]] int64_t columns() const { return value->shape()[2]; }
  // Each matrix transposed.
  [[nodiscard]] Term t() const { return ir::matrix_transpose(value); }

  ir::Value value;
  double number = 0;
};

// Element by element. These also take terms of any other one rank.
Term combine(ir::Op op, const Term& a, const Term& b);
Term where(const Term& condition, const Term& a, const Term& b);
inline Term operator-(const Term& a) { return ir::unary(ir::Op::Neg, a); }
inline Term operator+(const Term& a, const Term& b) { return combine(ir::Op::Add, a, b); }
inline Term operator-(const Term& a, const Term& b) { return combine(ir::Op::Sub, a, b); }
inline Term operator*(const Term& a, const Term& b) { return combine(ir::Op::Mul, a, b); }
inline Term operator/(const Term& a, const Term& b) { return combine(ir::Op::Div, a, b); }
inline Term operator<(const Term& a, const Term& b) { return combine(ir::Op::Less, a, b); }
inline Term operator<=(const Term& a, const Term& b) { return combine(ir::Op::LessEqual, a, b); }
inline Term operator&(const Term& a, const Term& b) { return combine(ir::Op::And, a, b); }
inline Term equal(const Term& a, const Term& b) { return combine(ir::Op::Equal, a, b); }
inline Term magnitude(const Term& a) { return ir::unary(ir::Op::Abs, a); }
inline Term root(const Term& a) { return ir::unary(ir::Op::Sqrt, a); }
// `a` with ones for its zeros, to divide by.
inline Term non_zero(const Term& a) { return where(equal(a, 0), 1, a); }

// A whole number as an int64 term.
Term integer(int64_t value);
// The number of each row of `x` as one column, and that of each column as one row.
Term row_numbers(const Term& x);
Term column_numbers(const Term& x);
// A stack of (count, n) vectors as matrices of one column, and back.
Term as_column(const ir::Value& vectors);
ir::Value as_vectors(const Term& x);
// As many identity matrices as `like` has matrices, of its type.
Term identity(const Term& like, int64_t rows, int64_t columns);

// The matrix product.
Term times(const Term& a, const Term& b);
// Combines along `axis`, which stays with extent 1.
Term total(const Term& x, int64_t axis, ir::Op combiner = ir::Op::Add);

// Zeros outside a triangle, which includes the diagonal unless `strict`.
Term lower_part(const Term& x, bool strict = false);
Term upper_part(const Term& x, bool strict = false);
// The symmetric matrix that has the lower triangle of `x`.
Term mirrored(const Term& x);
// As one column. `x` has no more columns than rows.
Term diagonal_of(const Term& x);

Term row_range(const Term& x, int64_t first, int64_t last);
Term column_range(const Term& x, int64_t first, int64_t last);
inline Term stacked(const Term& a, const Term& b) { return ir::concat({a, b}, 1); }
inline Term beside(const Term& a, const Term& b) { return ir::concat({a, b}, 2); }

// The rows that a column of int64 `numbers` names, for all matrices or for each.
Term rows_at(const Term& x, const Term& numbers);
inline Term columns_at(const Term& x, const Term& numbers) { return rows_at(x.t(), numbers).t(); }
// The inverse of `rows_at` for a permutation of each matrix's rows.
Term rows_to(const Term& x, const Term& numbers);

// The state after `turns` of `body`, which gets the number of the turn and returns the next state.
using Turn = FunctionRef<ir::Values(const Term& turn, const ir::Values& state)>;
ir::Values loop(int64_t turns, const ir::Values& state, Turn body, bool reverse = false);

}  // namespace tindra::transforms::formula
