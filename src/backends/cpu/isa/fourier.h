// The Fourier transform of vector_kernels.h: Stockham's form, which needs no reordering, with a
// signal in each lane. See scalar_math.h for why it is local.
#pragma once

#include "backends/cpu/isa/gemm.h"

namespace tindra::cpu {
namespace {

// One complex number of each signal.
template <class T>
struct Points {
  typename Lanes<T>::Vector real, imag;

  Points operator+(const Points& other) const { return {real + other.real, imag + other.imag}; }
  Points operator-(const Points& other) const { return {real - other.real, imag - other.imag}; }
  Points operator*(T factor) const { return {real * factor, imag * factor}; }
  [[nodiscard]] Points times(const T* root) const {
    return {real * root[0] - imag * root[1], real * root[1] + imag * root[0]};
  }
  [[nodiscard]] Points times_i() const { return {-imag, real}; }
  [[nodiscard]] Points conjugate() const { return {real, -imag}; }
};

// Replaces `x` with its transform. The roots of unity of its order are `step` apart. A `Radix` of 0
// stands for any odd one.
template <class T, int Radix>
[[gnu::always_inline]] inline void butterfly(Points<T>* x, int radix, const T* roots,
                                             std::int64_t step) {
  if constexpr (Radix == 2) {
    const Points<T> sum = x[0] + x[1];
    x[1] = x[0] - x[1];
    x[0] = sum;
  } else if constexpr (Radix == 4) {
    const Points<T> a = x[0] + x[2], b = x[0] - x[2], c = x[1] + x[3], d = x[1] - x[3];
    const Points<T> turned = d.times_i() * roots[step + 1];
    x[0] = a + c, x[1] = b + turned, x[2] = a - c, x[3] = b - turned;
  } else {
    // Opposite elements meet conjugate roots, so their sum and difference need only real factors.
    constexpr int kPairs = (Radix == 0 ? Signals::kLargestRadix : Radix) / 2;
    Points<T> sums[kPairs], differences[kPairs];
    const Points<T> first = x[0];
    for (int j = 1; j <= radix / 2; ++j) {
      sums[j - 1] = x[j] + x[radix - j];
      differences[j - 1] = x[j] - x[radix - j];
      x[0] = x[0] + sums[j - 1];
    }
    for (int k = 1; k <= radix / 2; ++k) {
      Points<T> even = first, odd{};
      for (int j = 0, power = k; j < radix / 2; ++j, power += power + k < radix ? k : k - radix) {
        even = even + sums[j] * roots[power * step];
        odd = odd + differences[j] * roots[power * step + 1];
      }
      x[k] = even + odd.times_i();
      x[radix - k] = even - odd.times_i();
    }
  }
}

// `done` is the product of the radices of earlier passes.
template <class T, int Radix>
void fourier_pass(const Points<T>* __restrict from, Points<T>* __restrict to, std::int64_t length,
                  std::int64_t done, int any_radix, const T* __restrict roots, std::int64_t step) {
  const int radix = Radix == 0 ? any_radix : Radix;
  const std::int64_t apart = length / radix;
  for (std::int64_t start = 0; start < apart; start += done) {
    for (std::int64_t i = 0; i < done; ++i) {
      Points<T> x[Radix == 0 ? Signals::kLargestRadix : Radix];
#pragma GCC unroll 5
      for (int j = 0; j < radix; ++j) x[j] = from[start + i + j * apart];
      butterfly<T, Radix>(x, radix, roots, apart * step);
      to[start * radix + i] = x[0];
#pragma GCC unroll 4
      for (int j = 1; j < radix; ++j)
        to[start * radix + i + j * done] = x[j].times(roots + start * j * step);
    }
  }
}

// A real signal is transformed as a complex one of half its length. This is the step that mixes
// the spectra of its even and odd elements.
template <class T>
Points<T> mixed(const Points<T>& a, const Points<T>& b, const T* root, T sign, T scale) {
  return (a + b + (a - b).times(root).times_i() * sign) * (scale / 2);
}

template <class T>
void* transform_signals(const Signals& s) {
  auto *x = static_cast<Points<T>*>(s.data), *y = static_cast<Points<T>*>(s.spare);
  const auto trade = [&] {
    Points<T>* old = x;
    x = y;
    y = old;
  };
  const T* roots = static_cast<const T*>(s.roots);
  const auto scale = static_cast<T>(s.scale);
  const bool is_halved = s.from_real || s.to_real;
  const std::int64_t n = s.length, m = is_halved ? n / 2 : n, step = is_halved ? 4 : 2;
  if (s.to_real) {
    const auto at = [&](std::int64_t k) { return k < s.count ? x[k] : Points<T>{}; };
    for (std::int64_t k = 0; k < m; ++k) {
      y[k] = mixed<T>(at(k) + at(k == 0 ? 0 : n - k).conjugate(), at(k + m) + at(m - k).conjugate(),
                      roots + 2 * k, 1, scale);
    }
    trade();
  }
  for (std::int64_t done = 1; done < m; trade()) {
    const std::int64_t left = m / done;
    int radix = left % 4 == 0 ? 4 : 2;
    while (left % radix != 0) ++radix;
    const auto pass = radix == 4   ? fourier_pass<T, 4>
                      : radix == 2 ? fourier_pass<T, 2>
                      : radix == 3 ? fourier_pass<T, 3>
                      : radix == 5 ? fourier_pass<T, 5>
                                   : fourier_pass<T, 0>;
    pass(x, y, m, done, radix, roots, step);
    done *= radix;
  }
  if (s.from_real) {
    for (std::int64_t k = 0; k < s.count; ++k) {
      const std::int64_t own = k < m ? k : k - m;
      y[k] = mixed<T>(x[own], x[own == 0 ? 0 : m - own].conjugate(), roots + 2 * k, -1, scale);
    }
    return y;
  }
  for (std::int64_t k = 0; !is_halved && scale != 1 && k < m; ++k) x[k] = x[k] * scale;
  return x;
}

inline void* any_fourier(DType dtype, const Signals& signals) {
  return dtype == DType::Float32 ? transform_signals<float>(signals)
                                 : transform_signals<double>(signals);
}

}  // namespace
}  // namespace tindra::cpu
