// The complex types, and refusing them.
#pragma once

#include <string_view>

#include "tindra/dtype.h"
#include "tindra/error.h"

namespace tindra {

// The type of the parts of a complex type. Any other is its own.
constexpr DType part_type(DType dtype) {
  if (dtype == DType::Complex128) return DType::Float64;
  return dtype == DType::Complex64 ? DType::Float32 : dtype;
}

// The narrowest complex type that holds a floating-point one.
constexpr DType complex_type(DType dtype) {
  return part_type(dtype) == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

// Often thrown by one step of a composed operation, whose caller may then put the right name on it.
class ComplexRefused : public TypeError {
 public:
  ComplexRefused(std::string_view operation, DType dtype);
  [[nodiscard]] DType dtype() const { return dtype_; }

 private:
  DType dtype_;
};

// Returns `dtype`, or throws if it is complex. `operation` is empty if it is not known.
inline DType require_real(std::string_view operation, DType dtype) {
  if (is_complex(dtype)) throw ComplexRefused(operation, dtype);
  return dtype;
}

}  // namespace tindra
