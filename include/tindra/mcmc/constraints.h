/// The sets that parameters lie in, each with a smooth map onto it from a vector of free reals.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tindra/ops/arguments.h"

namespace tindra::bijectors {
class Bijector;
}
namespace tindra::distributions {
class Distribution;
}

namespace tindra::mcmc {

struct Constrained {
  Array value;
  /// A scalar: the log determinant of the map, which turns a density of the value into one of the
  /// free vector.
  Array log_jacobian;
};

/// A set of arrays of one shape. Copies share their contents.
class Constraint {
 public:
  struct Map;
  /// Use the functions below instead.
  explicit Constraint(std::shared_ptr<const Map> map) : map_(std::move(map)) {}

  /// The shape of the constrained value.
  [[nodiscard]] const Shape& shape() const;
  /// The set's dimension, which is less than the value's size for a simplex or a factor.
  [[nodiscard]] std::int64_t free_size() const;

  /// The member that `free`, a floating-point vector of free_size(), stands for, in its type.
  [[nodiscard]] Constrained constrain(const Array& free) const;
  /// The inverse. A value that is not strictly inside the set gives an element that is not finite.
  [[nodiscard]] Array unconstrain(const Array& value) const;

  /// As Python would make it, such as "interval(0, 1, 5)".
  [[nodiscard]] std::string describe() const;

 private:
  std::shared_ptr<const Map> map_;
};

Constraint real(const Shape& shape = {});
Constraint positive(const Shape& shape = {});
/// Between `low` and `high`, any element of which may be infinite. The value has the shape that the
/// bounds and `shape` broadcast to. Bounds that are not traced are read, and must be in order.
Constraint interval(const Operand& low, const Operand& high, const Shape& shape = {});

/// Positive, and summing to 1 along the last axis. Densities are of all elements but the last.
Constraint simplex(const Shape& shape);
/// Increasing along the last axis.
Constraint ordered(const Shape& shape);
/// Positive, and increasing along the last axis.
Constraint positive_ordered(const Shape& shape);

/// The lower Cholesky factors of (n, n) correlation matrices, behind the axes of `batch`. Densities
/// are of the elements below the diagonal.
Constraint corr_cholesky(std::int64_t n, const Shape& batch = {});

/// The image of `bijector`, which must be defined for all reals. `shape` is the constrained
/// value's, and broadcasts with the bijector's batch.
Constraint constraint(const bijectors::Bijector& bijector, const Shape& shape = {});
/// The support of `distribution`, for values of the shape of its `sample(key, shape)`.
Constraint constraint(const distributions::Distribution& distribution, const Shape& shape = {});

}  // namespace tindra::mcmc
