// The checks, the types and the shapes around a bijector's definition.
#include "prob/bijectors/parts.h"
#include "tindra/defaults.h"
#include "tindra/transforms.h"

namespace tindra::bijectors {
namespace {

using Definition = Bijector::Definition;
using ArrayMap = std::function<Array(const Array&)>;

ArrayMap differentiated_log_det(const ArrayMap& forward, const Shape& batch) {
  return [=](const Array& x) {
    const Array each = broadcast_to(x, broadcast_shapes("log_det_jacobian", x.shape(), batch));
    const auto total = [&](const Arrays& at) { return Arrays{sum(forward(at[0]))}; };
    return log(abs(value_and_grad(total, {each}).gradients[0]));
  };
}

// The log determinant of a map, from that of its inverse.
ArrayMap opposite(const ArrayMap& log_det, const ArrayMap& map) {
  return [=](const Array& x) { return -log_det(map(x)); };
}

Definition completed(Definition d) {
  if (const auto both = d.forward_with_log_det) {
    if (!d.forward) d.forward = [=](const Array& x) { return both(x).value; };
    if (!d.forward_log_det) d.forward_log_det = [=](const Array& x) { return both(x).log_det; };
  }
  if (!d.forward || !d.inverse)
    fail(d.name, ": received no ", d.forward ? "inverse" : "forward", " map, expected both");
  if (d.input_rank != d.output_rank && (!d.forward_shape || !d.inverse_shape))
    fail(d.name, ": its events change rank, so it needs both maps of their shapes");
  if (!d.forward_log_det && d.inverse_log_det) {
    d.forward_log_det = opposite(d.inverse_log_det, d.forward);
  } else if (!d.forward_log_det && d.input_rank + d.output_rank == 0) {
    d.forward_log_det = differentiated_log_det(d.forward, d.batch_shape);
  } else if (!d.forward_log_det) {
    d.forward_log_det = [name = d.name](const Array&) -> Array {
      fail<UnsupportedError>(name,
                             " has no log_det_jacobian. Only an element-wise map's is derived");
    };
  }
  if (!d.inverse_log_det) d.inverse_log_det = opposite(d.forward_log_det, d.inverse);
  if (!d.forward_with_log_det) {
    d.forward_with_log_det = [map = d.forward, log_det = d.forward_log_det](const Array& x) {
      return Mapped{map(x), log_det(x)};
    };
  }
  return d;
}

// One direction of a bijector.
struct Way {
  const Definition& d;
  bool is_forward;

  [[nodiscard]] std::size_t rank() const { return is_forward ? d.input_rank : d.output_rank; }

  [[nodiscard]] Shape map_shape(const Shape& shape) const {
    if (shape.size() < rank()) {
      fail(d.name, ": received shape ", shape, ", expected at least ", rank(),
           rank() == 1 ? " axis" : " axes");
    }
    const auto& map = is_forward ? d.forward_shape : d.inverse_shape;
    return map ? joined(without_last(shape, rank()), map(only_last(shape, rank()))) : shape;
  }

  // The shape of the events in `x`, once they are broadcast with the batch. It checks `x`.
  [[nodiscard]] Shape events(const Array& x) const {
    static_cast<void>(map_shape(x.shape()));
    return broadcast_shapes(d.name, without_last(x.shape(), rank()), d.batch_shape);
  }

  [[nodiscard]] Array argument(const Operand& given) const {
    std::vector<Operand> operands = d.parameters;
    operands.push_back(given);
    Array x = convert(d.name, given, common_float(operands));
    static_cast<void>(events(x));
    return x;
  }

  // `each`, which is for the least events, summed over larger ones.
  [[nodiscard]] Array total(const Array& each, const Array& x, std::size_t event_rank) const {
    const Shape shape = events(x);
    if (event_rank < rank() || event_rank > rank() + shape.size()) {
      fail(d.name, ": received an event rank of ", event_rank, ", expected from ", rank(), " to ",
           rank() + shape.size());
    }
    const Shape whole = broadcast_shapes(d.name, shape, each.shape());
    const std::size_t extra = event_rank - rank();
    if (ir::uniform_value(node_of(each)) == 0.0)
      return zeros(without_last(whole, extra), x.dtype());
    const Array spread = broadcast_to(astype(each, x.dtype()), whole);
    return extra == 0 ? spread : sum(spread, last_axes(extra));
  }

  [[nodiscard]] Array value(const Operand& given) const {
    const Array x = argument(given);
    const DefaultFloatScope scope(x.dtype());
    return (is_forward ? d.forward : d.inverse)(x);
  }

  [[nodiscard]] Array log_det(const Operand& given, std::optional<std::size_t> event_rank) const {
    const Array x = argument(given);
    const DefaultFloatScope scope(x.dtype());
    return total((is_forward ? d.forward_log_det : d.inverse_log_det)(x), x,
                 event_rank.value_or(rank()));
  }
};

}  // namespace

Bijector::Bijector(Definition definition)
    : definition_(std::make_shared<const Definition>(completed(std::move(definition)))) {}

Array Bijector::forward(const Operand& x) const { return Way{*definition_, true}.value(x); }
Array Bijector::inverse(const Operand& y) const { return Way{*definition_, false}.value(y); }

Array Bijector::forward_log_det_jacobian(const Operand& x,
                                         std::optional<std::size_t> event_rank) const {
  return Way{*definition_, true}.log_det(x, event_rank);
}
Array Bijector::inverse_log_det_jacobian(const Operand& y,
                                         std::optional<std::size_t> event_rank) const {
  return Way{*definition_, false}.log_det(y, event_rank);
}

Shape Bijector::forward_event_shape(const Shape& shape) const {
  return Way{*definition_, true}.map_shape(shape);
}
Shape Bijector::inverse_event_shape(const Shape& shape) const {
  return Way{*definition_, false}.map_shape(shape);
}

Array Bijector::increases() const {
  if (!definition_->increases)
    fail<UnsupportedError>(describe(), " does not say whether it increases");
  return definition_->increases();
}

Mapped map_events(const Bijector& bijector, const Array& x, std::size_t event_rank) {
  const DefaultFloatScope scope(x.dtype());
  const Mapped each = bijector.definition().forward_with_log_det(x);
  return {each.value, Way{bijector.definition(), true}.total(each.log_det, x, event_rank)};
}

}  // namespace tindra::bijectors
