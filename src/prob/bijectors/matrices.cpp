// The bijectors onto triangular and positive definite matrices.
#include <cmath>
#include <numbers>

#include "prob/bijectors/parts.h"
#include "tindra/linalg.h"

namespace tindra::bijectors {
namespace {

int64_t side_of(Name name, const Shape& event) {
  if (event[0] != event[1] || event[0] == 0)
    fail(name, ": received events of shape ", event, ", expected square matrices");
  return event[0];
}

// The elements of a lower triangle as a vector, row by row.
struct Triangle {
  Name name;
  int64_t gap;  // 1 if the diagonal is left out, else 0.

  [[nodiscard]] int64_t count(int64_t n) const { return (n - gap) * (n - gap + 1) / 2; }

  [[nodiscard]] int64_t side(int64_t size) const {
    const auto n = static_cast<int64_t>(std::sqrt(2 * static_cast<double>(size))) + gap;
    if (n == 0 || count(n) != size) {
      fail(name, ": received a last axis of ", size, ", expected n (n ", gap == 0 ? "+" : "-",
           " 1) / 2 elements for a matrix of n rows");
    }
    return n;
  }

  // Where each element of the vector lies in the matrix.
  [[nodiscard]] Integers places(int64_t n) const {
    Integers all;
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; j <= i - gap; ++j) all.push_back(i * n + j);
    }
    return all;
  }

  [[nodiscard]] Array fill(const Array& x) const {
    const int64_t size = x.shape().back(), n = side(size);
    const Shape batch = without_last(x.shape(), 1);
    Integers sources(n * n, size);  // The others read a zero after the vector.
    int64_t next = 0;
    for (const int64_t place : places(n)) sources[place] = next++;
    const Array padded = concat({x, zeros(joined(batch, Shape{1}), x.dtype())}, -1);
    return gather_axis(padded, Array(sources, {n, n}), batch.size());
  }

  // NaN for a matrix that has an element that is not `valid`.
  [[nodiscard]] Array read(const Array& y, const Array& valid) const {
    const int64_t n = y.shape().back();
    const Shape batch = without_last(y.shape(), 2);
    const Array checked = where(all(valid, {-2, -1}, true), y, kNaN);
    return gather_axis(reshape(checked, joined(batch, Shape{n * n})), Array(places(n), {count(n)}),
                       batch.size());
  }

  [[nodiscard]] Bijector define(Bijector::Definition d) const {
    d.name = cat(name, "()");
    d.input_rank = 1;
    d.output_rank = 2;
    d.forward_shape = [*this](const Shape& event) { return Shape(2, side(event[0])); };
    d.inverse_shape = [*this](const Shape& event) { return Shape{count(side_of(name, event))}; };
    return Bijector(std::move(d));
  }
};

// How far each element of a square matrix is below the diagonal.
Array depths(const Array& y) {
  const Shape shape = only_last(y.shape(), 2);
  return positions(shape, 0) - positions(shape, 1);
}

Array is_factor(const Array& y) {
  const Array depth = depths(y);
  return (depth > 0) | where(depth == 0, y > 0, y == 0);
}

}  // namespace

Bijector fill_triangular() {
  static constexpr Triangle kAll{"FillTriangular", 0};
  return kAll.define(
      {.name = {},
       .forward = [](const Array& x) { return kAll.fill(x); },
       .inverse = [](const Array& y) { return kAll.read(y, (depths(y) >= 0) | (y == 0)); },
       .forward_log_det = no_change,
       .inverse_log_det = no_change,
       .is_affine = true});
}

Bijector cov_cholesky() {
  static constexpr Triangle kAll{"CovCholesky", 0};
  const auto forward = [](const Array& free) {
    const Array x = kAll.fill(free);
    return Mapped{where(depths(x) == 0, exp(x), x), sum(linalg::diagonal(x), -1)};
  };
  const auto inverse = [](const Array& y) {
    return kAll.read(where(depths(y) == 0, log(y), y), is_factor(y));
  };
  return kAll.define({.name = {}, .inverse = inverse, .forward_with_log_det = forward});
}

// Each element takes the share tanh(x) of the length that its row has left, and leaves sech(x).
Bijector corr_cholesky() {
  static constexpr Triangle kBelow{"CorrCholesky", 1};
  const auto forward = [](const Array& free) {
    const Array x = kBelow.fill(free), small = minus_size(x), depth = depths(x);
    const int64_t n = x.shape().back();
    const Array log_sech = small + (std::numbers::ln2 - log1p(exp(2 * small)));
    const Array left = exp(cumulative_sum(log_sech, -1) - log_sech);
    // A sech enters the Jacobian twice as tanh's slope, and once for each later free element.
    const Array powers = astype(where(depth > 0, depth + 1, 0), x.dtype());
    return Mapped{(tanh(x) + eye(n, n, 0, x.dtype())) * left, sum(log_sech * powers, {-2, -1})};
  };
  const auto inverse = [](const Array& y) {
    const Array squares = square(y);
    const Array after = flip(columns(cumulative_sum(flip(squares, -1), -1, {}, true), {}, -1), -1);
    return kBelow.read(where(depths(y) > 0, asinh(y / sqrt(after)), 0),
                       is_factor(y) & (abs(sum(squares, -1, true) - 1) <= kSumTolerance));
  };
  return kBelow.define({.name = {}, .inverse = inverse, .forward_with_log_det = forward});
}

Bijector cholesky_outer_product() {
  const auto same = [](const Shape& event) {
    return Shape(2, side_of("CholeskyOuterProduct", event));
  };
  const auto log_det = [](const Array& x) {
    const int64_t n = x.shape().back();
    const Array powers = n - positions({n}, 0, x.dtype());
    return sum(powers * log(linalg::diagonal(x)), -1) + static_cast<double>(n) * std::numbers::ln2;
  };
  return Bijector(
      {.name = "CholeskyOuterProduct()",
       .forward = [](const Array& x) { return matmul(tril(x), matrix_transpose(tril(x))); },
       .inverse = [](const Array& y) { return linalg::cholesky(y); },
       .forward_log_det = log_det,
       .input_rank = 2,
       .output_rank = 2,
       .forward_shape = same,
       .inverse_shape = same});
}

}  // namespace tindra::bijectors
