#include <algorithm>

#include "core/format.h"
#include "ops/support.h"
#include "prob/definition.h"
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

Shape without_last(const Shape& shape, std::size_t count) {
  return part(shape, 0, shape.size() - std::min(count, shape.size()));
}

// `x` with the last axes of `event` in full.
Array spread(const Term& x, const Shape& event) {
  const Array array = x.array();
  return broadcast_to(array, joined(without_last(array.shape(), event.size()), event));
}

Integers last_axes(std::size_t count) {
  Integers axes = other_axes({}, count);
  for (int64_t& axis : axes) axis -= static_cast<int64_t>(count);
  return axes;
}

// Where a batch's parameter has an element that is out of range or NaN.
Term is_invalid(const Parameter& parameter, const Term& x) {
  if (x.is_number()) return 0;
  const Array bad = (is_beyond(parameter.range, x) | isnan(x.array())).array();
  return any(bad, last_axes(std::min(parameter.rank, bad.shape().size())));
}

}  // namespace

struct Distribution::State : Definition {
  Shape batch_shape;

  [[nodiscard]] DType dtype_with(std::vector<Operand> operands) const {
    for (const Parameter& parameter : parameters) operands.push_back(parameter.value);
    const auto has_own_float = [](const Operand& x) {
      return x.array() && is_floating(x.dtype()) && !node_of(*x.array())->weakness;
    };
    if (std::ranges::any_of(operands, &Operand::is_float64) &&
        std::ranges::none_of(operands, has_own_float))
      return DType::Float64;
    return float_type(result_type(operands));
  }
};

Distribution::Distribution(Definition definition) {
  Shape batch;
  for (const Parameter& parameter : definition.parameters) {
    batch = broadcast_shapes(definition.name, batch,
                             without_last(parameter.value.shape(), parameter.rank));
    check_values(definition.name, parameter);
  }
  state_ = std::make_shared<const State>(State{std::move(definition), std::move(batch)});
}

const Shape& Distribution::batch_shape() const { return state_->batch_shape; }
const Shape& Distribution::event_shape() const { return state_->event_shape; }

Array Distribution::log_prob(const Operand& value) const {
  const std::string name = cat(state_->name, ".log_prob");
  const Shape leading = without_last(value.shape(), event_shape().size());
  if (joined(leading, event_shape()) != value.shape()) {
    fail(name, ": received shape ", value.shape(), ", expected one that ends in ", event_shape());
  }
  const Shape shape = broadcast_shapes(name, leading, batch_shape());
  const DefaultFloatScope scope(state_->dtype_with({value}));
  Terms terms;
  for (const Parameter& parameter : state_->parameters) {
    const Term term = Term::given(parameter.value);
    const bool guarded = parameter.range != Range::Scale;
    terms.push_back(guarded ? where(is_beyond(parameter.range, term), kNaN, term) : term);
  }
  return broadcast_to(state_->log_prob(Term::given(value), terms).array(), shape);
}

Array Distribution::sample(const Operand& key, const Shape& shape) const {
  const std::string name = cat(state_->name, ".sample");
  check_shape(name, shape);
  const DefaultFloatScope scope(state_->dtype_with({}));
  Source source(name, key, joined(shape, batch_shape()));
  Terms terms;
  Term invalid = 0;
  for (const Parameter& parameter : state_->parameters) {
    terms.push_back(Term::given(parameter.value));
    invalid = invalid | is_invalid(parameter, terms.back());
  }
  Array draws =
      broadcast_to(state_->sample(source, terms).array(), joined(source.shape(), event_shape()));
  if (invalid.is(0)) return draws;
  return tindra::where(expand_dims(invalid.array(), last_axes(event_shape().size())),
                       is_floating(draws.dtype()) ? Operand(kNaN) : Operand(-1), draws);
}

std::string Distribution::describe() const {
  const auto argument = [](const Parameter& p) {
    const auto number = number_of(p.value);
    return cat(p.name, "=", number ? cat(*number) : cat(p.value.dtype(), p.value.shape()));
  };
  return cat(state_->name, "(", join(state_->parameters, ", ", argument), ")");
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
