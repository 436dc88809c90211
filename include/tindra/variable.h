/// State that changes: weights, optimizer moments, metrics and seeds.
#pragma once

#include <memory>
#include <vector>

#include "tindra/array.h"

namespace tindra {

namespace detail {
struct VariableState;
}

/// A cell that holds an array of a fixed shape and type. Copies refer to the same cell.
///
/// `jit`, `scan` and `cond` follow the variables that a function reads and assigns. A compiled
/// function reads their current values at each call and updates them in place; an array that was
/// read from a variable earlier keeps its value.
class Variable {
 public:
  explicit Variable(const Array& initial);

  [[nodiscard]] Array value() const;
  /// Throws unless `value` has the variable's shape and type.
  void assign(const Array& value) const;

  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] DType dtype() const;

 private:
  friend struct detail::Access;
  std::shared_ptr<detail::VariableState> state_;
};

using Variables = std::vector<Variable>;

}  // namespace tindra
