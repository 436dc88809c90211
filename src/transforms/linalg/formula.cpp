#include "transforms/linalg/formula.h"

#include <algorithm>

#include "core/vectors.h"
#include "ir/graph.h"
#include "ir/scan.h"

namespace tindra::transforms::formula {
namespace {

using namespace ir;

Shape common_shape(std::initializer_list<const Term*> terms) {
  Shape shape;
  for (const Term* term : terms) {
    if (!term->value) continue;
    const Shape& own = term->value->shape();
    shape.resize(own.size(), 1);
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      if (own[axis] != 1) shape[axis] = own[axis];
    }
  }
  return shape;
}

Value stretched(const Term& x, const Term& other, const Shape& shape) {
  return broadcast(x.value ? x.value : constant(other.value->dtype(), x.number), shape);
}

// The same rows, counted through the whole stack.
Value through_stack(const Term& x, const Term& numbers) {
  const Term first = Term(reshape(iota(x.count()), {x.count(), 1, 1})) * integer(x.rows());
  return as_vectors(first + numbers);
}

}  // namespace

Term combine(Op op, const Term& a, const Term& b) {
  const Shape shape = common_shape({&a, &b});
  return binary(op, stretched(a, b, shape), stretched(b, a, shape));
}

Term where(const Term& condition, const Term& a, const Term& b) {
  const Shape shape = common_shape({&condition, &a, &b});
  return select(broadcast(condition, shape), stretched(a, b, shape), stretched(b, a, shape));
}

Term integer(int64_t value) { return reshape(integer_constant(DType::Int64, value), {1, 1, 1}); }
Term row_numbers(const Term& x) { return reshape(iota(x.rows()), {1, x.rows(), 1}); }
Term column_numbers(const Term& x) { return reshape(iota(x.columns()), {1, 1, x.columns()}); }
Term as_column(const Value& vectors) {
  return reshape(vectors, joined(vectors->shape(), Shape{1}));
}
Value as_vectors(const Term& x) { return reshape(x, {x.count(), x.rows() * x.columns()}); }

Term identity(const Term& like, int64_t rows, int64_t columns) {
  const Term zeros = full({like.value->dtype(), {like.count(), rows, columns}}, 0);
  return where(equal(row_numbers(zeros), column_numbers(zeros)), 1, zeros);
}

Term times(const Term& a, const Term& b) {
  // An outer product fuses with its neighbours.
  return a.columns() == 1 ? a * b : Term(matmul(a, b));
}

Term total(const Term& x, int64_t axis, Op combiner) {
  Shape shape = x.value->shape();
  shape[axis] = 1;
  return reshape(reduce(combiner, x, {axis}), shape);
}

Term lower_part(const Term& x, bool strict) {
  return where(combine(strict ? Op::Less : Op::LessEqual, column_numbers(x), row_numbers(x)), x, 0);
}

Term upper_part(const Term& x, bool strict) {
  return where(combine(strict ? Op::Less : Op::LessEqual, row_numbers(x), column_numbers(x)), x, 0);
}

Term mirrored(const Term& x) { return where(column_numbers(x) <= row_numbers(x), x, x.t()); }

Term diagonal_of(const Term& x) {
  return as_column(slice_axis(as_vectors(x), 1, 0, x.columns(), x.columns() + 1));
}

Term row_range(const Term& x, int64_t first, int64_t last) {
  return slice_axis(x, 1, first, last - first);
}

Term column_range(const Term& x, int64_t first, int64_t last) {
  return slice_axis(x, 2, first, last - first);
}

Term rows_at(const Term& x, const Term& numbers) {
  return gather(reshape(x, {x.count() * x.rows(), x.columns()}), through_stack(x, numbers));
}

Term rows_to(const Term& x, const Term& numbers) {
  return reshape(segment(Op::Add, x, through_stack(x, numbers), x.count() * x.rows()),
                 x.value->shape());
}

Values loop(int64_t turns, const Values& state, Turn body, bool reverse) {
  const Values carries = parameters_like(state);
  const Value turn = parameter({DType::Int64, {}});
  return scan({turns, reverse}, state, {iota(turns)}, joined(carries, Values{turn}),
              body(reshape(turn, {1, 1, 1}), carries));
}

}  // namespace tindra::transforms::formula
