#include "tindra/dtype.h"

#include "core/complex.h"
#include "core/dispatch.h"
#include "core/float16.h"
#include "core/format.h"

namespace tindra {
std::string_view dtype_name(DType dtype) { return traits_of(dtype).name; }
std::size_t itemsize(DType dtype) { return traits_of(dtype).bytes; }
bool is_complex(DType dtype) { return traits_of(dtype).kind == DTypeKind::Complex; }
bool is_floating(DType dtype) {
  return traits_of(dtype).kind == DTypeKind::Float || is_complex(dtype);
}
bool is_unsigned(DType dtype) { return traits_of(dtype).kind == DTypeKind::Unsigned; }
bool is_integer(DType dtype) {
  return traits_of(dtype).kind == DTypeKind::Signed || is_unsigned(dtype);
}

DType parse_dtype(std::string_view name) {
  for (const DTypeTraits& type : kDTypes) {
    if (type.name == name) return type.dtype;
  }
  fail<TypeError>("Tindra has no dtype '", name, "'; expected one of ",
                  join(kDTypes, ", ", [](const DTypeTraits& type) { return type.name; }));
}

ComplexRefused::ComplexRefused(std::string_view operation, DType dtype)
    : TypeError(cat(operation, operation.empty() ? "" : ": ", "received ", dtype,
                    ", expected a real type; `real`, `imag` and `abs` give one")),
      dtype_(dtype) {}

void refuse_type(DType dtype) {
  require_real({}, dtype);
  fail<TypeError>("received ", dtype, ", expected a wider type; convert it with astype");
}

void refuse_size(std::size_t bytes) {
  fail<Error>("no kernel moves elements of ", bytes, " bytes");
}

DType promote_types(DType a, DType b) {
  if (is_complex(a) || is_complex(b))
    return complex_type(promote_types(part_type(a), part_type(b)));
  if (is_half(a) && is_half(b) && a != b) return DType::Float32;
  if (traits_of(a).kind == traits_of(b).kind) return itemsize(a) >= itemsize(b) ? a : b;
  if (traits_of(a).kind > traits_of(b).kind) std::swap(a, b);
  if (a == DType::Bool || is_floating(b)) return b;
  // A signed and an unsigned integer: the narrowest type that holds both.
  if (itemsize(a) > itemsize(b)) return a;
  switch (b) {
    case DType::UInt8: return DType::Int16;
    case DType::UInt16: return DType::Int32;
    case DType::UInt32: return DType::Int64;
    default: return DType::Float64;
  }
}

}  // namespace tindra
