// A transform is a few stages of matrix products with short transforms, which every device does
// well, so its graph grows only with the logarithm of its length.
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "ops/support.h"
#include "tindra/fourier.h"
#include "tindra/linalg.h"

namespace tindra::fourier {
namespace {

// The longest transform that a stage does.
constexpr int64_t kLargestRadix = 64;
// Up to here one product beats a convolution, for a length that has no radix.
constexpr int64_t kLargestDirect = 256;

template <class F>
Complex both_parts(const Complex& x, const F& f) {
  return {f(x.real), f(x.imag)};
}

Complex times(const Complex& a, const Complex& b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

// Trading the parts before and after a transform reverses its direction.
Complex traded(const Complex& x) { return {x.imag, x.real}; }

// `x`, cut or padded with zeros to `n` elements.
Array of_length(const Array& x, int64_t n) {
  if (x.shape().back() >= n) return subscript(x, {Ellipsis{}, Slice{0, n}});
  PadWidths widths(x.shape().size());
  widths.back().second = n - x.shape().back();
  return pad(x, widths);
}

// exp(-2 pi i power(k) / order) for each flat position k. The host makes them, in float64.
template <class Power>
Complex roots_of_unity(const Shape& shape, int64_t order, DType dtype, const Power& power) {
  std::vector<double> cosines(element_count(shape)), sines(cosines.size());
  for (int64_t k = 0; k < std::ssize(cosines); ++k) {
    // Whole quarter turns are taken out, so that they are exact.
    const int64_t quarters = 4 * (power(k) % order), whole = quarters / order;
    const double angle =
        std::numbers::pi / 2 * static_cast<double>(quarters % order) / static_cast<double>(order);
    const double c = std::cos(angle), s = std::sin(angle);
    const std::array turned{c, -s, -c, s};
    cosines[k] = turned[whole];
    sines[k] = turned[(whole + 1) % 4];
  }
  const auto upload = [&](const std::vector<double>& values) {
    if (dtype == DType::Float64) return Array(values, shape);
    return Array(std::vector<float>(values.begin(), values.end()), shape);
  };
  return {upload(cosines), upload(sines)};
}

// exp(-2 pi i row column / order).
Complex twiddles(int64_t rows, int64_t columns, int64_t order, DType dtype) {
  return roots_of_unity({rows, columns}, order, dtype,
                        [&](int64_t k) { return (k / columns) * (k % columns); });
}

// The divisor of `n` that leaves the fewest stages, and those of about one size; else 1.
int64_t radix_of(int64_t n) {
  const auto length = static_cast<double>(n);
  const double stages = std::ceil(std::log2(length) / std::log2(kLargestRadix));
  const double even_share = std::pow(length, 1 / stages) - 1e-6;
  int64_t radix = 1;
  for (int64_t p = 2; p <= kLargestRadix && static_cast<double>(radix) < even_share; ++p) {
    if (n % p == 0) radix = p;
  }
  return radix;
}

// These transform the rows of matrices. With `is_real`, `x.imag` is known to be zeros.
Complex transform_rows(const Complex& x, bool is_real = false);

Complex by_one_product(const Complex& x, bool is_real) {
  const int64_t n = x.real.shape()[1];
  const Complex w = twiddles(n, n, n, x.real.dtype());
  Complex y{matmul(x.real, w.real), matmul(x.real, w.imag)};
  if (is_real) return y;
  return {y.real - matmul(x.imag, w.imag), y.imag + matmul(x.imag, w.real)};
}

// Cooley and Tukey: a row is a (p, q) matrix, transformed down its columns, then along its rows.
Complex by_two_factors(const Complex& x, int64_t p, bool is_real) {
  const int64_t rows = x.real.shape()[0], q = x.real.shape()[1] / p;
  const auto transposed = [&](const Complex& z, int64_t height, int64_t width, const Shape& to) {
    return both_parts(z, [&](const Array& a) {
      return reshape(matrix_transpose(reshape(a, {rows, height, width})), to);
    });
  };
  const Complex columns = by_one_product(transposed(x, p, q, {rows * q, p}), is_real);
  const Complex turned =
      times(transposed(columns, q, p, {rows, p, q}), twiddles(p, q, p * q, x.real.dtype()));
  const Complex y = both_parts(turned, [&](const Array& a) { return reshape(a, {rows * p, q}); });
  return transposed(transform_rows(y), p, q, {rows, p * q});
}

// Bluestein: as 2 k t = k^2 + t^2 - (k - t)^2, a transform is a convolution with a chirp, which
// transforms of any greater length can do.
Complex by_convolution(const Complex& x) {
  const int64_t n = x.real.shape()[1];
  const auto m = static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * n - 1)));
  const DType dtype = x.real.dtype();
  const auto fitted = [](const Complex& z, int64_t length) {
    return both_parts(z, [&](const Array& a) { return of_length(a, length); });
  };
  const Complex chirp = roots_of_unity({1, n}, 2 * n, dtype, [](int64_t k) { return k * k; });
  // Its conjugate, with the negative lags at the end. No lag of n or more reaches the result.
  const Complex filter = roots_of_unity({1, m}, 2 * n, dtype, [&](int64_t k) {
    const int64_t lag = std::min(k, m - k);
    return 2 * n - lag * lag % (2 * n);
  });
  const Complex response =
      both_parts(transform_rows(filter), [&](const Array& a) { return a / m; });
  const Complex spectrum = times(transform_rows(fitted(times(x, chirp), m)), response);
  return times(fitted(traded(transform_rows(traded(spectrum))), n), chirp);
}

