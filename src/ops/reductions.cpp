#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/complex.h"
#include "ops/precision.h"

namespace tindra {

using ir::Op;

namespace {

int64_t reduced_count(Name name, const Array& x, const Axes& axes) {
  return element_count(extents(x.shape(), resolve_axes(name, axes, x.shape().size())));
}

// `x` in the type that its sums and products are kept in.
Array widened(Name name, const Array& x, std::optional<DType> dtype) {
  if (dtype == DType::Bool) fail<TypeError>(name, ": received dtype bool, expected a numeric type");
  return astype(x, dtype.value_or(total_type(x)));
}

// The terms are first divided by a power of two, which is exact and keeps their sum in range.
Array average(Name name, const Array& real, const Axes& axes, bool keepdims) {
  const int64_t count = reduced_count(name, real, axes);
  const double share = 1 / static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(count)));
  Named named("mean");
  const Array total = reduce(name, Op::Add, named.operand("x", real) * share, axes, keepdims);
  return named.finish(total / (static_cast<double>(count) * share),
                      Json::object({{"axes", resolve_axes(name, axes, real.shape().size())}}));
}

// The mean of squares less the squared mean would cancel. The second mean is what the first lost to
// rounding, which could be more than the spread.
Array deviations(Name name, const Array& real, const Axes& axes) {
  const Array rough = real - average(name, primitive(Op::StopGradient, real), axes, true);
  return rough - average(name, rough, axes, true);
}

Array variance(Name name, const Array& real, const Axes& axes, bool keepdims, double correction) {
  const double freedom =
      std::max(static_cast<double>(reduced_count(name, real, axes)) - correction, 0.0);
  const Array d = deviations(name, real, axes);
  if (real.size() == 0 || freedom == 0)
    return reduce(name, Op::Add, square(d), axes, keepdims) / freedom;
  return reduce(name, Op::Add, d * (d / freedom), axes, keepdims);
}

// `x` without the `axes` of extent 1 that a reduction has kept, unless `keepdims`.
Array as_asked(Name name, const Array& x, const Axes& axes, bool keepdims) {
  return keepdims ? x : squeeze(x, resolve_axes(name, axes, x.shape().size()));
}

Array extreme(Name name, Op combiner, const Array& x, const Axes& axes, bool keepdims) {
  require_real(name, x.dtype());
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
  const Array totals = combiner == Op::Mul && is_complex(x.dtype())
                           ? complex_ops::running_product(x, along)
                           : array_of(ir::cumulative(combiner, node_of(x), along));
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

Arrays ops::along_axes(Name name, const Array& x, const Axes& axes,
                       FunctionRef<Arrays(const Array&)> f) {
  Named named(name);
  const Json options = Json::object({{"axes", resolve_axes(name, axes, x.shape().size())}});
  return named.finish(f(named.operand("x", x)), options);
}

Array sum(const Array& x, const Axes& axes, bool keepdims, std::optional<DType> dtype) {
  return reduce("sum", Op::Add, widened("sum", x, dtype), axes, keepdims);
}

Array prod(const Array& x, const Axes& axes, bool keepdims, std::optional<DType> dtype) {
  const Array factors = widened("prod", x, dtype);
  if (is_complex(factors.dtype()))
    return complex_ops::product_along("prod", factors, axes, keepdims);
  if (!is_floating(factors.dtype())) return reduce("prod", Op::Mul, factors, axes, keepdims);
  return rounded_once(factors, [&](const Array& real) {
    return as_asked("prod", product_in_range("prod", real, axes), axes, keepdims);
  });
}

Array mean(const Array& x, const Axes& axes, bool keepdims) {
  if (is_complex(x.dtype())) return average("mean", x, axes, keepdims);
  return rounded_once(x, [&](const Array& real) { return average("mean", real, axes, keepdims); });
}

Array var(const Array& x, const Axes& axes, bool keepdims, double correction) {
  return rounded_once(
      x, [&](const Array& real) { return variance("var", real, axes, keepdims, correction); });
}

Array stddev(const Array& x, const Axes& axes, bool keepdims, double correction) {
  return rounded_once(x, [&](const Array& real) {
    const Array scale = scale_for_squares("std", real, axes);
    const Array root = root_of_squares(variance("std", real / scale, axes, true, correction));
    return as_asked("std", root * scale, axes, keepdims);
  });
}

Array logsumexp(const Array& x, const Axes& axes, bool keepdims) {
  constexpr Name kName = "logsumexp";
  const auto total = [&](const Array& real) {
    const Array top = reduce(kName, Op::Max, primitive(Op::StopGradient, real), axes, true);
    const Array shift = where(isfinite(top), top, 0);
    return log_total(ruling_out(real) - shift, axes) + top;
  };
  const auto rounded = [&](const Array& terms) { return Arrays{rounded_once(terms, total)}; };
  return as_asked(kName, along_axes(kName, x, axes, rounded)[0], axes, keepdims);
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
  const Array products = conj(a) * b;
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
