#include "compiler/partition/sharding.h"

#include "ir/builder.h"
#include "ir/ranks.h"
#include "transforms/windows.h"

namespace tindra::compiler {

using namespace ir;

std::optional<AxisCut> locate(const Sharding& sharding, const Shape& shape) {
  if (!sharding.is_cut() || element_count(shape) == 0) return std::nullopt;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t below = element_count(shape, axis + 1);
    if (sharding.stride % below == 0 &&
        below * shape[axis] % (sharding.stride * sharding.rows) == 0)
      return AxisCut{axis, sharding.rows, sharding.stride / below};
  }
  return std::nullopt;
}

Sharding cut_along(const AxisCut& cut, const Shape& shape) {
  return {Sharding::Kind::Cut, cut.rows, cut.inner * element_count(shape, cut.axis + 1)};
}

Type Rank::held(const Type& type, const Sharding& sharding) const {
  Type own = type;
  if (const auto cut = locate(sharding, type.shape))
    own.shape[cut->axis] = type.shape[cut->axis] / sharding.rows * own_rows(sharding.rows);
  return own;
}

Value Rank::part_of(const Value& whole, const Sharding& sharding) const {
  if (sharding.is_whole()) return whole;
  if (sharding.is_partial()) {
    // A selection, so that every rank's graph has the same dependencies.
    return select(full({DType::Bool, whole->shape()}, rank == 0), whole,
                  nothing_to_add(whole->type));
  }
  const Shape shape = held(whole->type, sharding).shape;
  const auto cut = locate(sharding, whole->shape());
  if (cut && whole->shape()[cut->axis] == cut->rows * cut->inner)
    return slice_axis(whole, cut->axis, first_row(sharding.rows) * cut->inner, shape[cut->axis]);
  const Value by_row = reshape(
      whole, {whole->size() / (sharding.rows * sharding.stride), sharding.rows, sharding.stride});
  return reshape(slice_axis(by_row, 1, first_row(sharding.rows), own_rows(sharding.rows)), shape);
}

Value Rank::as_partial(const Value& own, const Sharding& sharding, const Shape& shape) const {
  const int64_t first = first_row(sharding.rows), count = own_rows(sharding.rows);
  const Value by_row =
      reshape(own, {own->size() / (count * sharding.stride), count, sharding.stride});
  return reshape(transforms::padded(by_row, 1, first, sharding.rows - first - count, -0.0), shape);
}

Value Rank::own_positions(const Value& indices, const AxisCut& cut, int64_t extent) const {
  const auto number = [&](int64_t value) {
    return broadcast(integer_constant(DType::Int64, value), indices->shape());
  };
  const auto is_within = [&](const Value& x, int64_t end) {
    return binary(Op::And, binary(Op::Less, number(-1), x), binary(Op::Less, x, number(end)));
  };
  const int64_t period = cut.rows * cut.inner, count = own_rows(cut.rows) * cut.inner;
  const Value phase = period == extent ? indices : binary(Op::Rem, indices, number(period));
  const Value offset = binary(Op::Sub, phase, number(first_row(cut.rows) * cut.inner));
  const Value lap = period == extent ? number(0) : binary(Op::Div, indices, number(period));
  return select(binary(Op::And, is_within(indices, extent), is_within(offset, count)),
                binary(Op::Add, binary(Op::Mul, lap, number(count)), offset), number(-1));
}

}  // namespace tindra::compiler
