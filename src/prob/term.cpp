#include "prob/term.h"

#include <algorithm>
#include <cmath>

#include "array/contexts.h"
#include "ops/support.h"
#include "tindra/defaults.h"
#include "tindra/special.h"

namespace tindra::distributions {

using ir::Op;

namespace {

// The node that all of the elements of `x` are copies from.
ir::Value origin(const Array& x) {
  const auto lock = lock_engine();  // Evaluation on another thread may turn a node into a leaf.
  ir::Value node = node_of(x);
  while (ir::is_view(node->op) || node->op == Op::Gather) node = node->inputs[0];
  return node;
}

std::optional<Array> exponent_of(const Array& x) {
  const auto lock = lock_engine();
  if (node_of(x)->op != Op::Exp) return std::nullopt;
  return array_of(node_of(x)->inputs[0]);
}

}  // namespace

Term::Term(double number)
    : least_(number), greatest_(number), whole_(std::floor(number) == number) {}

Term::Term(Array array) : array_(std::move(array)) {}
Term::Term(const Term& other) = default;
Term& Term::operator=(const Term& other) = default;
Term::~Term() = default;

Term Term::given(const Operand& x) {
  if (const auto number = number_of(x)) return *number;
  const Array array = asarray(x);
  Term term = convert({}, array, default_float());
  term.whole_ = !is_floating(array.dtype());
  if (term.whole_) term.integers_.emplace(array);
  const ir::Value source = origin(array);
  if (source->op == Op::Exp) {
    // `log` sees past an underflow or an overflow.
    term.least_ = std::numeric_limits<double>::denorm_min();
    term.greatest_ = std::numeric_limits<double>::max();
  } else if (source->op == Op::Sigmoid || array.dtype() == DType::Bool) {
    term.least_ = 0;
    term.greatest_ = 1;
  } else if (const auto values = host_values(array_of(source))) {
    if (values->empty() || std::ranges::any_of(*values, [](double v) { return std::isnan(v); })) {
      return term;
    }
    term.least_ = std::ranges::min(*values);
    term.greatest_ = std::ranges::max(*values);
    term.whole_ = std::ranges::all_of(*values, [](double v) { return std::floor(v) == v; });
  }
  return term;
}

Operand Term::operand() const { return array_ ? Operand(*array_) : Operand(least_); }
Array Term::array() const { return asarray(operand()); }

Array Term::integers() const {
  if (integers_) return astype(*integers_, DType::Int64);
  return asarray(operand(), DType::Int64);
}

Term operator-(const Term& a) {
  return a.map([](double x) { return -x; }, negative);
}

Term operator+(const Term& a, const Term& b) {
  if (a.is_number() && b.is_number()) return a.least_ + b.least_;
  return a.is(0) ? b : b.is(0) ? a : add(a.operand(), b.operand());
}

Term operator-(const Term& a, const Term& b) {
  if (a.is_number() && b.is_number()) return a.least_ - b.least_;
  return b.is(0) ? a : a.is(0) ? -b : subtract(a.operand(), b.operand());
}

Term count_difference(const Term& a, const Term& b) {
  const auto is_integer = [](const Term& x) {
    return x.integers_ || (x.is_number() && x.whole_ && std::abs(x.least_) < 0x1p62);
  };
  if ((a.is_number() && b.is_number()) || !is_integer(a) || !is_integer(b)) return a - b;
  return astype(subtract(a.integers(), b.integers()), default_float());
}

Term operator*(const Term& a, const Term& b) {
  if (a.is(0) || b.is(0)) return 0;
  if (a.is_number() && b.is_number()) return a.least_ * b.least_;
  return a.is(1) ? b : b.is(1) ? a : multiply(a.operand(), b.operand());
}

Term operator/(const Term& a, const Term& b) {
  if (a.is_number() && b.is_number()) return a.least_ / b.least_;
  return b.is(1) ? a : divide(a.operand(), b.operand());
}

Term operator<(const Term& a, const Term& b) {
  if (a.greatest_ < b.least_) return 1;
  if (!(a.least_ < b.greatest_)) return 0;
  return less(a.operand(), b.operand());
}

Term operator<=(const Term& a, const Term& b) {
  if (a.greatest_ <= b.least_) return 1;
  if (!(a.least_ <= b.greatest_)) return 0;
  return less_equal(a.operand(), b.operand());
}

Term equals(const Term& a, const Term& b) {
  if (a.is_number() && b.is_number()) return a.least_ == b.least_ ? 1 : 0;
  if (a.greatest_ < b.least_ || b.greatest_ < a.least_) return 0;
  return equal(a.operand(), b.operand());
}

Term is_fractional(const Term& a) {
  if (a.whole_ || a.is_number()) return a.whole_ ? 0 : 1;
  return not_equal(floor(a).operand(), a.operand());
}

Term operator&(const Term& a, const Term& b) {
  if (a.is(0) || b.is(0)) return 0;
  return a.is_number() ? b : b.is_number() ? a : logical_and(a.operand(), b.operand());
}

Term operator|(const Term& a, const Term& b) {
  if (a.is(1) || b.is(1)) return 1;
  return a.is_number() ? b : b.is_number() ? a : logical_or(a.operand(), b.operand());
}

Term where(const Term& condition, const Term& a, const Term& b) {
  if (condition.is_number()) return condition.is(0) ? b : a;
  if (a.is_number() && b.is(a.least_)) return a;
  return tindra::where(condition.operand(), a.operand(), b.operand());
}

Term Term::map(double (*on_number)(double), Array (*on_array)(const Array&)) const {
  if (array_) return on_array(*array_);
  return on_number(least_);
}

Term abs(const Term& a) { return a.map(::fabs, tindra::abs); }
Term floor(const Term& a) { return a.map(::floor, tindra::floor); }
Term sqrt(const Term& a) { return a.map(::sqrt, tindra::sqrt); }
Term exp(const Term& a) { return a.map(::exp, tindra::exp); }
Term log(const Term& a) {
  if (const auto exponent = a.array_ ? exponent_of(*a.array_) : std::nullopt) return *exponent;
  return a.map(::log, tindra::log);
}
Term log1p(const Term& a) { return a.map(::log1p, tindra::log1p); }
Term expm1(const Term& a) { return a.map(::expm1, tindra::expm1); }
Term log1p_square(const Term& a) {
  return a.map(
      [](double x) { return std::abs(x) > 0x1p60 ? 2 * std::log(std::abs(x)) : std::log1p(x * x); },
      [](const Array& x) { return primitive(Op::Log1pSquare, x); });
}
Term lgamma(const Term& a) {
  static thread_local int sign = 0;  // std::lgamma would write it to a global.
  return a.map([](double x) { return lgamma_r(x, &sign); }, special::lgamma);
}
Term sigmoid(const Term& a) {
  return a.map([](double x) { return 1 / (1 + std::exp(-x)); }, special::expit);
}

}  // namespace tindra::distributions
