// A constraint is a bijector with a shape, whose free side is flattened.
#include "tindra/mcmc/constraints.h"

#include "prob/bijectors/parts.h"
#include "tindra/distributions.h"

namespace tindra::mcmc {

struct Constraint::Map {
  std::string description;
  bijectors::Bijector bijector;
  Shape shape;
  Shape free_shape;
};

namespace {

Constraint make(std::string description, const bijectors::Bijector& bijector, const Shape& given) {
  static_cast<void>(bijector.inverse_event_shape(given));
  const std::size_t rank = bijector.output_rank();
  const Shape shape =
      joined(broadcast_shapes(description, without_last(given, rank), bijector.batch_shape()),
             only_last(given, rank));
  return Constraint(std::make_shared<const Constraint::Map>(Constraint::Map{
      std::move(description), bijector, shape, bijector.inverse_event_shape(shape)}));
}

// A call of `name` with `leading` arguments and then the extents, which it checks.
std::string call(Name name, const Shape& shape, std::string leading = {}) {
  check_shape(name, shape);
  for (const int64_t extent : shape) leading += cat(leading.empty() ? "" : ", ", extent);
  return cat(name, "(", leading, ")");
}

std::string vector_call(Name name, const Shape& shape) {
  if (shape.empty() || shape.back() == 0) {
    fail(name, ": received shape ", shape, ", expected a last axis with at least one element");
  }
  return call(name, shape);
}

std::string bound_text(const Operand& bound) {
  if (!bound.array()) return brief(bound);
  if (bound.shape().empty() && !bound.array()->is_traced())
    return cat(astype(*bound.array(), DType::Float64).item<double>());
  return cat("<array of shape ", bound.shape(), ">");
}

}  // namespace

const Shape& Constraint::shape() const { return map_->shape; }
int64_t Constraint::free_size() const { return element_count(map_->free_shape); }
std::string Constraint::describe() const { return map_->description; }

Constrained Constraint::constrain(const Array& free) const {
  if (!is_floating(free.dtype())) {
    fail<TypeError>(describe(), ".constrain: received ", free.dtype(),
                    ", expected a floating-point type");
  }
  if (free.shape() != Shape{free_size()}) {
    fail(describe(), ".constrain: received shape ", free.shape(), ", expected ",
         Shape{free_size()});
  }
  const bijectors::Mapped made = bijectors::map_events(
      map_->bijector, reshape(wide_floats(free), map_->free_shape), map_->free_shape.size());
  if (made.value.shape() != shape()) {
    fail(describe(), ".constrain: the bijector gave shape ", made.value.shape(), ", expected ",
         shape());
  }
  return {astype(made.value, free.dtype()), astype(made.log_det, free.dtype())};
}

Array Constraint::unconstrain(const Array& value) const {
  if (value.shape() != shape()) {
    fail(describe(), ".unconstrain: received shape ", value.shape(), ", expected ", shape());
  }
  const Array member = wide_floats(value);
  const DefaultFloatScope scope(member.dtype());
  return reshape(astype(map_->bijector.definition().inverse(member), float_type(value.dtype())),
                 {free_size()});
}

Constraint real(const Shape& shape) {
  return make(call("real", shape), bijectors::identity(), shape);
}

Constraint positive(const Shape& shape) {
  return make(call("positive", shape), bijectors::exp(), shape);
}

Constraint interval(const Operand& low, const Operand& high, const Shape& shape) {
  constexpr Name kName = "interval";
  check_shape(kName, shape);
  const Shape all =
      broadcast_shapes(kName, broadcast_shapes(kName, low.shape(), high.shape()), shape);
  return make(call(kName, all, cat(bound_text(low), ", ", bound_text(high))),
              bijectors::interval(low, high), all);
}

Constraint simplex(const Shape& shape) {
  return make(vector_call("simplex", shape), bijectors::simplex(), shape);
}

Constraint ordered(const Shape& shape) {
  return make(vector_call("ordered", shape), bijectors::ordered(), shape);
}

Constraint positive_ordered(const Shape& shape) {
  return make(vector_call("positive_ordered", shape),
              bijectors::chain({bijectors::cumulative_sum(), bijectors::exp()}), shape);
}

Constraint corr_cholesky(int64_t n, const Shape& batch) {
  constexpr Name kName = "corr_cholesky";
  if (n < 1) fail(kName, ": received n = ", n, ", expected at least 1");
  const Shape shape = joined(batch, Shape{n, n});
  check_shape(kName, shape);
  return make(cat(kName, "(", n, batch.empty() ? "" : cat(", batch=", batch), ")"),
              bijectors::corr_cholesky(), shape);
}

Constraint constraint(const bijectors::Bijector& bijector, const Shape& shape) {
  return make(call("constraint", shape, bijector.describe()), bijector, shape);
}

Constraint constraint(const distributions::Distribution& distribution, const Shape& shape) {
  return make(call("constraint", shape, distribution.describe()), distribution.default_bijector(),
              joined(joined(shape, distribution.batch_shape()), distribution.event_shape()));
}

}  // namespace tindra::mcmc
