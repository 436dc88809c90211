#include <algorithm>

#include "array/ops/support.h"

namespace tindra {

using ir::Op;

namespace {

int64_t reduced_count(Name name, const Array& x, const Axes& axes) {
  return element_count(extents(x.shape(), resolve_axes(name, axes, x.shape().size())));
}

// `x` in the type that its sums and products are kept in.
Array widened(Name name, const Array& x, std::optional<DType> dtype) {
  if (dtype == DType::Bool) fail<TypeError>(name, ": received dtype bool, expected a numeric type");
  if (dtype) return astype(x, *dtype);
  if (is_floating(x.dtype()) || itemsize(x.dtype()) >= 4) return x;
  return astype(x, is_unsigned(x.dtype()) ? DType::UInt32 : DType::Int32);
}

Array average(Name name, const Array& x, const Axes& axes, bool keepdims, double correction) {
  const auto count = static_cast<double>(reduced_count(name, x, axes));
  return rounded_once(x, [&](const Array& real) {
    return reduce(name, Op::Add, real, axes, keepdims) / std::max(count - correction, 0.0);
  });
}

// Two passes: the mean of squares less the squared mean would cancel.
Array variance(Name name, const Array& x, const Axes& axes, bool keepdims, double correction) {
  return rounded_once(x, [&](const Array& real) {
    const Array squares = square(real - average(name, real, axes, true, 0));
    return average(name, squares, axes, keepdims, correction);
  });
}

Array extreme(Name name, Op combiner, const Array& x, const Axes& axes, bool keepdims) {
  if (reduced_count(name, x, axes) == 0) {
    fail(name, ": received shape ", x.shape(), ", expected elements along the reduced axes");
  }
  return reduce(name, combiner, x, axes, keepdims);
}

Array first_extreme(Name name, Op combiner, const Array& x, std::optional<int64_t> axis,
                    bool keepdims) {
  if (!axis) {
    const Array position = first_extreme(name, combiner, reshape(x, {x.size()}), 0, false);
    return keepdims ? reshape(position, Shape(x.shape().size(), 1)) : position;
  }
  const std::size_t along = resolve_axis(name, *axis, x.shape().size());
  const int64_t extent = x.shape()[along];
  Array found = x == extreme(name, combiner, x, *axis, true);
  if (is_floating(x.dtype())) found = found | isnan(x);
  const Array at = positions(x.shape(), along, position_type(extent));
  return reduce(name, Op::Min, where(found, at, extent - 1), *axis, keepdims);
}

Array running(Name name, Op combiner, const Array& x, std::optional<int64_t> axis,
              bool include_initial) {
  const std::size_t along = resolve_axis(name, axis, x);
  const Array totals = array_of(ir::cumulative(combiner, node_of(x), along));
  PadWidths widths(x.shape().size());
  widths[along].first = include_initial ? 1 : 0;
  return pad(totals, widths, PadMode::Constant, array_of(ir::identity_of(combiner, x.dtype())));
}

}  // namespace

Array ops::reduce(Name name, Op combiner, const Array& x, const Axes& axes, bool keepdims) {
  Integers reduced = resolve_axes(name, axes, x.shape().size());
  if (reduced.empty()) return x;
  std::ranges::sort(reduced);
  Array result = array_of(ir::reduce(combiner, node_of(x), reduced));
  return keepdims ? expand_dims(result, reduced) : result;
}

Array sum(const Array& x, const Axes& axes, bool keepdims, std::optional<DType> dtype) {
  return reduce("sum", Op::Add, widened("sum", x, dtype), axes, keepdims);
}

Array prod(const Array& x, const Axes& axes, bool keepdims, std::optional<DType> dtype) {
  return reduce("prod", Op::Mul, widened("prod", x, dtype), axes, keepdims);
}

Array mean(const Array& x, const Axes& axes, bool keepdims) {
  return average("mean", x, axes, keepdims, 0);
}

Array var(const Array& x, const Axes& axes, bool keepdims, double correction) {
  return variance("var", x, axes, keepdims, correction);
}

Array stddev(const Array& x, const Axes& axes, bool keepdims, double correction) {
  return rounded_once(x, [&](const Array& real) {
    return sqrt(variance("std", real, axes, keepdims, correction));
  });
}

Array logsumexp(const Array& x, const Axes& axes, bool keepdims) {
  if (is_half(x.dtype())) return astype(logsumexp(wide_floats(x), axes, keepdims), x.dtype());
  const Array real = to_float(x);
  const Array top = reduce("logsumexp", Op::Max, primitive(Op::StopGradient, real), axes, true);
  const Array shift = where(isfinite(top), top, 0);
  const Array total = sum(exp(real - shift), axes, keepdims);
  // A total of 0 would make the gradient NaN, so there the -inf comes from `top` instead.
  return log(where(total == 0, 1, total)) + reshape(top, total.shape());
}

Array max(const Array& x, const Axes& axes, bool keepdims) {
  return extreme("max", Op::Max, x, axes, keepdims);
}

Array min(const Array& x, const Axes& axes, bool keepdims) {
  return extreme("min", Op::Min, x, axes, keepdims);
}

Array argmax(const Array& x, std::optional<int64_t> axis, bool keepdims) {
  return first_extreme("argmax", Op::Max, x, axis, keepdims);
}

Array argmin(const Array& x, std::optional<int64_t> axis, bool keepdims) {
  return first_extreme("argmin", Op::Min, x, axis, keepdims);
}

Array any(const Array& x, const Axes& axes, bool keepdims) {
  return reduce("any", Op::Max, astype(x, DType::Bool), axes, keepdims);
}

Array all(const Array& x, const Axes& axes, bool keepdims) {
  return reduce("all", Op::Min, astype(x, DType::Bool), axes, keepdims);
}

Array count_nonzero(const Array& x, const Axes& axes, bool keepdims) {
  constexpr Name kName = "count_nonzero";
  const DType counting = position_type(reduced_count(kName, x, axes));
  return reduce(kName, Op::Add, astype(astype(x, DType::Bool), counting), axes, keepdims);
}

Array vecdot(const Array& a, const Array& b, int64_t axis) {
  constexpr Name kName = "vecdot";
  const std::size_t rank = broadcast_shapes(kName, a.shape(), b.shape()).size();
  const std::size_t from_end = rank - resolve_axis(kName, axis, rank);
  const auto extent = [&](const Shape& shape) {
    return from_end <= shape.size() ? shape[shape.size() - from_end] : -1;
  };
  if (extent(a.shape()) != extent(b.shape())) {
    fail(kName, ": received shapes ", a.shape(), " and ", b.shape(),
         ", expected equal extents along axis ", axis);
  }
  const Array products = a * b;
  return reduce(kName, products.dtype() == DType::Bool ? Op::Max : Op::Add, products, axis, false);
}

Array cumulative_sum(const Array& x, std::optional<int64_t> axis, std::optional<DType> dtype,
                     bool include_initial) {
  constexpr Name kName = "cumulative_sum";
  return running(kName, Op::Add, widened(kName, x, dtype), axis, include_initial);
}

Array cumulative_prod(const Array& x, std::optional<int64_t> axis, std::optional<DType> dtype,
                      bool include_initial) {
  constexpr Name kName = "cumulative_prod";
  return running(kName, Op::Mul, widened(kName, x, dtype), axis, include_initial);
}

Array diff(const Array& x, int64_t axis, int64_t order, const std::optional<Operand>& prepend,
           const std::optional<Operand>& append) {
  constexpr Name kName = "diff";
  const std::size_t along = resolve_axis(kName, axis, x.shape().size());
  if (order < 0) fail(kName, ": received n=", order, ", expected at least 0");
  const auto end_piece = [&](const Operand& end) {
    Shape shape = x.shape();
    shape[along] = end.shape().size() == shape.size() ? end.shape()[along] : 1;
    return stretch(kName, end, common_type(x, end), shape);
  };
  Arrays parts{x};
  if (prepend) parts.insert(parts.begin(), end_piece(*prepend));
  if (append) parts.push_back(end_piece(*append));
  Array result = concat(parts, axis);
  for (int64_t done = 0; done < order && result.shape()[along] > 0; ++done) {
    const auto from = [&](int64_t start) {
      return array_of(ir::slice_axis(node_of(result), along, start, result.shape()[along] - 1));
    };
    result = result.dtype() == DType::Bool ? from(1) != from(0) : from(1) - from(0);
  }
  return result;
}

}  // namespace tindra
