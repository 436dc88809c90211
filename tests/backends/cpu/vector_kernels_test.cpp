// Every instruction set that this processor has, against the C library and plain loops.
#include "backends/cpu/vector_kernels.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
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

// The value of a float16's bits, by IEEE 754's definition.
float value_of_half(unsigned bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31), fraction = static_cast<int>(bits & 1023);
  const float size = exponent == 31 ? (fraction == 0 ? INFINITY : NAN)
                     : exponent == 0
                         ? std::ldexp(static_cast<float>(fraction), -24)
                         : std::ldexp(static_cast<float>(1024 + fraction), exponent - 25);
  return bits >> 15 != 0 ? -size : size;
}

template <class To, class From>
std::vector<To> converted(TileFunction cast, const std::vector<From>& x) {
  std::vector<To> y(x.size());
  cast(std::ssize(x), y.data(), x.data(), nullptr, nullptr);
  return y;
}

TEST(VectorKernels, Float16WidensExactlyAndRoundsToEven) {
  std::vector<std::uint16_t> all(65535), rounded;
  std::iota(all.begin(), all.end(), 0);
  std::vector<float> between;
  for (std::uint16_t bits = 0; bits < 0x7C00; ++bits) {
    const float next = bits == 0x7BFF ? 65536 : value_of_half(bits + 1);
    const float middle = (value_of_half(bits) + next) / 2;
    between.insert(between.end(),
                   {std::nextafter(middle, 0.F), middle, -std::nextafter(middle, next)});
    for (const int expected : {+bits, bits + bits % 2, 0x8001 + bits}) rounded.push_back(expected);
  }
  for (const VectorKernels* kernels : runnable()) {
    const auto wide = converted<float>(kernels->cast(DType::Float16, DType::Float32), all);
    for (const std::uint16_t bits : all) {
      const float expected = value_of_half(bits);
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(wide[bits]) : wide[bits] == expected) << bits;
    }
    EXPECT_EQ(converted<std::uint16_t>(kernels->cast(DType::Float32, DType::Float16), between),
              rounded)
        << kernels->name;
  }
}

// x86 and Arm each give other results than these when left to themselves.
TEST(VectorKernels, FloatsSaturateAsIntegers) {
  const std::vector<float> x{NAN, INFINITY, -INFINITY, 3e9, -3e9, 300.5, -1.5, 0.5, -300};
  for (const VectorKernels* kernels : runnable()) {
    EXPECT_EQ(converted<std::int32_t>(kernels->cast(DType::Float32, DType::Int32), x),
              std::vector({0, INT32_MAX, INT32_MIN, INT32_MAX, INT32_MIN, 300, -1, 0, -300}));
    EXPECT_EQ(converted<std::int8_t>(kernels->cast(DType::Float32, DType::Int8), x),
              std::vector<std::int8_t>({0, 127, -128, 127, -128, 127, -1, 0, -128}));
  }
}

TEST(VectorKernels, StoredMatricesDecode) {
  using enum Codes::Kind;
  constexpr std::int64_t kCount = 67;
  std::vector<std::uint8_t> bytes(2 * kCount);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = i * 37 & (i % 2 == 0 ? 0xFF : 0xBF);
  const auto expected = [&](Codes::Kind kind, std::int64_t j) -> float {
    const unsigned pair = bytes[2 * j] | bytes[2 * j + 1] << 8;
    if (kind == Float16) return value_of_half(pair);
    if (kind == BFloat16) return std::bit_cast<float>(pair << 16);
    if (kind == Int8) return static_cast<std::int8_t>(bytes[j]);
    const int code = kind == Field ? bytes[j] >> 4 : bytes[j / 2] >> j % 2 * 4 & 15;
    return static_cast<float>(code < 8 ? code - 3 : code - 19) * 2;
  };
  const std::vector<float> scales(kCount, 2), zeros(kCount, 3);
  for (const VectorKernels* kernels : runnable()) {
    for (const Codes::Kind kind : {Float16, BFloat16, Int8, Field, Nibbles}) {
      std::vector<float> got(kCount);
      kernels->decode({.kind = kind,
                       .data = reinterpret_cast<const char*>(bytes.data()),
                       .lines = 1,
                       .last = kCount,
                       .bits = 4,
                       .shift = 4,
                       .scales = scales.data(),
                       .zeros = zeros.data()},
                      got.data(), kCount);
      for (std::int64_t j = 0; j < kCount; ++j)
        ASSERT_EQ(got[j], expected(kind, j)) << kernels->name << ' ' << int(kind) << ' ' << j;
    }
  }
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