Complex transform_rows(const Complex& x, bool is_real) {
  const int64_t n = x.real.shape()[1];
  if (n <= kLargestRadix) return by_one_product(x, is_real);
  if (const int64_t radix = radix_of(n); radix > 1) return by_two_factors(x, radix, is_real);
  return n <= kLargestDirect ? by_one_product(x, is_real) : by_convolution(x);
}

// The transform times `factor`, which is applied before 16 bits can overflow.
Complex scaled_transform(const Complex& x, double factor, bool is_real = false) {
  const InheritedDevice device(x.real);
  const DType dtype = float_type(common_type(x.real, x.imag));
  const Shape& shape = x.real.shape();
  const Shape rows{x.real.size() / shape.back(), shape.back()};
  const Complex y = transform_rows(
      both_parts(x, [&](const Array& a) { return reshape(wide_floats(astype(a, dtype)), rows); }),
      is_real);
  return both_parts(y, [&](const Array& a) { return reshape(astype(a * factor, dtype), shape); });
}

int64_t last_extent(Name name, const Array& x) {
  if (x.ndim() == 0) fail(name, ": received a scalar, expected an array with an axis");
  return x.shape().back();
}

int64_t last_extent(Name name, const Complex& x) {
  if (x.real.shape() != x.imag.shape()) {
    fail(name, ": received parts of shapes ", x.real.shape(), " and ", x.imag.shape(),
         ", expected one shape");
  }
  return last_extent(name, x.real);
}

int64_t at_least_one(Name name, Name what, int64_t count) {
  if (count < 1) fail(name, ": received a ", what, " of ", count, ", expected at least 1");
  check_shape(name, {count});
  return count;
}

// The position in the signal of each element of each frame.
Array frame_positions(int64_t count, int64_t length, int64_t stride) {
  const Shape shape{count, length};
  return positions(shape, 0) * stride + positions(shape, 1);
}

}  // namespace

Complex fft(const Complex& x) {
  at_least_one("fft", "length", last_extent("fft", x));
  return scaled_transform(x, 1);
}

Complex ifft(const Complex& x) {
  const int64_t n = at_least_one("ifft", "length", last_extent("ifft", x));
  return traded(scaled_transform(traded(x), 1 / static_cast<double>(n)));
}

Complex rfft(const Array& x, std::optional<int64_t> n) {
  const int64_t length = at_least_one("rfft", "length", n.value_or(last_extent("rfft", x)));
  const Array real = of_length(x, length);
  return both_parts(scaled_transform({real, zeros_like(real)}, 1, true),
                    [&](const Array& a) { return of_length(a, length / 2 + 1); });
}

Array irfft(const Complex& x, std::optional<int64_t> n) {
  const int64_t length =
      at_least_one("irfft", "length", n.value_or(2 * (last_extent("irfft", x) - 1)));
  // An element stands for its conjugate too, unless it is its own.
  const Array k = positions({length / 2 + 1}, 0);
  const Array is_single = (k == 0) | (2 * k == length);
  const Array real = to_float(of_length(x.real, k.size())), imag = of_length(x.imag, k.size());
  const Complex spectrum{of_length(where(is_single, real / 2, real), length),
                         of_length(where(is_single, zeros_like(imag), imag), length)};
  return scaled_transform(traded(spectrum), 2 / static_cast<double>(length)).imag;
}

Array frame(const Array& x, int64_t length, int64_t stride) {
  const int64_t spare = last_extent("frame", x) - at_least_one("frame", "length", length);
  at_least_one("frame", "stride", stride);
  const int64_t count = spare < 0 ? 0 : spare / stride + 1;
  const Shape shape = joined(part(x.shape(), 0, x.shape().size() - 1), Shape{count, length});
  check_shape("frame", shape);
  if (count == 0) return reshape(of_length(x, 0), shape);
  return gather_axis(x, frame_positions(count, length, stride), x.shape().size() - 1);
}

Array overlap_add(const Array& frames, int64_t stride) {
  constexpr Name kName = "overlap_add";
  if (frames.ndim() < 2) {
    fail(kName, ": received shape ", frames.shape(), ", expected at least two axes");
  }
  const int64_t count = frames.shape()[frames.ndim() - 2], length = frames.shape().back();
  check_shape(kName, {count, at_least_one(kName, "stride", stride)});
  const Array sums =
      segment_sum(moveaxis(frames, {-2, -1}, {0, 1}), frame_positions(count, length, stride),
                  count == 0 ? 0 : (count - 1) * stride + length, OutOfRange::Drop);
  return moveaxis(sums, 0, -1);
}

}  // namespace tindra::fourier
