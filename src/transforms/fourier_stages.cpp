#include "transforms/fourier_stages.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "ir/fourier.h"
#include "transforms/linalg/formula.h"

namespace tindra::transforms {
namespace fourier_stages {
namespace {

using namespace ir;
using formula::combine;
using formula::Expr;

// The longest transform that a stage does.
constexpr int64_t kLargestRadix = 64;
// Up to here one product beats a convolution, for a length that has no radix.
constexpr int64_t kLargestDirect = 256;

// Complex matrices, or stacks of them.
struct Parts {
  Expr real, imag;

  template <class F>
  [[nodiscard]] Parts each(const F& f) const {
    return {f(real.value), f(imag.value)};
  }
  [[nodiscard]] Parts as(const Shape& shape) const {
    return each([&](const Value& a) { return reshape(a, shape); });
  }
  [[nodiscard]] const Shape& shape() const { return real.value->shape(); }
  // Trading the parts before and after a transform reverses its direction.
  [[nodiscard]] Parts traded() const { return {imag, real}; }
};

Parts operator*(const Parts& a, const Parts& b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

// Rows, cut or padded with zeros to `n` elements.
Parts of_length(const Parts& x, int64_t n) {
  const int64_t rows = x.shape()[0], given = x.shape()[1];
  return x.each([&](const Value& a) {
    return given >= n ? slice_axis(a, 1, 0, n)
                      : concat({a, full({a->dtype(), {rows, n - given}}, 0)}, 1);
  });
}

Value interleaved(const Parts& x) {
  const Parts columns = x.as({x.shape()[0], x.shape()[1], 1});
  return concat({columns.real, columns.imag}, 2);
}

Parts apart(const Value& x) {
  const Value real = slice_axis(x, 2, 0, 1);
  return Parts{real, x->shape()[2] == 2 ? slice_axis(x, 2, 1, 1) : like(real, 0)}.as(
      {x->shape()[0], x->shape()[1]});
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

Expr counting(const Shape& shape) { return reshape(iota(element_count(shape)), shape); }

class Stages {
 public:
  Stages(DType dtype, DType precise) : dtype_(dtype), precise_(precise) {}

  // With `is_real`, `x.imag` is known to be zeros.
  [[nodiscard]] Parts transform(const Parts& x, bool is_real = false) const {
    const int64_t n = x.shape()[1];
    if (n <= kLargestRadix) return by_one_product(x, is_real);
    if (const int64_t radix = radix_of(n); radix > 1) return by_two_factors(x, radix, is_real);
    return n <= kLargestDirect ? by_one_product(x, is_real) : by_convolution(x);
  }

 private:
  // exp(-2 pi i powers / order). Whole quarter turns are taken out, so that they are exact.
  [[nodiscard]] Parts roots(const Expr& powers, int64_t order) const {
    const auto whole = static_cast<double>(order);
    const Expr quarters = 4 * combine(Op::Rem, powers, whole);
    const Expr turns = (quarters + std::floor(whole / 2)) / whole;
    const Expr angle =
        Expr(cast(quarters - turns * whole, precise_)) * (std::numbers::pi / 2 / whole);
    const Expr c = unary(Op::Cos, angle), s = unary(Op::Sin, angle);
    const auto cosine = [&](const Expr& turn) {
      const Expr size = where(equal(turn & 1, 0), c, -s);
      return where(equal(turn & 2, 0), size, -size);
    };
    return {cosine(turns), cosine(turns + 1)};
  }

  [[nodiscard]] Parts rounded(const Parts& x) const {
    return x.each([&](const Value& a) { return cast(a, dtype_); });
  }

  // exp(-2 pi i row column / order), as (1, rows, columns).
  [[nodiscard]] Parts twiddles(int64_t rows, int64_t columns, int64_t order) const {
    // Many are products of two small tables, where there are bits to spare.
    const int64_t run = columns > kLargestDirect && precise_ != dtype_ ? radix_of(columns) : 1;
    const Expr row = counting({rows, 1, 1});
    Parts all = roots(row * counting({1, columns / run, 1}) * static_cast<double>(run), order);
    if (run > 1) all = all * roots(row * counting({1, 1, run}), order);
    return rounded(all).as({1, rows, columns});
  }

  [[nodiscard]] Parts by_one_product(const Parts& x, bool is_real) const {
    const int64_t n = x.shape()[1];
    const Parts w = twiddles(n, n, n).as({n, n});
    Parts y = w.each([&](const Value& a) { return matmul(x.real, a); });
    if (is_real) return y;
    return {y.real - matmul(x.imag, w.imag), y.imag + matmul(x.imag, w.real)};
  }

  // Cooley and Tukey: a row is a (p, q) matrix, transformed down its columns, then along its rows.
  [[nodiscard]] Parts by_two_factors(const Parts& x, int64_t p, bool is_real) const {
    const int64_t rows = x.shape()[0], q = x.shape()[1] / p;
    const auto transposed = [&](const Parts& z, int64_t height, int64_t width) {
      return z.as({rows, height, width}).each(matrix_transpose);
    };
    const Parts columns = by_one_product(transposed(x, p, q).as({rows * q, p}), is_real);
    const Parts turned = transposed(columns, q, p) * twiddles(p, q, p * q);
    return transposed(transform(turned.as({rows * p, q})), p, q).as({rows, p * q});
  }

  // Bluestein: as 2 k t = k^2 + t^2 - (k - t)^2, a transform is a convolution with a chirp, which
  // transforms of any greater length can do. Those are left to the device.
  [[nodiscard]] Parts by_convolution(const Parts& x) const {
    const int64_t n = x.shape()[1];
    const auto m = static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * n - 1)));
    const auto longer = [&](const Parts& z, int64_t count, bool is_inverse, double scale) {
      return apart(fourier_transform(interleaved(z), {m, is_inverse, scale}, count, 2));
    };
    const Expr k = counting({1, n}), places = counting({1, m});
    const Parts chirp = rounded(roots(k * k, 2 * n));
    // Its conjugate, with the negative lags at the end. No lag of n or more reaches the result.
    const Expr lag = combine(Op::Min, places, static_cast<double>(m) - places);
    const Parts filter = rounded(roots(lag * lag, 2 * n));
    const Parts response =
        longer({filter.real, -filter.imag}, m, false, 1 / static_cast<double>(m));
    return longer(longer(x * chirp, m, false, 1) * response, n, true, 1) * chirp;
  }

  DType dtype_, precise_;
};

}  // namespace
}  // namespace fourier_stages

ir::Value decompose_fourier(const ir::Node& node, DType precise) {
  using namespace fourier_stages;
  const auto& [length, is_inverse, scale] = node.as<FourierForm>();
  const Stages stages(node.dtype(), precise);
  const Parts x = of_length(apart(node.inputs[0]), length);
  const Parts all = is_inverse ? stages.transform(x.traded()).traded()
                               : stages.transform(x, node.inputs[0]->shape()[2] == 1);
  const Parts y =
      of_length(all, node.shape()[1]).each([by = scale](const Expr& a) { return a * by; });
  return node.shape()[2] == 2 ? interleaved(y) : reshape(y.real, node.shape());
}

}  // namespace tindra::transforms
