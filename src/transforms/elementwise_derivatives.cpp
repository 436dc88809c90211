// The derivative column of ir/elementwise.def, and the slopes that it names.
#include <cmath>

#include "ir/builder.h"
#include "transforms/derivatives.h"
#include "transforms/linalg/formula.h"

namespace tindra::transforms {
namespace {

using namespace ir;
using namespace formula;

Expr with_slope(const Expr& value, const Expr& x, const Expr& slope) {
  return make_node(Op::WithSlope, value.value->type, {value, x, slope});
}

// 2 a / (1 + a^2), without the square. That form has no derivative at 0.
Expr log1p_square_slope(const Expr& a) {
  const Expr slope = 2 / (a + 1 / a);
  return with_slope(slope, where(magnitude(a) < 1, 2 * a / (1 + a * a), slope), like(a, 1));
}

// b a^(b - 1). Where b is 0, a power of `a` that overflows must not meet that zero.
Expr slope_by_base(const Expr& a, const Expr& b) {
  if (const auto known = uniform_value(b)) {
    return *known == 0 ? Expr(like(a, 0)) : b * combine(Op::Pow, a, like(b, *known - 1));
  }
  const Expr is_flat = equal(b, 0);
  const Expr base = where(is_flat & equal(a * a * a * a, 0), unary(Op::StopGradient, a), a);
  const Expr power = combine(Op::Pow, base, b - 1);
  return b * where(is_flat & equal(magnitude(power) < HUGE_VAL, 0), 0, power);
}

// y log a, which tends to 0 with y. At a = 0 it starts with no slope only if b is above 1.
Expr slope_by_exponent(const Expr& a, const Expr& y) {
  const Expr b = y.value->inputs[1], zero = like(a, 0);
  const Expr is_limit = equal(y, 0) & combine(Op::Or, equal(a, 0), equal(a, HUGE_VAL));
  const Expr limit = with_slope(zero, a, where(equal(a, 0) & (b <= 1), -HUGE_VAL, zero));
  return where(is_limit, limit, y * unary(Op::Log, a));
}

// top / (a^2 + b^2), where `top` is one of them. The scale cancels, and keeps the squares in range.
Expr over_squares(const Expr& top, const Expr& a, const Expr& b) {
  const Expr scale = unary(Op::StopGradient, combine(Op::Max, magnitude(a), magnitude(b)));
  const Expr u = a / scale, v = b / scale;
  return where(equal(scale, HUGE_VAL), 0, top / scale / (u * u + v * v) / scale);
}

}  // namespace

Value elementwise_derivative(const Value& node, const Value& cotangent, std::size_t input,
                             Slopes slopes) {
  const Values& operands = node->inputs;
  const Expr g = cotangent, y = node, none = Value();
  const Expr a = operands[0], b = operands[operands.size() > 1 ? 1 : 0], c = operands.back();
  if (slopes == Slopes::FromResults && node->op == Op::Tanh) return g * (1 - y * y);
  if (slopes == Slopes::FromResults && node->op == Op::Sigmoid) return g * (y * (1 - y));
#define TINDRA_PICK(first, second, third, ...) \
  (input == 0 ? Expr(first) : input == 1 ? Expr(second) : Expr(third))
#define TINDRA_ELEMENTWISE(which, name, arity, domain, traits, cost, cpu, gpu, ...) \
  if (node->op == Op::which) return TINDRA_PICK(__VA_ARGS__, none, none, none);
#include "ir/elementwise.def"
#undef TINDRA_PICK
  // A complex cotangent is that of the real part, plus i times that of the imaginary one.
  if (node->op == Op::Complex) return input == 0 ? real_part(g) : imag_part(g);
  if (node->op == Op::Real) return complex(g, like(g, 0));
  if (node->op == Op::Imag) return complex(like(g, 0), g);
  return node->op == Op::Cast ? cast(g, operands[0]->dtype()) : nullptr;
}

}  // namespace tindra::transforms
