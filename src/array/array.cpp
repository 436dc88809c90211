#include <cstring>

#include "array/access.h"
#include "array/contexts.h"
#include "array/evaluate.h"
#include "array/trace.h"
#include "array/watch.h"
#include "core/text.h"
#include "ir/builder.h"
#include "ir/weak.h"

namespace tindra {

ir::Values nodes_of(const Arrays& arrays) {
  ir::Values nodes;
  for (const Array& array : arrays) nodes.push_back(node_of(array));
  return nodes;
}

Arrays arrays_of(const ir::Values& nodes) {
  Arrays arrays;
  for (const ir::Value& node : nodes) arrays.push_back(array_of(node));
  return arrays;
}

Array placeholder(Shape shape, DType dtype) {
  return array_of(ir::parameter({dtype, std::move(shape)}));
}

Array::Array(const void* data, Shape shape, DType dtype) {
  check_shape("array", shape);
  ir::Type type{dtype, std::move(shape)};
  const auto lock = lock_engine();
  auto storage = std::make_shared<runtime::Storage>(host_context(), type.bytes());
  char* elements = storage->address().pointer();
  if (type.bytes() > 0) std::memcpy(elements, data, type.bytes());
  // Kernels rely on a bool being 0 or 1.
  for (int64_t i = 0, n = dtype == DType::Bool ? type.size() : 0; i < n; ++i)
    elements[i] = char(elements[i] != 0);
  node_ = data_node(std::move(type), std::move(storage), ir::current_placement());
}

Shape Array::checked(Shape shape, std::size_t count) {
  check_shape("array", shape);
  if (element_count(shape) != static_cast<int64_t>(count)) {
    fail("array: received ", count, " values, expected ", element_count(shape), " for shape ",
         shape);
  }
  return shape;
}

const Shape& Array::shape() const { return node_->shape(); }
DType Array::dtype() const { return node_->dtype(); }
int Array::ndim() const { return static_cast<int>(shape().size()); }
std::int64_t Array::size() const { return node_->size(); }
bool Array::is_traced() const { return node_->traced; }

Device Array::device() const { return detail::Access::device(resolve_placement(node_->placement)); }

Array Array::to(Device device) const {
  const int id = detail::Access::id(device);
  if (node_->placement == id) return *this;
  const DeviceScope scope(device);
  if (node_->op != ir::Op::Data || Watch::is_active()) return Array(ir::unary(ir::Op::Copy, node_));
  const auto lock = lock_engine();
  ir::Value moved = data_node(node_->type, storage_on(id, *node_), id);
  if (node_->weakness) ir::make_weak(*moved, ir::unary(ir::Op::Copy, ir::exact_value(node_)));
  return Array(std::move(moved));
}

void Array::copy_to(void* destination) const {
  if (node_->op == ir::Op::Constant) {
    std::memcpy(destination, &node_->as<ir::ConstantBits>().bits, itemsize(dtype()));
    return;
  }
  const auto lock = lock_engine();
  if (!node_->data) evaluate_with_variables({node_});
  node_->data->read(destination);
}

void Array::read(void* destination, DType dtype, std::int64_t count) const {
  if (dtype != this->dtype())
    fail<TypeError>("cannot read an array of ", this->dtype(), " as ", dtype);
  if (count != size()) fail("item: received an array of shape ", shape(), ", expected one element");
  copy_to(destination);
}

void evaluate(const Arrays& arrays) {
  const auto lock = lock_engine();
  evaluate_with_variables(nodes_of(arrays));
}

}  // namespace tindra
