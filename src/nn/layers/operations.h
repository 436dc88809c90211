// Functions of keras.ops in a saved graph.
#pragma once

#include <functional>

#include "nn/settings.h"
#include "tindra/ops.h"

namespace tindra::nn {

// One call of such a function. Its settings include its keyword arguments.
class OperationCall : public Settings {
 public:
  // `arguments` is a nest whose slots stand for `tensors`.
  OperationCall(const Settings& settings, const Json& arguments, const Arrays& tensors);

  // The next positional argument.
  Operand operand();
  Array array() { return asarray(operand()); }
  // The same, if it is a list of arrays.
  Arrays list();
  // The same, if it is what stands between the brackets of `x[...]`.
  std::vector<Index> indices();
  [[nodiscard]] bool has_more() const { return next_argument_ < arguments_.size(); }

  // The setting "axis", as all axes or as none if it is null.
  Axes axes();
  std::optional<int64_t> optional_axis() { return optional_integer("axis"); }
  int64_t axis(int64_t fallback) { return optional_axis().value_or(fallback); }
  bool keepdims() { return flag("keepdims", false); }
  std::optional<DType> dtype();

 private:
  const Json& next();
  Operand operand_of(const Json& argument);

  Json::List arguments_;
  Arrays tensors_;
  std::size_t next_argument_ = 0, next_tensor_ = 0;
};

using Operation = std::function<Arrays(OperationCall&)>;
// By the name of Keras's class for it. Empty if Tindra has none.
Operation operation_named(const std::string& name);

}  // namespace tindra::nn
