#include "tindra/statistics.h"

#include "ops/precision.h"
#include "tindra/linalg.h"

namespace tindra {
namespace {

Array mean_where(const Array& x, const Array& is_present, const Axes& axes, bool keepdims) {
  return sum(where(is_present, x, 0), axes, keepdims) / count_nonzero(is_present, axes, keepdims);
}

// `f` of `x` with `stand_in` for NaN, or `if_none` where there is nothing else.
template <class F>
Array skipping_nan(const Array& x, const Axes& axes, bool keepdims, double stand_in,
                   const Operand& if_none, const F& f) {
  if (!is_floating(x.dtype())) return f(x);
  const Array found = f(where(isnan(x), stand_in, x));
  return where(all(isnan(x), axes, keepdims), if_none, found);
}

Array covariances(Name name, const Array& x) {
  if (x.ndim() > 2) fail(name, ": received shape ", x.shape(), ", expected at most two axes");
  const Array rows = x.ndim() == 2 ? x : reshape(x, {1, x.size()});
  const Array centred = rows - mean(rows, 1, true);
  return matmul(centred, matrix_transpose(centred)) / (rows.shape()[1] - 1);
}

}  // namespace

Array nansum(const Array& x, const Axes& axes, bool keepdims) {
  return sum(is_floating(x.dtype()) ? where(isnan(x), 0, x) : x, axes, keepdims);
}

Array nanmean(const Array& x, const Axes& axes, bool keepdims) {
  return rounded_once(
      x, [&](const Array& real) { return mean_where(real, ~isnan(real), axes, keepdims); });
}

Array nanvar(const Array& x, const Axes& axes, bool keepdims) {
  return rounded_once(x, [&](const Array& real) {
    const Array is_present = ~isnan(real);
    const Array distances = where(is_present, real - nanmean(real, axes, true), 0);
    return mean_where(square(distances), is_present, axes, keepdims);
  });
}

Array nanstd(const Array& x, const Axes& axes, bool keepdims) {
  return rounded_once(x, [&](const Array& real) { return sqrt(nanvar(real, axes, keepdims)); });
}

Array nanmax(const Array& x, const Axes& axes, bool keepdims) {
  return skipping_nan(x, axes, keepdims, -kInfinite, kNotANumber,
                      [&](const Array& y) { return max(y, axes, keepdims); });
}

Array nanmin(const Array& x, const Axes& axes, bool keepdims) {
  return skipping_nan(x, axes, keepdims, kInfinite, kNotANumber,
                      [&](const Array& y) { return min(y, axes, keepdims); });
}

Array nanargmax(const Array& x, std::optional<int64_t> axis, bool keepdims) {
  return skipping_nan(x, axis ? Axes(*axis) : Axes(), keepdims, -kInfinite, -1,
                      [&](const Array& y) { return argmax(y, axis, keepdims); });
}

Array nanargmin(const Array& x, std::optional<int64_t> axis, bool keepdims) {
  return is_floating(x.dtype()) ? nanargmax(-x, axis, keepdims) : argmin(x, axis, keepdims);
}

Array average(const Array& x, const Axes& axes, const std::optional<Array>& weights) {
  if (!weights) return mean(x, axes);
  const DType dtype = float_type(common_type(x, *weights)), wide = working_type(dtype);
  Array shares = astype(*weights, wide);
  if (shares.shape() != x.shape()) {
    const Integers along = resolve_axes("average", axes, x.shape().size());
    if (shares.shape() != extents(x.shape(), along)) {
      fail("average: received weights of shape ", shares.shape(), ", expected the shape ",
           x.shape(), " of the values, or its extents along the axes ", along);
    }
    const Shape padded = joined(shares.shape(), Shape(x.ndim() - shares.ndim(), 1));
    shares = moveaxis(reshape(shares, padded), other_axes({}, along.size()), along);
  }
  return astype(sum(astype(x, wide) * shares, axes) / sum(shares, axes), dtype);
}

Array cov(const Array& x) {
  return rounded_once(x, [](const Array& real) { return squeeze(covariances("cov", real)); });
}

Array corrcoef(const Array& x) {
  return rounded_once(x, [](const Array& real) {
    const Array matrix = covariances("corrcoef", real), spreads = sqrt(linalg::diagonal(matrix));
    return squeeze(clip(matrix / spreads / expand_dims(spreads, 1), -1, 1));
  });
}

Array trapezoid(const Array& y, const std::optional<Array>& x, const Operand& dx, int64_t axis) {
  const Operand spacing = x ? Operand(*x) : dx;
  const DType dtype = float_type(common_type(y, spacing)), wide = working_type(dtype);
  resolve_axis("trapezoid", axis, y.shape().size());
  const Array heights = moveaxis(astype(y, wide), axis, -1);
  Array widths = convert("trapezoid", spacing, wide);
  if (widths.ndim() > 1) {
    const Shape missing(std::max(y.ndim() - widths.ndim(), 0), 1);
    widths = moveaxis(reshape(widths, joined(missing, widths.shape())), axis, -1);
  }
  if (x) widths = diff(widths);
  const Array sums =
      subscript(heights, {Ellipsis{}, Slice{1}}) + subscript(heights, {Ellipsis{}, Slice{0, -1}});
  broadcast_shapes("trapezoid", sums.shape(), widths.shape());
  return astype(sum(widths * sums, -1) / 2, dtype);
}

Histogram histogram(const Array& x, int64_t bins, const std::optional<Array>& range) {
  if (bins < 1 || bins >= INT32_MAX)
    fail("histogram: received bins=", bins, ", expected from 1 to ", INT32_MAX - 1);
  if (range && range->shape() != Shape{2})
    fail("histogram: received a range of shape ", range->shape(), ", expected its two ends");
  const Array flat = reshape(x, {x.size()});
  const DType dtype = wide_floats(flat).dtype();
  const Arrays given =
      range || x.size() == 0 ? unstack(range.value_or(arange(0, 2))) : Arrays{min(flat), max(flat)};
  // Large integers, such as times, are counted from the lower end, so that a float holds them.
  const bool is_whole = is_integer(x.dtype()) && itemsize(x.dtype()) >= 4;
  const Array origin = is_whole ? astype(given[0], x.dtype()) : zeros({}, dtype);
  const auto from_origin = [&](const Array& y) {
    if (!is_whole || !is_integer(y.dtype())) return astype(y, dtype) - astype(origin, dtype);
    const Array apart =
        astype(astype(maximum(y, origin) - minimum(y, origin), DType::Int64), dtype);
    const Array rough = astype(y, dtype) - astype(origin, dtype);
    return where(abs(rough) < 0x1p30, where(y < origin, -apart, apart), rough);
  };
  const Array values = from_origin(flat), first = from_origin(given[0]),
              last = from_origin(given[1]);
  const Array zero =
      array_of(ir::require(node_of(logical_not(first > last)),
                           "histogram: received a range that falls, expected its lower end first"));
  const Array margin = 0.5 * astype(first == last, dtype) + astype(zero, dtype);
  const Array low = first - margin, high = last + margin, steps = arange(0, bins + 1);
  const Array edges = where(steps == bins, high, low + steps * ((high - low) / bins));
  const Array places = searchsorted(edges, values, Side::Right) - 1 - (values == high);
  return {bincount(places, {}, 0, bins, OutOfRange::Drop), edges + astype(origin, dtype)};
}

}  // namespace tindra
