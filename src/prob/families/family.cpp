// Makes a definition from a family's formulas, and guards them against parameters out of range.
#include "prob/families/family.h"

#include <algorithm>

#include "tindra/defaults.h"

namespace tindra::distributions {
namespace {

Name expected(Range range) {
  switch (range) {
    case Range::Real: return "a number";
    case Range::Scale:
    case Range::Positive: return "a finite number above 0";
    case Range::NonNegative: return "a finite number from 0";
    case Range::Probability: return "a number from 0 to 1";
    case Range::BelowOne: return "a number from 0 and below 1";
    case Range::AboveZero: return "a number above 0 and up to 1";
    case Range::Count: return "a whole number from 0";
  }
  return {};
}

// It may be false for NaN, which needs no help to reach a result.
Term is_beyond(Range range, const Term& x) {
  switch (range) {
    case Range::Real: return 0;
    case Range::Scale:
    case Range::Positive: return x <= 0;
    case Range::NonNegative: return x < 0;
    case Range::Probability: return (x < 0) | (x > 1);
    case Range::BelowOne: return (x < 0) | (x >= 1);
    case Range::AboveZero: return (x <= 0) | (x > 1);
    case Range::Count: return is_no_count(x);
  }
  return 0;
}

void check_values(Name family, const Parameter& parameter) {
  for (const double value : host_values(parameter.value).value_or(std::vector<double>())) {
    const bool bounded = value < kInfinity || (value > 0 && parameter.range == Range::Real);
    if (!bounded || is_beyond(parameter.range, value).is(1)) {
      fail(family, ": received ", parameter.name, " ", value, ", expected ",
           expected(parameter.range));
    }
  }
}

// `x` with the last axes of `event` in full.
Array spread(const Term& x, const Shape& event) {
  const Array array = x.array();
  return broadcast_to(array, joined(without_last(array.shape(), event.size()), event));
}

// Where a batch's parameter has an element that is out of range or NaN.
Term is_invalid(const Parameter& parameter, const Term& x) {
  if (x.is_number()) return 0;
  const Array bad = (is_beyond(parameter.range, x) | isnan(x.array())).array();
  return any(bad, last_axes(std::min(parameter.rank, bad.shape().size())));
}

struct Formulas {
  Family family;
  Methods methods;

  [[nodiscard]] Array log_prob(const Operand& value) const {
    Terms terms;
    for (const Parameter& parameter : family.parameters) {
      const Term term = Term::given(parameter.value);
      const bool guarded = parameter.range != Range::Scale;
      terms.push_back(guarded ? where(is_beyond(parameter.range, term), kNaN, term) : term);
    }
    return family.log_prob(Term::given(value), terms).array();
  }

  // `formula` of the parameters, whose result has `rank` axes beyond the batch's. It is NaN, or -1
  // for integers, where a parameter is out of range.
  [[nodiscard]] Array checked(std::size_t rank, FunctionRef<Term(const Terms&)> formula) const {
    Terms terms;
    Term invalid = 0;
    for (const Parameter& parameter : family.parameters) {
      terms.push_back(Term::given(parameter.value));
      invalid = invalid | is_invalid(parameter, terms.back());
    }
    Array result = formula(terms).array();
    if (invalid.is(0)) return result;
    return tindra::where(before_event(invalid.array(), rank),
                         is_floating(result.dtype()) ? Operand(kNaN) : Operand(-1), result);
  }
};

void add_tails(Definition& d, const std::shared_ptr<const Formulas>& f) {
  const auto tail = [&](Term Tails::*side) {
    return [=](const Array& x) {
      return f->checked(0, [&](const Terms& p) { return f->methods.tails(x, p).*side; });
    };
  };
  if (f->methods.tails) {
    d.log_cdf = tail(&Tails::lower);
    d.log_survival = tail(&Tails::upper);
  }
  if (f->methods.quantile) {
    d.quantile_of_logs = [=](const Array& lower, const Array& upper) {
      return f->checked(0, [&](const Terms& p) { return f->methods.quantile({lower, upper}, p); });
    };
  }
}

void add_statistics(Definition& d, const std::shared_ptr<const Formulas>& f) {
  const auto of = [&](Formula Methods::*formula, std::size_t rank) -> Definition::Statistic {
    if (!(f->methods.*formula)) return {};
    return [=] { return f->checked(rank, f->methods.*formula); };
  };
  const std::size_t rank = d.event_shape.size();
  d.mean = of(&Methods::mean, rank);
  d.variance = of(&Methods::variance, rank);
  d.stddev = of(&Methods::stddev, rank);
  d.mode = of(&Methods::mode, rank);
  d.covariance = of(&Methods::covariance, 2);
  d.entropy = of(&Methods::entropy, 0);
}

}  // namespace

Distribution define(Family family, Methods methods) {
  Definition d{.name = std::string(family.name), .event_shape = family.event_shape};
  for (const Parameter& parameter : family.parameters) {
    d.batch_shape = broadcast_shapes(family.name, d.batch_shape,
                                     without_last(parameter.value.shape(), parameter.rank));
    check_values(family.name, parameter);
    d.parameters.emplace_back(parameter.name, parameter.value);
  }
  const auto f = std::make_shared<const Formulas>(Formulas{std::move(family), std::move(methods)});
  d.support = [=] { return f->methods.support; };
  d.default_bijector = f->methods.default_bijector;
  d.log_prob_anywhere = [=](const Operand& value) { return f->log_prob(value); };
  if (f->family.sample) {
    d.sample = [=](const Array& key, const Shape& batch) {
      Source source("sample", key, batch);
      return f->checked(f->family.event_shape.size(),
                        [&](const Terms& p) { return f->family.sample(source, p); });
    };
  }
  add_tails(d, f);
  add_statistics(d, f);
  return Distribution(std::move(d));
}

int64_t vector_size(Name family, Name name, const Operand& value) {
  if (value.shape().empty() || value.shape().back() == 0) {
    fail(family, ": received ", name, " of shape ", value.shape(),
         ", expected a last axis with at least one element");
  }
  return value.shape().back();
}

Term event_sum(const Term& x, const Shape& event) {
  if (x.is_number()) return x * static_cast<double>(element_count(event));
  return sum(spread(x, event), last_axes(event.size()));
}

Term event_any(const Term& x, const Shape& event) {
  return x.is_number() ? x : any(spread(x, event), last_axes(event.size()));
}

Term per_event(const Term& x) { return x.is_number() ? x : expand_dims(x.array(), -1); }

}  // namespace tindra::distributions
