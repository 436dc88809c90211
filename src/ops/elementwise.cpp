// Arithmetic, comparisons, logic and choices. The elementary functions are in functions.cpp.
#include "ops/complex.h"
#include "ops/precision.h"

namespace tindra {

using namespace complex_ops;
using ir::Op;

namespace {

Array combine(Name name, Op op, const Operand& a, const Operand& b, DType dtype) {
  if (!has(op, ir::kTakesComplex)) require_real(name, dtype);
  const Shape shape = broadcast_shapes(name, a.shape(), b.shape());
  return array_of(ir::binary(op, node_of(stretch(name, a, dtype, shape)),
                             node_of(stretch(name, b, dtype, shape))));
}

DType numeric(Name name, DType dtype) {
  if (dtype == DType::Bool) fail<TypeError>(name, ": received bool, expected a numeric type");
  return dtype;
}

// The common type, where bools count as integers.
DType counting_type(const Operand& a, const Operand& b) {
  const DType dtype = common_type(a, b);
  return dtype == DType::Bool ? DType::Int32 : dtype;
}

DType bits_type(Name name, DType dtype) {
  if (is_floating(dtype)) {
    fail<TypeError>(name, ": received ", dtype, ", expected an integer type or bool");
  }
  return dtype;
}

Array bitwise(Name name, Op op, const Operand& a, const Operand& b) {
  return combine(name, op, a, b, bits_type(name, common_type(a, b)));
}

// An answer needs no room for the operands, so a number outside the array's type is no error.
Array compare(Name name, Op op, const Operand& a, const Operand& b, bool swap = false) {
  DType dtype = common_type(a, b);
  if (!fits(a, dtype) || !fits(b, dtype)) dtype = promote_types(a.dtype(), b.dtype());
  if (!swap) return combine(name, op, a, b, dtype);
  broadcast_shapes(name, a.shape(), b.shape());
  return combine(name, op, b, a, dtype);
}

// Whether C's remainder `rest` has the wrong sign for a division by `divisor` that rounds down.
Array rounded_up(const Array& rest, const Operand& divisor) {
  return (rest != 0) & ((rest < 0) != (divisor < 0));
}

}  // namespace

Array positive(const Array& x) { return x; }

Array negative(const Array& x) {
  numeric("negative", x.dtype());
  return primitive(Op::Neg, x);
}

Array abs(const Array& x) {
  if (is_complex(x.dtype())) return hypot(real(x), imag(x));
  return x.dtype() == DType::Bool ? x : primitive(Op::Abs, x);
}

Array sign(const Array& x) {
  if (is_complex(x.dtype())) return direction(x);
  if (is_unsigned(numeric("sign", x.dtype()))) return minimum(x, 1);
  return where(x > 0, 1, where(x < 0, -1, primitive(Op::StopGradient, x)));
}

Array square(const Array& x) { return x * x; }

Array add(const Operand& a, const Operand& b) {
  const DType dtype = common_type(a, b);
  return combine("add", dtype == DType::Bool ? Op::Or : Op::Add, a, b, dtype);
}

Array subtract(const Operand& a, const Operand& b) {
  return combine("subtract", Op::Sub, a, b, numeric("subtract", common_type(a, b)));
}

Array multiply(const Operand& a, const Operand& b) {
  const DType dtype = common_type(a, b);
  if (is_complex(dtype))
    return bilinear("multiply", a, b, [](const Array& x, const Array& y) { return x * y; });
  return combine("multiply", dtype == DType::Bool ? Op::And : Op::Mul, a, b, dtype);
}

Array divide(const Operand& a, const Operand& b) {
  if (is_either_complex(a, b)) return quotient(a, b);
  return combine("divide", Op::Div, a, b, float_type(common_type(a, b)));
}

Array floor_divide(const Operand& a, const Operand& b) {
  const DType dtype = counting_type(a, b);
  if (is_half(dtype)) {
    const auto [x, y] = as_floats("floor_divide", a, b);
    return astype(floor_divide(wide_floats(x), wide_floats(y)), dtype);
  }
  Array quotient = combine("floor_divide", Op::Div, a, b, dtype);
  if (is_unsigned(dtype)) return quotient;
  const Array divisor = convert("floor_divide", b, dtype);
  const Array rest = combine("floor_divide", Op::Rem, a, divisor, dtype);
  const Array excess = astype(rounded_up(rest, divisor), dtype);
  if (is_integer(dtype)) return where(divisor == 0, 0, quotient - excess);
  // The rounded quotient can reach an integer that the true one falls short of, as in 1 // 0.1.
  const Array whole = copysign(round((a - rest) / divisor) - excess, quotient);
  const Array is_limit = isinf(quotient) | isinf(divisor);
  return primitive(Op::StopGradient, where(is_limit, quotient, whole));
}

Array remainder(const Operand& a, const Operand& b) {
  const DType dtype = counting_type(a, b);
  Array rest = combine("remainder", Op::Rem, a, b, dtype);
  if (is_unsigned(dtype)) return rest;
  const Array divisor = convert("remainder", b, dtype);
  Array result = where(rounded_up(rest, divisor), rest + divisor, rest);
  if (is_integer(dtype)) return result;
  // These change only the sign of a zero, and unlike copysign leave the gradient as it is.
  return where(divisor < 0, -(0 - result), result + 0);
}

Array pow(const Operand& a, const Operand& b) {
  if (is_either_complex(a, b)) return power(a, b);
  const DType dtype = counting_type(a, b);
  Array base = convert("pow", a, dtype);
  // The general power costs as much as 32 products.
  const std::optional<double> exponent = number_of(b);
  if (exponent == 1) return base;
  if (exponent == 2) return square(base);
  if (exponent == 3) return square(base) * base;
  if (exponent == 4) return square(square(base));
  return combine("pow", Op::Pow, base, b, dtype);
}

Array copysign(const Operand& a, const Operand& b) {
  const DType dtype = float_type(common_type(a, b));
  const Array x = stretch("copysign", a, dtype, broadcast_shapes("copysign", a.shape(), b.shape()));
  return where(signbit(x) != signbit(convert("copysign", b, dtype)), -x, x);
}

Array atan2(const Operand& a, const Operand& b) {
  return combine("atan2", Op::Atan2, a, b, float_type(common_type(a, b)));
}

Array floor(const Array& x) { return is_floating(x.dtype()) ? primitive(Op::Floor, x) : x; }
Array ceil(const Array& x) { return is_floating(x.dtype()) ? -floor(-x) : x; }
Array trunc(const Array& x) { return is_floating(x.dtype()) ? where(x < 0, ceil(x), floor(x)) : x; }
Array round(const Array& x) {
  if (is_complex(x.dtype())) return by_parts(x, [](const Array& each) { return round(each); });
  return is_floating(x.dtype()) ? primitive(Op::Round, x) : x;
}

Array isnan(const Array& x) { return not_equal(x, x); }
Array isinf(const Array& x) {
  return is_complex(x.dtype()) ? isinf(real(x)) | isinf(imag(x)) : abs(x) == kInfinite;
}
Array isfinite(const Array& x) {
  return is_complex(x.dtype()) ? isfinite(real(x)) & isfinite(imag(x)) : abs(x) < kInfinite;
}

Array signbit(const Array& x) {
  if (!is_floating(x.dtype())) return x < 0;
  return bits_of(x) < 0;
}

Array equal(const Operand& a, const Operand& b) {
  return is_either_complex(a, b) ? are_equal("equal", a, b) : compare("equal", Op::Equal, a, b);
}
Array not_equal(const Operand& a, const Operand& b) {
  if (is_either_complex(a, b)) return logical_not(are_equal("not_equal", a, b));
  return compare("not_equal", Op::NotEqual, a, b);
}
Array less(const Operand& a, const Operand& b) { return compare("less", Op::Less, a, b); }
Array less_equal(const Operand& a, const Operand& b) {
  return compare("less_equal", Op::LessEqual, a, b);
}
Array greater(const Operand& a, const Operand& b) {
  return compare("greater", Op::Less, a, b, true);
}
Array greater_equal(const Operand& a, const Operand& b) {
  return compare("greater_equal", Op::LessEqual, a, b, true);
}

Array logical_not(const Array& x) { return logical_xor(x, true); }
Array logical_and(const Operand& a, const Operand& b) {
  return combine("logical_and", Op::And, a, b, DType::Bool);
}
Array logical_or(const Operand& a, const Operand& b) {
  return combine("logical_or", Op::Or, a, b, DType::Bool);
}
Array logical_xor(const Operand& a, const Operand& b) {
  return combine("logical_xor", Op::Xor, a, b, DType::Bool);
}

Array bitwise_invert(const Array& x) {
  if (bits_type("bitwise_invert", x.dtype()) == DType::Bool) return logical_not(x);
  return x ^ array_of(ir::integer_constant(x.dtype(), -1));
}

Array bitwise_and(const Operand& a, const Operand& b) {
  return bitwise("bitwise_and", Op::And, a, b);
}
Array bitwise_or(const Operand& a, const Operand& b) { return bitwise("bitwise_or", Op::Or, a, b); }
Array bitwise_xor(const Operand& a, const Operand& b) {
  return bitwise("bitwise_xor", Op::Xor, a, b);
}

Array bitwise_left_shift(const Operand& a, const Operand& b) {
  constexpr Name kName = "bitwise_left_shift";
  return combine(kName, Op::ShiftLeft, a, b, bits_type(kName, counting_type(a, b)));
}

Array bitwise_right_shift(const Operand& a, const Operand& b) {
  constexpr Name kName = "bitwise_right_shift";
  return combine(kName, Op::ShiftRight, a, b, bits_type(kName, counting_type(a, b)));
}

Array maximum(const Operand& a, const Operand& b) {
  return combine("maximum", Op::Max, a, b, common_type(a, b));
}
Array minimum(const Operand& a, const Operand& b) {
  return combine("minimum", Op::Min, a, b, common_type(a, b));
}

Array clip(const Array& x, const std::optional<Operand>& low, const std::optional<Operand>& high) {
  const Array raised = low ? combine("clip", Op::Max, x, *low, common_type(x, *low)) : x;
  return high ? combine("clip", Op::Min, raised, *high, common_type(raised, *high)) : raised;
}

Array where(const Operand& condition, const Operand& a, const Operand& b) {
  const DType dtype = common_type(a, b);
  const Shape shape =
      broadcast_shapes("where", condition.shape(), broadcast_shapes("where", a.shape(), b.shape()));
  return array_of(ir::select(node_of(stretch("where", condition, DType::Bool, shape)),
                             node_of(stretch("where", a, dtype, shape)),
                             node_of(stretch("where", b, dtype, shape))));
}

}  // namespace tindra
