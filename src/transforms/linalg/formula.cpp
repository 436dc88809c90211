#include "transforms/linalg/formula.h"

#include <algorithm>

#include "core/vectors.h"
#include "ir/graph.h"
#include "ir/scan.h"

namespace tindra::transforms::formula {
namespace {

using namespace ir;

Shape common_shape(std::initializer_list<const Expr*> terms) {
  Shape shape;
  for (const Expr* term : terms) {
    if (!term->value) continue;
    const Shape& own = term->value->shape();
    shape.resize(own.size(), 1);
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      if (own[axis] != 1) shape[axis] = own[axis];
    }
  }
  return shape;
}

Value stretched(const Expr& x, const Expr& other, const Shape& shape) {
  return broadcast(x.value ? x.value : constant(other.value->dtype(), x.number), shape);
}

// The same rows, counted through the whole stack.
Value through_stack(const Expr& x, const Expr& numbers) {
  const Expr first = Expr(reshape(iota(x.count()), {x.count(), 1, 1})) * integer(x.rows());
  return as_vectors(first + numbers);
}

}  // namespace

Expr combine(Op op, const Expr& a, const Expr& b) {
  const Shape shape = common_shape({&a, &b});
  return binary(op, stretched(a, b, shape), stretched(b, a, shape));
}

Expr where(const Expr& condition, const Expr& a, const Expr& b) {
  const Shape shape = common_shape({&condition, &a, &b});
  return select(broadcast(condition, shape), stretched(a, b, shape), stretched(b, a, shape));
}

Expr integer(int64_t value) { return reshape(integer_constant(DType::Int64, value), {1, 1, 1}); }
Expr row_numbers(const Expr& x) { return reshape(iota(x.rows()), {1, x.rows(), 1}); }
Expr column_numbers(const Expr& x) { return reshape(iota(x.columns()), {1, 1, x.columns()}); }
Expr as_column(const Value& vectors) {
  return reshape(vectors, joined(vectors->shape(), Shape{1}));
}
Value as_vectors(const Expr& x) { return reshape(x, {x.count(), x.rows() * x.columns()}); }

Expr identity(const Expr& like, int64_t rows, int64_t columns) {
  const Expr zeros = full({like.value->dtype(), {like.count(), rows, columns}}, 0);
  return where(equal(row_numbers(zeros), column_numbers(zeros)), 1, zeros);
}

Expr times(const Expr& a, const Expr& b) {
  // An outer product fuses with its neighbours.
  return a.columns() == 1 ? a * b : Expr(matmul(a, b));
}

Expr total(const Expr& x, int64_t axis, Op combiner) {
  Shape shape = x.value->shape();
  shape[axis] = 1;
  return reshape(reduce(combiner, x, {axis}), shape);
}

Expr lower_part(const Expr& x, bool strict) {
  return where(combine(strict ? Op::Less : Op::LessEqual, column_numbers(x), row_numbers(x)), x, 0);
}

Expr upper_part(const Expr& x, bool strict) {
  return where(combine(strict ? Op::Less : Op::LessEqual, row_numbers(x), column_numbers(x)), x, 0);
}

Expr mirrored(const Expr& x) { return where(column_numbers(x) <= row_numbers(x), x, x.t()); }

Expr diagonal_of(const Expr& x) {
  return as_column(slice_axis(as_vectors(x), 1, 0, x.columns(), x.columns() + 1));
}

Expr row_range(const Expr& x, int64_t first, int64_t last) {
  return slice_axis(x, 1, first, last - first);
}

Expr column_range(const Expr& x, int64_t first, int64_t last) {
  return slice_axis(x, 2, first, last - first);
}

Expr rows_at(const Expr& x, const Expr& numbers) {
  return gather(reshape(x, {x.count() * x.rows(), x.columns()}), through_stack(x, numbers));
}

Expr rows_to(const Expr& x, const Expr& numbers) {
  return reshape(segment(Op::Add, x, through_stack(x, numbers), x.count() * x.rows()),
                 x.value->shape());
}

Values loop(int64_t iterations, const Values& state, Iteration body, bool reverse) {
  const Values carries = parameters_like(state);
  const Value iteration = parameter({DType::Int64, {}});
  return scan({iterations, reverse}, state, {iota(iterations)}, joined(carries, Values{iteration}),
              body(reshape(iteration, {1, 1, 1}), carries));
}

}  // namespace tindra::transforms::formula
