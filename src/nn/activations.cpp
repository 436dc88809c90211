// Kinks are written as choices, not with maximum or abs, to fix which side's derivative they take.
#include <numbers>

#include "ops/precision.h"
#include "tindra/nn/functions.h"

namespace tindra::nn {

namespace {

// The shift cancels in the result, so it needs no gradient.
Array below_maximum(Name name, const Array& x, const Axes& axes) {
  const Array real = wide_floats(x);
  return real - reduce(name, ir::Op::Max, primitive(ir::Op::StopGradient, real), axes, true);
}

// x gate(x), for a gate that rises from 0 to 1. Far out neither sees an argument that could meet
// its zero, or that of its slope, with an infinity.
template <class Gate>
Array gated(const Array& x, Gate gate) {
  constexpr double kFar = 1e4;
  return rounded_once(x, [&](const Array& real) {
    const Array raised = where(real < -kFar, -kFar, real);
    return raised * gate(where(real > kFar, kFar, raised));
  });
}

Array normalized(const Array& x, const Moments& moments, double epsilon,
                 const std::optional<Array>& scale, const std::optional<Array>& offset) {
  Array gain = rsqrt(wide_floats(moments.variance) + epsilon);
  if (scale &&
      element_count(broadcast_shapes("normalize", gain.shape(), scale->shape())) >= x.size()) {
    const Array y = (wide_floats(x) - moments.mean) * gain * *scale;
    return offset ? y + *offset : y;
  }
  // The mean's gradient goes by a term that is zero, and so shares its sum with the offset's.
  if (scale) gain = gain * *scale;
  const Array fixed = primitive(ir::Op::StopGradient, moments.mean);
  const Array shift = (fixed - moments.mean) * gain;
  return (wide_floats(x) - fixed) * gain + (offset ? shift + *offset : shift);
}

}  // namespace

Array relu(const Array& x) {
  Named named("relu");
  const Array own = named.operand("x", x);
  return named.finish(where(own <= 0, 0, own), Json::object());
}

Array relu6(const Array& x) {
  Named named("relu6");
  const Array own = named.operand("x", x);
  return named.finish(where(own >= 6, 6, relu(own)), Json::object());
}

Array leaky_relu(const Array& x, const Operand& slope) {
  broadcast_shapes("leaky_relu", x.shape(), slope.shape());
  return where(x < 0, to_float(x) * slope, x);
}

Array elu(const Array& x, const Operand& alpha) {
  broadcast_shapes("elu", x.shape(), alpha.shape());
  const Array above = x > 0;
  return where(above, x, alpha * expm1(where(above, 0, x)));
}

Array selu(const Array& x) {
  if (is_half(x.dtype())) return astype(selu(wide_floats(x)), x.dtype());
  return 1.0507009873554805 * elu(x, 1.6732632423543772);
}

Array gelu(const Array& x, bool approximate) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel in the lower tail.
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  Named named("gelu");
  const Array y = gated(named.operand("x", x), [=](const Array& z) {
    return approximate ? sigmoid(z * (kScale + kScale * 0.044715 * square(z)))
                       : 0.5 * erfc(z * -(std::numbers::sqrt2 / 2));
  });
  return named.finish(y, Json::object({{"approximate", approximate}}));
}

Array sigmoid(const Array& x) { return primitive(ir::Op::Sigmoid, to_float(x)); }
Array log_sigmoid(const Array& x) { return -softplus(-to_float(x)); }
Array hard_sigmoid(const Array& x) {
  if (is_half(x.dtype())) return astype(hard_sigmoid(wide_floats(x)), x.dtype());
  return relu6(to_float(x) + 3) / 6;
}

Array silu(const Array& x) {
  Named named("silu");
  return named.finish(gated(named.operand("x", x), sigmoid), Json::object());
}

Array hard_silu(const Array& x) {
  Named named("hard_silu");
  return named.finish(gated(named.operand("x", x), hard_sigmoid), Json::object());
}

Array softplus(const Array& x) {
  if (is_half(x.dtype())) return astype(softplus(wide_floats(x)), x.dtype());
  const Array real = to_float(x);
  const Array above = real > 0;
  return where(above, real, 0) + log1p(exp(where(above, -real, real)));
}

Array softsign(const Array& x) {
  return rounded_once(x, [](const Array& real) {
    const Array divisor = 1 + abs(real);
    return with_slope(where(isinf(real), sign(real), real / divisor), real, square(1 / divisor));
  });
}

Array softmax(const Array& x, const Axes& axes) {
  return along_axes("softmax", x, axes, [&](const Array& logits) {
    const Array weights = exp(below_maximum("softmax", logits, axes));
    return Arrays{astype(weights / sum(weights, axes, true), float_type(x.dtype()))};
  })[0];
}

Array log_softmax(const Array& x, const Axes& axes) {
  return along_axes("log_softmax", x, axes, [&](const Array& logits) {
    const Array shifted = below_maximum("log_softmax", ruling_out(wide_floats(logits)), axes);
    return Arrays{astype(shifted - log_total(shifted, axes), float_type(x.dtype()))};
  })[0];
}

// The variance is taken about a mean with no gradient, which spares the backward pass a sum that is
// zero. The last term is zero too, and puts the higher derivatives right.
Moments moments(const Array& x, const Axes& axes) {
  const Arrays both = along_axes("moments", x, axes, [&](const Array& values) {
    const Array real = wide_floats(values), centre = mean(real, axes, true);
    const Array fixed = primitive(ir::Op::StopGradient, centre);
    return Arrays{centre, mean(square(real - fixed), axes, true) - square(centre - fixed)};
  });
  return {both[0], both[1]};
}

Array normalize(const Array& x, const Moments& moments, double epsilon,
                const std::optional<Array>& scale, const std::optional<Array>& offset) {
  Named named("normalize");
  const Array values = named.operand("x", x);
  const Moments own{named.operand("mean", moments.mean),
                    named.operand("variance", moments.variance)};
  const std::optional<Array> gain = named.operand("scale", scale);
  const Array y = normalized(values, own, epsilon, gain, named.operand("offset", offset));
  return named.finish(astype(y, float_type(x.dtype())), Json::object({{"epsilon", epsilon}}));
}

Array embedding(const Array& table, const Array& ids) {
  require_integers("embedding", "ids", ids.dtype());
  if (table.ndim() == 0 || table.shape()[0] == 0) {
    fail("embedding: received a table of shape ", table.shape(), ", expected at least one row");
  }
  return array_of(
      ir::gather(node_of(table), ir::check_index(node_of(ids), 0, table.shape()[0], "embedding")));
}

Array one_hot(const Array& indices, int64_t classes, int64_t axis, DType dtype) {
  require_integers("one_hot", "indices", indices.dtype());
  const std::size_t along = resolve_axis("one_hot", axis, indices.shape().size() + 1);
  const Array column = expand_dims(indices, axis);
  Shape shape = column.shape();
  shape[along] = classes;
  check_shape("one_hot", shape);
  const DType common = itemsize(indices.dtype()) == 8 ? DType::Int64 : position_type(classes);
  return astype(astype(column, common) == positions(shape, along, common), dtype);
}

}  // namespace tindra::nn
