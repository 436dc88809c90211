// The bijectors that rearrange events, or other bijectors.
#include <algorithm>

#include "core/format.h"
#include "prob/bijectors/parts.h"

namespace tindra::bijectors {
namespace {

// Applies `parts` in order, to events of `rank` axes.
Mapped in_turn(const std::vector<Bijector>& parts, const Array& x, std::size_t rank) {
  Mapped total{x, no_change(x)};
  const auto is_zero = [](const Array& term) { return ir::uniform_value(node_of(term)) == 0.0; };
  for (const Bijector& each : parts) {
    const Mapped next = map_events(each, total.value, rank);
    total.value = next.value;
    if (!is_zero(next.log_det))
      total.log_det = is_zero(total.log_det) ? next.log_det : total.log_det + next.log_det;
    rank = rank - each.input_rank() + each.output_rank();
  }
  return total;
}

std::function<Array(const Array&)> composed(const std::vector<Bijector>& parts) {
  return [=](Array x) {
    for (const Bijector& each : parts) x = each.definition().forward(x);
    return x;
  };
}

std::function<Shape(const Shape&)> composed_shapes(const std::vector<Bijector>& parts) {
  return [=](Shape shape) {
    for (const Bijector& each : parts) shape = each.forward_event_shape(shape);
    return shape;
  };
}

}  // namespace

Bijector reshape(const Shape& from, const Shape& to) {
  check_shape("Reshape", from);
  check_shape("Reshape", to);
  if (element_count(from) != element_count(to))
    fail("Reshape: received shapes ", from, " and ", to, ", expected as many elements in each");
  const auto of_shape = [](const Shape& before, const Shape& after) {
    return [=](const Shape& event) {
      if (event != before) fail("Reshape: received events of shape ", event, ", expected ", before);
      return after;
    };
  };
  const auto of_array = [](const Shape& before, const Shape& after) {
    return [=](const Array& x) {
      return tindra::reshape(x, joined(without_last(x.shape(), before.size()), after));
    };
  };
  return Bijector({.name = cat("Reshape(", from, ", ", to, ")"),
                   .forward = of_array(from, to),
                   .inverse = of_array(to, from),
                   .forward_log_det = no_change,
                   .inverse_log_det = no_change,
                   .input_rank = from.size(),
                   .output_rank = to.size(),
                   .forward_shape = of_shape(from, to),
                   .inverse_shape = of_shape(to, from),
                   .is_affine = true});
}

Bijector invert(const Bijector& bijector) {
  Bijector::Definition d = bijector.definition();
  d.name = cat("Invert(", d.name, ")");
  d.forward_with_log_det = {};
  std::swap(d.forward, d.inverse);
  std::swap(d.forward_log_det, d.inverse_log_det);
  std::swap(d.input_rank, d.output_rank);
  std::swap(d.forward_shape, d.inverse_shape);
  return Bijector(std::move(d));
}

Bijector chain(const std::vector<Bijector>& parts) {
  const std::vector<Bijector> forwards(parts.rbegin(), parts.rend());
  std::vector<Bijector> backwards(parts);
  for (Bijector& each : backwards) each = invert(each);
  const auto name_of = [](const Bijector& each) { return each.describe(); };
  Bijector::Definition d{.name = cat("Chain([", join(parts, ", ", name_of), "])"),
                         .forward = composed(forwards),
                         .inverse = composed(backwards),
                         .forward_shape = composed_shapes(forwards),
                         .inverse_shape = composed_shapes(backwards),
                         .is_affine = std::ranges::all_of(parts, [](const Bijector& each) {
                           return each.definition().is_affine;
                         })};
  // An event has as many axes as the most demanding part needs.
  for (const Bijector& each : forwards) {
    const std::size_t rank = std::max(d.output_rank, each.input_rank());
    d.input_rank += rank - d.output_rank;
    d.output_rank = rank - each.input_rank() + each.output_rank();
  }
  std::size_t rank = d.input_rank;
  for (const Bijector& each : forwards) {
    const std::size_t spare = rank - each.input_rank();
    d.batch_shape =
        broadcast_shapes("Chain", d.batch_shape, without_last(each.batch_shape(), spare));
    d.parameters = joined(d.parameters, each.definition().parameters);
    rank = spare + each.output_rank();
  }
  d.forward_with_log_det = [=, first = d.input_rank](const Array& x) {
    return in_turn(forwards, x, first);
  };
  d.inverse_log_det = [=](const Array& y) { return in_turn(backwards, y, rank).log_det; };
  d.increases = [=] {
    Array increases = everywhere();
    for (const Bijector& each : parts) increases = increases == each.increases();
    return increases;
  };
  return Bijector(std::move(d));
}

}  // namespace tindra::bijectors
