// The bijectors of vectors. An inverse checks that its argument is in the map's image.
#include <cmath>

#include "prob/bijectors/parts.h"
#include "tindra/linalg.h"
#include "tindra/nn/functions.h"

namespace tindra::bijectors {
namespace {

using Definition = Bijector::Definition;

// A map of vectors that makes them longer by `gain`.
Bijector on_last_axis(int64_t gain, Definition d) {
  d.input_rank = d.output_rank = 1;
  const auto longer = [name = d.name](int64_t change, int64_t least) {
    return [=](const Shape& event) {
      if (event[0] < least) fail(name, ": received an empty last axis, expected an element");
      return Shape{event[0] + change};
    };
  };
  d.forward_shape = longer(gain, 1 - gain);
  d.inverse_shape = longer(-gain, 1);
  return Bijector(std::move(d));
}

Array steps(const Array& y) { return columns(y, 1, {}) - columns(y, {}, -1); }

// The root of the length of a vector with `more` elements than `x`.
double root_length(const Array& x, int64_t more) {
  return std::sqrt(static_cast<double>(x.shape().back() + more));
}

// The logarithms of a simplex's elements over its last.
Array log_ratios(const Array& y) {
  return where(abs(sum(y, -1, true) - 1) <= kSumTolerance,
               log(columns(y, {}, -1)) - log(columns(y, -1, {})), kNaN);
}

Mapped softmax_with(const Array& x, const Array& last) {
  const Array logs = nn::log_softmax(concat({x, last}, -1));
  return {exp(logs), sum(logs, -1)};
}

}  // namespace

Bijector affine(const Operand& shift, const Operand& scale_tril) {
  const Shape& shape = scale_tril.shape();
  if (shape.size() < 2 || shape.back() != shape[shape.size() - 2] || shape.back() == 0)
    fail("Affine: received scale_tril of shape ", shape, ", expected square matrices");
  const Shape event{shape.back()};
  if (broadcast_shapes("Affine", only_last(shift.shape(), 1), event) != event)
    fail("Affine: received shift of shape ", shift.shape(), ", expected a last axis of ", event[0]);
  const auto same = [=](const Shape& given) {
    if (given != event) fail("Affine: received vectors of shape ", given, ", expected ", event);
    return given;
  };
  const auto factor = [=] { return as_default_float(scale_tril); };
  const auto solve = [](const Array& l, const Array& b) { return linalg::solve_triangular(l, b); };
  return Bijector(
      {.name = cat("Affine(", brief(shift), ", ", brief(scale_tril), ")"),
       .forward =
           [=](const Array& x) {
             return as_default_float(shift) + on_vectors(tril(factor()), x, matmul);
           },
       .inverse =
           [=](const Array& y) { return on_vectors(factor(), y - as_default_float(shift), solve); },
       .forward_log_det =
           [=](const Array&) { return sum(log(abs(linalg::diagonal(factor()))), -1); },
       .input_rank = 1,
       .output_rank = 1,
       .forward_shape = same,
       .inverse_shape = same,
       .is_affine = true,
       .parameters = {shift, scale_tril},
       .batch_shape =
           broadcast_shapes("Affine", without_last(shift.shape(), 1), without_last(shape, 2))});
}

Bijector cumulative_sum() {
  return on_last_axis(0, {.name = "CumulativeSum()",
                          .forward = [](const Array& x) { return tindra::cumulative_sum(x, -1); },
                          .inverse =
                              [](const Array& y) {
                                return concat({columns(y, {}, 1), steps(y)}, -1);
                              },
                          .forward_log_det = no_change,
                          .inverse_log_det = no_change,
                          .is_affine = true});
}

Bijector ordered() {
  const auto forward = [](const Array& x) {
    const Array rest = columns(x, 1, {});
    return Mapped{cumulative_sum(concat({columns(x, {}, 1), exp(rest)}, -1), -1), sum(rest, -1)};
  };
  const auto inverse = [](const Array& y) {
    return concat({columns(y, {}, 1), log(steps(y))}, -1);
  };
  return on_last_axis(0,
                      {.name = "Ordered()", .inverse = inverse, .forward_with_log_det = forward});
}

// The softmax of the free vector and one more logit. With this one, the logits less their mean are
// a reflection of the free vector, so no element is special and the map adds no correlation.
Bijector simplex() {
  const auto forward = [](const Array& x) {
    const double root = root_length(x, 1);
    const Mapped made = softmax_with(x, sum(x, -1, true) * (-1 / (1 + root)));
    return Mapped{made.value, made.log_det + std::log(root)};
  };
  const auto inverse = [](const Array& y) {
    const double root = root_length(y, 0);
    const Array ratios = log_ratios(y);
    return ratios - sum(ratios, -1, true) * (1 / (1 + root) / root);
  };
  return on_last_axis(1,
                      {.name = "Simplex()", .inverse = inverse, .forward_with_log_det = forward});
}

Bijector softmax_centered() {
  const auto forward = [](const Array& x) {
    return softmax_with(x, zeros(joined(without_last(x.shape(), 1), Shape{1}), x.dtype()));
  };
  return on_last_axis(
      1, {.name = "SoftmaxCentered()", .inverse = log_ratios, .forward_with_log_det = forward});
}

// The reflection that takes the last axis of coordinates to the diagonal.
Bijector sum_to_zero() {
  const auto forward = [](const Array& x) {
    const double root = root_length(x, 1);
    const Array last = sum(x, -1, true) * (-1 / root);
    return concat({x + last * (1 / (1 + root)), last}, -1);
  };
  const auto inverse = [](const Array& y) {
    return where(abs(sum(y, -1, true)) <= kSumTolerance * sum(abs(y), -1, true),
                 columns(y, {}, -1) - columns(y, -1, {}) * (1 / (1 + root_length(y, 0))), kNaN);
  };
  const auto log_det = [](const Array& x) { return asarray(-std::log(root_length(x, 1))); };
  return on_last_axis(1, {.name = "SumToZero()",
                          .forward = forward,
                          .inverse = inverse,
                          .forward_log_det = log_det,
                          .is_affine = true});
}

}  // namespace tindra::bijectors
