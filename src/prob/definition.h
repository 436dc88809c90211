// What each family supplies. Distribution adds the checks, the types and the shapes.
#pragma once

#include <functional>
#include <string_view>

#include "prob/source.h"
#include "tindra/distributions.h"

namespace tindra::distributions {

inline constexpr double kLogPi = 1.1447298858494002;
inline constexpr double kLogRootTwoPi = 0.9189385332046727;

enum class Range : std::uint8_t {
  Real,
  // Positive, in a density that takes its logarithm and so needs no guard to give NaN.
  Scale,
  Positive,
  NonNegative,
  Probability,
  BelowOne,  // From 0, and short of 1.
  Count,
};

struct Parameter {
  std::string_view name;
  Operand value;
  Range range;
  std::size_t rank = 0;  // How many of its last axes are not the batch's.
};

using Terms = std::vector<Term>;

// Both functions get the parameters in order, and run with the result's type as the default float.
struct Distribution::Definition {
  std::string_view name;
  std::vector<Parameter> parameters;
  std::function<Term(const Term& x, const Terms& p)> log_prob;
  std::function<Term(Source& source, const Terms& p)> sample;
  Shape event_shape = {};
};

inline Distribution define(Distribution::Definition definition) {
  return Distribution(std::move(definition));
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
