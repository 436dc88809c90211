/// A traced function as a value, to read, to call or to export.
#pragma once

#include "tindra/json.h"
#include "tindra/transforms.h"

namespace tindra {

namespace detail {
struct TracedFunction;
}

/// A function's graph for one set of argument types. Softmax, normalisation, pooling, attention and
/// the recurrent layers are named operations in it, loops are as they were written, and arithmetic
/// on 16-bit floats has no casts around it.
class Traced {
 public:
  explicit Traced(detail::TracedFunction function);

  /// Does what the function does, for arguments of the traced types.
  Arrays operator()(const Arrays& arguments) const;

  /// The same function in the primitives that the compiler takes.
  [[nodiscard]] Traced legalise() const;

  /// A line for each operation.
  [[nodiscard]] std::string text() const;

  /// An object of `values`, each a `shape` and a `dtype`; `parameters` and `results`, which are
  /// positions in `values`; and `operations`. Each of those, in an order in which they can run, has
  /// a `name`, `inputs`, `outputs`, `attributes`, and a `body`, which is such an object or null.
  ///
  /// The parameters are the arguments, the `variables` and the `constants`. The results are the
  /// function's own, and then the new values of the variables that it `assigns`.
  [[nodiscard]] Json graph() const;

  [[nodiscard]] const Variables& variables() const;
  [[nodiscard]] Arrays constants() const;
  /// Positions in `variables`.
  [[nodiscard]] std::vector<std::int64_t> assigns() const;

 private:
  std::shared_ptr<const detail::TracedFunction> function_;
};

/// Traces `f` for the shapes and types of `arguments`. Nothing is computed or assigned.
Traced trace(const Function& f, const Arrays& arguments);

}  // namespace tindra
