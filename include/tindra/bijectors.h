/// Smooth one-to-one maps, with the log determinants of their Jacobians.
///
/// A bijector acts on the last axes of its argument, which are one event, and broadcasts over the
/// others. docs/reference/bijectors.md has the details.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tindra/ops/arguments.h"

namespace tindra::bijectors {

struct Mapped {
  Array value;
  Array log_det;  ///< The logarithm of the magnitude of the Jacobian's determinant.
};

/// Copies share their contents.
class Bijector {
 public:
  /// What makes a bijector. Each function gets floats, whose type is then the default float.
  struct Definition {
    std::string name;
    std::function<Array(const Array& x)> forward{};
    /// It should give NaN for what `forward` never gives.
    std::function<Array(const Array& y)> inverse{};
    /// These give a number for each event, or what broadcasts to that. One of the three is enough,
    /// and an element-wise map needs none, since its slope is found by differentiation.
    std::function<Array(const Array& x)> forward_log_det{};
    std::function<Array(const Array& y)> inverse_log_det{};
    /// In place of `forward` and `forward_log_det`, where the two share work.
    std::function<Mapped(const Array& x)> forward_with_log_det{};

    /// The number of axes of one event, before and after the map.
    std::size_t input_rank = 0;
    std::size_t output_rank = 0;
    /// From one event's shape to the other's. Without them, the shape stays as it is.
    std::function<Shape(const Shape&)> forward_shape{};
    std::function<Shape(const Shape&)> inverse_shape{};

    /// For an element-wise map, bools that say where it increases. Elsewhere it decreases.
    std::function<Array()> increases{};
    bool is_affine = false;
    /// An argument is promoted with these.
    std::vector<Operand> parameters{};
    /// The shape that the parameters broadcast to, without the axes of an event.
    Shape batch_shape{};
  };

  explicit Bijector(Definition definition);

  [[nodiscard]] Array forward(const Operand& x) const;
  [[nodiscard]] Array inverse(const Operand& y) const;

  /// The log determinant for each event of `event_rank` axes, which is by default the least that
  /// the map takes. Where the map adds elements that the others determine, as onto a simplex, the
  /// determinant leaves those out.
  [[nodiscard]] Array forward_log_det_jacobian(const Operand& x,
                                               std::optional<std::size_t> event_rank = {}) const;
  [[nodiscard]] Array inverse_log_det_jacobian(const Operand& y,
                                               std::optional<std::size_t> event_rank = {}) const;

  [[nodiscard]] std::size_t input_rank() const { return definition_->input_rank; }
  [[nodiscard]] std::size_t output_rank() const { return definition_->output_rank; }
  [[nodiscard]] const Shape& batch_shape() const { return definition_->batch_shape; }
  /// `shape`, with its last axes as the map or its inverse leaves them.
  [[nodiscard]] Shape forward_event_shape(const Shape& shape) const;
  [[nodiscard]] Shape inverse_event_shape(const Shape& shape) const;

  /// Bools that broadcast to the batch. Throws UnsupportedError if the definition does not say.
  [[nodiscard]] Array increases() const;

  [[nodiscard]] const std::string& describe() const { return definition_->name; }
  /// With the maps and log determinants that follow from the given ones filled in.
  [[nodiscard]] const Definition& definition() const { return *definition_; }

 private:
  std::shared_ptr<const Definition> definition_;
};

// On each element.

Bijector identity();
Bijector exp();
/// log(1 + exp(x)).
Bijector softplus();
/// The logistic function, stretched to lie between finite bounds.
Bijector sigmoid(const Operand& low = 0, const Operand& high = 1);
/// Onto the numbers between bounds, any element of which may be infinite. It is the sigmoid between
/// two finite bounds, and an exponential away from one. Bounds that are not traced are read.
Bijector interval(const Operand& low, const Operand& high);
Bijector tanh();
Bijector shift(const Operand& shift);
Bijector scale(const Operand& scale);
/// Of positive numbers.
Bijector power(const Operand& exponent);
Bijector square();
/// Of numbers of one sign.
Bijector reciprocal();
Bijector normal_cdf();

// On vectors.

/// shift + scale_tril x. Only the lower triangle of the matrix is read.
Bijector affine(const Operand& shift, const Operand& scale_tril);
Bijector cumulative_sum();
/// Keeps the first element, and takes the others for the logarithms of steps.
Bijector ordered();
/// From n - 1 elements onto the simplex of n, in a way that treats all n alike.
Bijector simplex();
/// The same by the softmax of the elements and a last logit of 0.
Bijector softmax_centered();
/// From n - 1 elements onto n that sum to 0. It preserves distances.
Bijector sum_to_zero();

// Onto matrices. A determinant is of the lower triangle.

/// From n (n + 1) / 2 elements to a lower triangular matrix, row by row.
Bijector fill_triangular();
/// The same with the exponentials of the diagonal, which gives the factor of a covariance.
Bijector cov_cholesky();
/// From n (n - 1) / 2 elements to the lower Cholesky factor of a correlation matrix. The
/// determinant leaves out the diagonal.
Bijector corr_cholesky();
/// From a lower Cholesky factor to the matrix that it is the factor of.
Bijector cholesky_outer_product();

// Others.

/// From events of the shape `from` to ones of the shape `to`.
Bijector reshape(const Shape& from, const Shape& to);
/// The composition, in which the last is applied first.
Bijector chain(const std::vector<Bijector>& parts);
Bijector invert(const Bijector& bijector);

}  // namespace tindra::bijectors
