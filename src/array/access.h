// Between the public handles and what they hold.
#pragma once

#include "array/history.h"
#include "tindra/array.h"
#include "tindra/variable.h"
#include "transforms/legalise.h"

namespace tindra {

struct detail::Access {
  static const ir::Value& node(const Array& array) { return array.node_; }
  static Array array(ir::Value node) { return Array(std::move(node)); }
  static const std::shared_ptr<VariableState>& state(const Variable& v) { return v.state_; }
  static int id(Device device) { return device.id_; }
  static Device device(int id) {
    Device device;
    device.id_ = id;
    return device;
  }
};

inline const ir::Value& node_of(const Array& array) { return detail::Access::node(array); }
// Only a traced array keeps what an exporter wants to see. Any other is legalised at once.
inline Array array_of(ir::Value node) {
  if (!node->traced && !node->is_legal) transforms::legalise({node});
  if (!node->traced && !node->inputs.empty()) note_lazy_array(node);
  return detail::Access::array(std::move(node));
}

ir::Values nodes_of(const Arrays& arrays);
Arrays arrays_of(const ir::Values& nodes);

// A traced array with no value, for working out shapes and types.
Array placeholder(Shape shape, DType dtype);

// Whether this thread is tracing a function for jit, scan or cond.
bool is_tracing();

}  // namespace tindra
