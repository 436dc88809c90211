// The complex cases of the public operations, composed from the parts. Of two operands, one may be
// real.
#pragma once

#include "ops/support.h"

namespace tindra::complex_ops {

inline bool is_either_complex(const Operand& a, const Operand& b) {
  return is_complex(a.dtype()) || is_complex(b.dtype());
}

// `f` of each part.
template <class F>
Array by_parts(const Array& z, const F& f) {
  return make_complex(f(real(z)), f(imag(z)));
}

// In complex_arithmetic.cpp.
// The product of `a` and `b`, from one of real arrays that is linear in each.
Array bilinear(Name name, const Operand& a, const Operand& b,
               FunctionRef<Array(const Array&, const Array&)> product);
Array quotient(const Operand& a, const Operand& b);
Array power(const Operand& a, const Operand& b);
Array are_equal(Name name, const Operand& a, const Operand& b);
Array direction(const Array& z);
Array product_along(Name name, const Array& z, const Axes& axes, bool keepdims);
Array running_product(const Array& z, std::size_t axis);

// In complex_functions.cpp. The branch cuts are C's, and the sign of a zero picks their side.
Array complex_sqrt(const Array& z);
Array complex_exp(const Array& z);
Array complex_expm1(const Array& z);
Array complex_log(const Array& z);
Array complex_log1p(const Array& z);
Array complex_sinh(const Array& z);
Array complex_cosh(const Array& z);
Array complex_tanh(const Array& z);
Array complex_asin(const Array& z);
Array complex_acos(const Array& z);
Array complex_acosh(const Array& z);
// i times the conjugate. On both sides of an odd function, it turns a circular one into its
// hyperbolic counterpart, and back.
inline Array mirrored(const Array& z) { return make_complex(imag(z), real(z)); }

}  // namespace tindra::complex_ops
