// Between the public handles and what they hold.
#pragma once

#include "ir/node.h"
#include "tindra/array.h"
#include "tindra/variable.h"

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

// How long a lazy graph may grow, by the graph's clock: 8,192 nodes, or 256 MiB of data.
constexpr int64_t kMostLazyAge = 8192;
// Evaluates `node` if it has that much behind it, so that a loop which never reads stays bounded.
void limit_history(const ir::Value& node);

inline Array array_of(ir::Value node) {
  if (!node->traced && node->born < ir::graph_clock() - kMostLazyAge) limit_history(node);
  return detail::Access::array(std::move(node));
}

ir::Values nodes_of(const Arrays& arrays);
Arrays arrays_of(const ir::Values& nodes);

// A traced array with no value, for working out shapes and types.
Array placeholder(Shape shape, DType dtype);

// Whether this thread is tracing a function for jit, scan or cond.
bool is_tracing();

}  // namespace tindra
