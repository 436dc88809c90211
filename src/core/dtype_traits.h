// The element types, for code that goes through them all.
#pragma once

#include <array>

#include "tindra/dtype.h"

namespace tindra {

enum class DTypeKind : std::uint8_t { Bool, Signed, Unsigned, Float, Complex };

struct DTypeTraits {
  DType dtype;
  std::string_view name;
  DTypeKind kind;
  std::size_t bytes;
  // The type that its arithmetic is done in. One that is not its own only stores numbers.
  DType working = dtype;

  // Whether devices do its arithmetic.
  [[nodiscard]] constexpr bool is_native() const {
    return working == dtype && kind != DTypeKind::Complex;
  }
};

// Each is at the position of its DType.
inline constexpr std::array<DTypeTraits, 15> kDTypes{{
    {DType::Bool, "bool", DTypeKind::Bool, 1},
    {DType::Int8, "int8", DTypeKind::Signed, 1},
    {DType::Int16, "int16", DTypeKind::Signed, 2},
    {DType::Int32, "int32", DTypeKind::Signed, 4},
    {DType::Int64, "int64", DTypeKind::Signed, 8},
    {DType::UInt8, "uint8", DTypeKind::Unsigned, 1},
    {DType::UInt16, "uint16", DTypeKind::Unsigned, 2},
    {DType::UInt32, "uint32", DTypeKind::Unsigned, 4},
    {DType::UInt64, "uint64", DTypeKind::Unsigned, 8},
    {DType::Float32, "float32", DTypeKind::Float, 4},
    {DType::Float64, "float64", DTypeKind::Float, 8},
    {DType::Float16, "float16", DTypeKind::Float, 2, DType::Float32},
    {DType::BFloat16, "bfloat16", DTypeKind::Float, 2, DType::Float32},
    {DType::Complex64, "complex64", DTypeKind::Complex, 8},
    {DType::Complex128, "complex128", DTypeKind::Complex, 16},
}};

[[gnu::always_inline]] constexpr const DTypeTraits& traits_of(DType dtype) {
  return kDTypes[static_cast<std::size_t>(dtype)];
}

}  // namespace tindra
