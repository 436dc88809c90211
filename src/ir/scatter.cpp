#include "ir/scatter.h"

#include "ir/argsort.h"
#include "ir/builder.h"

namespace tindra::ir {
namespace {

Value integers_like(const Value& x, int64_t value) {
  return broadcast(integer_constant(DType::Int64, value), x->shape());
}

Value spread_along(const Value& vector, const Shape& shape, std::size_t axis) {
  Shape column(shape.size(), 1);
  column[axis] = shape[axis];
  return broadcast(reshape(vector, column), shape);
}

Value last_by_pairs(const Value& indices) {
  const Shape pairs{indices->size(), indices->size()};
  const Value others = spread_along(iota(indices->size()), pairs, 1);
  const Value same =
      binary(Op::Equal, spread_along(indices, pairs, 0), spread_along(indices, pairs, 1));
  return reduce(Op::Max, select(same, others, like(others, -1)), {1});
}

// The sort is stable, so backwards each run of equal indices starts with the last.
Value last_by_sorting(const Value& indices) {
  const int64_t count = indices->size();
  const Value backwards = slice_axis(argsort(indices, 0), 0, count - 1, count, -1);
  const Value places = iota(count), sorted = gather(indices, backwards);
  const Value before = gather(sorted, binary(Op::Sub, places, like(places, 1)));
  const Value run_start =
      cumulative(Op::Max, select(binary(Op::Equal, sorted, before), like(places, 0), places), 0);
  return scatter_blocks(like(indices, 0), reshape(gather(backwards, run_start), {count, 1}),
                        backwards);
}

}  // namespace

Value scatter_blocks(const Value& x, const Value& blocks, const Value& offsets) {
  return blocks->size() == 0 ? x : make_node(Op::Scatter, x->type, {x, blocks, offsets});
}

Value gather_blocks(const Value& x, const Shape& shape, const Value& offsets) {
  // The trailing axes that a block covers whole are gathered as one row.
  std::size_t cut = x->shape().size();
  while (cut > 0 && shape[cut] == x->shape()[cut - 1]) --cut;
  const int64_t width = element_count(x->shape(), cut);
  const Shape leading(shape.begin(), shape.begin() + static_cast<std::ptrdiff_t>(cut) + 1);
  Value rows = spread_along(binary(Op::Div, offsets, integers_like(offsets, width)), leading, 0);
  for (std::size_t axis = 1; axis <= cut; ++axis) {
    const Value steps = iota(shape[axis]);
    const Value stride = integers_like(steps, element_count(x->shape(), axis, cut));
    rows = binary(Op::Add, rows, spread_along(binary(Op::Mul, steps, stride), leading, axis));
  }
  const Value blocks = reshape(gather(reshape(x, {x->size() / width, width}), rows), shape);
  const Value is_left_out = binary(Op::Less, offsets, like(offsets, 0));
  return select(spread_along(is_left_out, shape, 0), like(blocks, 0), blocks);
}

Value last_equal(const Value& indices, int64_t rows) {
  constexpr int64_t kMostPaired = 64, kMostRowsEach = 16;
  const int64_t count = indices->size();
  const Value last = count <= kMostPaired ? last_by_pairs(indices)
                     : rows <= kMostRowsEach * count
                         ? gather(segment(Op::Max, iota(count), indices, rows), indices)
                         : last_by_sorting(indices);
  return select(binary(Op::Equal, clamp_indices(indices, rows), indices), last, like(last, -1));
}

Value offsets_of_last(const Value& indices, const Value& last, int64_t stride) {
  return select(binary(Op::Equal, last, iota(last->size())),
                binary(Op::Mul, indices, integers_like(indices, stride)), like(indices, -1));
}

}  // namespace tindra::ir
