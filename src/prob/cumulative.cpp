// A distribution's two tails, each from whichever the definition gives.
#include "prob/methods.h"
#include "tindra/defaults.h"

namespace tindra::distributions {
namespace {

enum class Side : std::uint8_t { Lower, Upper };
enum class Form : std::uint8_t { Plain, Log };

Array defined_tail(const Definition& d, Name method, Side side, Form form, const Array& x) {
  const bool upper = side == Side::Upper, in_logs = form == Form::Log;
  const auto &plain = upper ? d.survival : d.cdf, &logarithm = upper ? d.log_survival : d.log_cdf;
  const auto &other = upper ? d.cdf : d.survival, &other_log = upper ? d.log_cdf : d.log_survival;
  if (logarithm && (in_logs || !plain)) return in_logs ? logarithm(x) : exp(logarithm(x));
  if (plain) return in_logs ? log(plain(x)) : plain(x);
  if (other_log) return in_logs ? special::log1mexp(other_log(x)) : -expm1(other_log(x));
  if (other) return in_logs ? log1p(-other(x)) : 1 - other(x);
  lacks(d, method);
}

Array tail_at(const Distribution& distribution, Name method, Side side, Form form,
              const Operand& value) {
  const Definition& d = distribution.definition();
  const Shape shape = outcomes_shape(d, method, value.shape());
  const DType dtype = result_float(d, {value});
  const DefaultFloatScope scope(dtype);
  const Support support = distribution.support();
  const Array given = as_default_float(value);
  const Array x = support.kind == Kind::Integer ? floor(given) : given;
  Array tail = fitted(d, method, defined_tail(d, method, side, form, x), shape);
  if (d.event_shape.empty()) {
    const double none = form == Form::Log ? -kInfinity : 0, all = form == Form::Log ? 0 : 1;
    const Array low = as_default_float(support.low);
    const Array is_below =
        support.kind == Kind::Continuous ? x <= low : (x < low) | (x == -kInfinity);
    tail = where(is_below, side == Side::Lower ? none : all, where(isnan(x), kNaN, tail));
    tail = where(x >= as_default_float(support.high), side == Side::Lower ? all : none, tail);
  }
  return astype(fitted(d, method, tail, shape), dtype);
}

}  // namespace

Array Distribution::cdf(const Operand& value) const {
  return tail_at(*this, "cdf", Side::Lower, Form::Plain, value);
}
Array Distribution::log_cdf(const Operand& value) const {
  return tail_at(*this, "log_cdf", Side::Lower, Form::Log, value);
}
Array Distribution::survival(const Operand& value) const {
  return tail_at(*this, "survival", Side::Upper, Form::Plain, value);
}
Array Distribution::log_survival(const Operand& value) const {
  return tail_at(*this, "log_survival", Side::Upper, Form::Log, value);
}

}  // namespace tindra::distributions
