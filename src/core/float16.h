// The 16-bit floats. They only store numbers: arithmetic widens them to float32, and rounds its
// result.
#pragma once

#include <cstdint>

#include "core/dtype_traits.h"

namespace tindra {

[[gnu::always_inline]] constexpr bool is_half(DType dtype) {
  return traits_of(dtype).working != dtype;
}
// The type that arithmetic on `dtype` is done in.
constexpr DType working_type(DType dtype) { return traits_of(dtype).working; }

// These have no branches, so that loops over them vectorise, and are never emitted, so that files
// built for other instruction sets share no code. Narrowing rounds to the nearest, ties to even.

[[gnu::always_inline]] inline float widen_bfloat16(std::uint16_t bits) {
  return __builtin_bit_cast(float, std::uint32_t{bits} << 16);
}

[[gnu::always_inline]] inline std::uint16_t narrow_bfloat16(float x) {
  const auto bits = __builtin_bit_cast(std::uint32_t, x);
  const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
  return (is_nan ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

[[gnu::always_inline]] inline float widen_float16(std::uint16_t bits) {
  const std::int32_t size = bits & 0x7FFF;
  const auto tiny = __builtin_bit_cast(std::int32_t, static_cast<float>(size) * 0x1p-24F);
  const std::int32_t normal = (size << 13) + (size < 0x7C00 ? 112 << 23 : 224 << 23);
  return __builtin_bit_cast(float, (size < 0x400 ? tiny : normal) | (bits & 0x8000U) << 16);
}

[[gnu::always_inline]] inline std::uint16_t narrow_float16(float x) {
  const auto bits = __builtin_bit_cast(std::uint32_t, x);
  const std::uint32_t size = bits & 0x7FFFFFFF;
  // The last place of a half is that of the subnormals, so this sum does their rounding.
  const std::uint32_t tiny =
      __builtin_bit_cast(std::uint32_t, __builtin_bit_cast(float, size) + 0.5F) - 0x3F000000;
  const std::uint32_t normal = (size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
  const std::uint32_t large = size > 0x7F800000 ? 0x7E00 : 0x7C00;
  return (size < 113 << 23 ? tiny : size < 143 << 23 ? normal : large) | (bits >> 16 & 0x8000);
}

inline float widen_half(DType dtype, std::uint16_t bits) {
  return dtype == DType::Float16 ? widen_float16(bits) : widen_bfloat16(bits);
}

inline std::uint16_t narrow_half(DType dtype, float x) {
  return dtype == DType::Float16 ? narrow_float16(x) : narrow_bfloat16(x);
}

}  // namespace tindra
