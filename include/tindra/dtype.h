/// Element types and shapes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tindra {

/// The type of an array's elements. A bool takes one byte, which is 0 or 1. New types are added
/// at the end.
enum class DType : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float32,
  Float64,
  /// The 16-bit floats only store numbers: each operation works in float32 and rounds its result.
  /// Read them through `astype`.
  Float16,
  BFloat16,
  /// A real part and then an imaginary one, of float32 or of float64.
  Complex64,
  Complex128,
};

/// The extent of each axis, outermost first. Arrays are row-major.
using Shape = std::vector<std::int64_t>;

/// NumPy's name for the type, such as "float32".
std::string_view dtype_name(DType dtype);
/// The type of that name. Throws TypeError if there is none.
DType parse_dtype(std::string_view name);
/// Bytes per element.
std::size_t itemsize(DType dtype);

/// True for real and complex floating-point types.
bool is_floating(DType dtype);
bool is_complex(DType dtype);
/// True for signed and unsigned integers, false for bool.
bool is_integer(DType dtype);
bool is_unsigned(DType dtype);

/// The type of a result that mixes `a` and `b`. As in JAX, an integer never widens a float,
/// and the two 16-bit floats give float32.
DType promote_types(DType a, DType b);

/// std::complex of float or double. Its header is slow to compile, so it is not named.
template <class T>
concept ComplexElement = requires(T z) {
  z.imag();
  requires std::is_floating_point_v<typename T::value_type> && sizeof(T) <= 16;
};

/// A C++ type that has a DType.
template <class T>
concept Element = (std::is_arithmetic_v<T> && sizeof(T) <= 8) || ComplexElement<T>;

template <Element T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (ComplexElement<T>) {
    return sizeof(T) == 8 ? DType::Complex64 : DType::Complex128;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::Float32 : DType::Float64;
  } else {
    constexpr int narrowest = static_cast<int>(std::is_signed_v<T> ? DType::Int8 : DType::UInt8);
    return static_cast<DType>(narrowest + (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4));
  }
}

}  // namespace tindra
