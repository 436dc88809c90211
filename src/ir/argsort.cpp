#include "ir/argsort.h"

#include "ir/builder.h"

namespace tindra::ir {

Value argsort(const Value& x, std::size_t axis) {
  const Shape& shape = x->shape();
  const Shape lines{element_count(shape, 0, axis), shape.at(axis), element_count(shape, axis + 1)};
  return reshape(make_node(Op::Argsort, {DType::Int64, lines}, {reshape(widened(x), lines)}),
                 shape);
}

}  // namespace tindra::ir
