#include "ir/argsort.h"

#include "ir/builder.h"

namespace tindra::ir {

Value argsort(const Value& x, std::size_t axis, std::optional<int64_t> count) {
  Shape shape = x->shape();
  Shape lines{element_count(shape, 0, axis), shape.at(axis), element_count(shape, axis + 1)};
  const Value keys = reshape(widened(x), lines);
  lines[1] = shape[axis] = count.value_or(shape[axis]);
  return reshape(make_node(Op::Argsort, {DType::Int64, lines}, {keys}), shape);
}

}  // namespace tindra::ir
