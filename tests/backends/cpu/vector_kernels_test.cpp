// Every instruction set that this processor has, against the C library and plain loops.
#include "backends/cpu/vector_kernels.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

namespace tindra::cpu {
namespace {

using ir::Op;

std::vector<const VectorKernels*> runnable() {
  std::vector<const VectorKernels*> all{&kBaselineKernels, &vector_kernels()};
#ifdef __x86_64__
  if (all.back() == &kAvx512Kernels) all.push_back(&kAvx2Kernels);
#endif
  return all;
}

template <class T>
void check_function(Op op, long double (*exact)(long double)) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> x{0,
                   -1,
                   1,
                   Limits::infinity(),
                   -Limits::infinity(),
                   Limits::quiet_NaN(),
                   Limits::max(),
                   Limits::denorm_min()};
  for (T value = Limits::min(); value<1e30; value *= value> 1e-3 && value < 1e3 ? 1.003 : 1.9)
    x.insert(x.end(), {value, -value});
  for (const VectorKernels* kernels : runnable()) {
    std::vector<T> y(x.size());
    kernels->elementwise(op, dtype_of<T>())(std::ssize(x), y.data(), x.data(), nullptr, nullptr);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const T expected = static_cast<T>(exact(x[i]));
      if (y[i] == expected || (std::isnan(y[i]) && std::isnan(expected))) continue;
      ASSERT_LE(std::abs(y[i] - expected),
                std::min(3 * Limits::epsilon() * std::abs(expected) + Limits::min(), Limits::max()))
          << kernels->name << " " << ir::op_name(op) << " of " << x[i];
    }
  }
}

TEST(VectorKernels, FunctionsAreRightToThreeEpsilonsEverywhere) {
  const auto check = [](Op op, long double (*exact)(long double)) {
    check_function<float>(op, exact);
    check_function<double>(op, exact);
  };
  check(Op::Exp, expl);
  check(Op::Expm1, expm1l);
  check(Op::Log, logl);
  check(Op::Log1p, log1pl);
  check(Op::Tanh, tanhl);
  check(Op::Sigmoid, [](long double x) { return 1 / (1 + expl(-x)); });
}

TEST(VectorKernels, GemmAtEverySizeOfEdgeTile) {
  constexpr std::int64_t kDepth = 230, kStride = 80, kRows = 14;
  std::vector<float> a(kRows * kDepth), b(kDepth * kStride);
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = static_cast<float>(i * 7 % 11) - 5;
  for (std::size_t i = 0; i < b.size(); ++i) b[i] = static_cast<float>(i * 5 % 13) - 6;
  std::vector<float> expected(kRows * kStride, 1);
  for (std::int64_t i = 0; i < kRows * kStride * kDepth; ++i) {
    const std::int64_t at = i / kDepth, p = i % kDepth;
    expected[at] += a[at / kStride * kDepth + p] * b[p * kStride + at % kStride];
  }
  for (const VectorKernels* kernels : runnable()) {
    for (std::int64_t m = 1; m <= kRows; ++m) {
      for (std::int64_t n = 1; n <= kStride; n += 13) {
        std::vector<float> c(kRows * kStride, 1);
        kernels->gemm(DType::Float32, {m, n, kDepth, a.data(), kDepth, 1, b.data(), kStride,
                                       c.data(), kStride, true});
        for (std::int64_t i = 0; i < std::ssize(c); ++i) {
          if (i % kStride < n) {
            ASSERT_EQ(c[i], i / kStride < m ? expected[i] : 1) << kernels->name;
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace tindra::cpu
