// How the built-in families are written: as formulas in Terms.
#pragma once

#include <functional>
#include <string_view>

#include "prob/methods.h"
#include "prob/source.h"

namespace tindra::distributions {

enum class Range : std::uint8_t {
  Real,
  // Positive, in a density that takes its logarithm and so needs no guard to give NaN.
  Scale,
  Positive,
  NonNegative,
  Probability,
  BelowOne,   // From 0, and short of 1.
  AboveZero,  // Above 0, and up to 1.
  Count,
};

struct Parameter {
  std::string_view name;
  Operand value;
  Range range;
  std::size_t rank = 0;  // How many of its last axes are not the batch's.
};

using Terms = std::vector<Term>;

// Each function gets the parameters in order, and runs with the result's type as the default float.
struct Family {
  std::string_view name;
  std::vector<Parameter> parameters;
  std::function<Term(const Term& x, const Terms& p)> log_prob;
  std::function<Term(Source& source, const Terms& p)> sample;
  Shape event_shape = {};
};

// The logarithms of the chances on the two sides of a point.
struct Tails {
  Tails(const Term& below, const Term& above) : lower(below), upper(above) {}
  Tails(const LogTails& both) : lower(both.lower), upper(both.upper) {}

  [[nodiscard]] Tails swapped() const { return {upper, lower}; }

  Term lower;
  Term upper;
};

using Formula = std::function<Term(const Terms& p)>;

// What else a family knows, as in Distribution::Definition.
struct Methods {
  Support support{};
  std::function<bijectors::Bijector()> default_bijector{};
  std::function<Tails(const Term& x, const Terms& p)> tails{};
  std::function<Term(const Tails& tails, const Terms& p)> quantile{};
  Formula mean{}, variance{}, stddev{}, mode{}, covariance{}, entropy{};
};

Distribution define(Family family, Methods methods);

inline Formula always(double value) {
  return [=](const Terms&) { return value; };
}

// -inf where `outside`, with no derivative.
inline Term unless(const Term& outside, const Term& log_prob) {
  return where(outside, -kInfinity, log_prob);
}
// The same where a formula gives -inf, which it can only `at_edge` of its arguments' ranges.
inline Term unless_impossible(const Term& at_edge, const Term& log_prob) {
  return at_edge.is(0) ? log_prob : unless(equals(log_prob, -kInfinity), log_prob);
}
// `x` with a `member` of the support for whatever is outside it.
inline Term kept_inside(const Term& outside, const Term& x, double member) {
  return where(outside, member, x);
}

// The extent of the last axis of a parameter that is one or more vectors.
std::int64_t vector_size(std::string_view family, std::string_view name, const Operand& value);

// The sum over the last axes, once they are broadcast to `event`, and whether any is true.
Term event_sum(const Term& x, const Shape& event);
Term event_any(const Term& x, const Shape& event);
// With a new last axis, to meet an event's.
Term per_event(const Term& x);

}  // namespace tindra::distributions
