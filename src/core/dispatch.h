// From a DType to the C++ type of its elements.
#pragma once

#include <cstdint>

#include "tindra/dtype.h"

namespace tindra {

[[noreturn]] void refuse_type(DType dtype);
[[noreturn]] void refuse_size(std::size_t bytes);

// Calls `f` with a zero of the element type. Throws TypeError for 16-bit floats and complex
// numbers, which no kernel computes with.
template <class F>
auto dispatch(DType dtype, F&& f) {
  switch (dtype) {
    case DType::Bool: return f(bool{});
    case DType::Int8: return f(std::int8_t{});
    case DType::Int16: return f(std::int16_t{});
    case DType::Int32: return f(std::int32_t{});
    case DType::Int64: return f(std::int64_t{});
    case DType::UInt8: return f(std::uint8_t{});
    case DType::UInt16: return f(std::uint16_t{});
    case DType::UInt32: return f(std::uint32_t{});
    case DType::UInt64: return f(std::uint64_t{});
    case DType::Float32: return f(float{});
    case DType::Float64: break;
    case DType::Float16:
    case DType::BFloat16:
    case DType::Complex64:
    case DType::Complex128: refuse_type(dtype);
  }
  return f(double{});
}

// Calls `f` with the size of an element as a constant, for code that only moves elements.
template <class F>
auto dispatch_size(std::size_t bytes, F&& f) {
  switch (bytes) {
    case 1: return f(std::integral_constant<int, 1>{});
    case 2: return f(std::integral_constant<int, 2>{});
    case 4: return f(std::integral_constant<int, 4>{});
    case 8: return f(std::integral_constant<int, 8>{});
    default: refuse_size(bytes);
  }
}

}  // namespace tindra
