/// NumPy's statistics. Integers and bools give the default float where the result is a real number,
/// and 16-bit floats are rounded once.
#pragma once

#include "tindra/ops/arguments.h"

namespace tindra {

/// The reductions of the elements that are not NaN. If there are none, the sum is 0, a position is
/// -1, and the others are NaN.
Array nansum(const Array& x, const Axes& axes = {}, bool keepdims = false);
Array nanmean(const Array& x, const Axes& axes = {}, bool keepdims = false);
Array nanvar(const Array& x, const Axes& axes = {}, bool keepdims = false);
Array nanstd(const Array& x, const Axes& axes = {}, bool keepdims = false);
Array nanmax(const Array& x, const Axes& axes = {}, bool keepdims = false);
Array nanmin(const Array& x, const Axes& axes = {}, bool keepdims = false);
Array nanargmax(const Array& x, std::optional<std::int64_t> axis = {}, bool keepdims = false);
Array nanargmin(const Array& x, std::optional<std::int64_t> axis = {}, bool keepdims = false);

/// The weighted mean. `weights` has the shape of `x`, or its extents along `axes`.
Array average(const Array& x, const Axes& axes = {}, const std::optional<Array>& weights = {});

/// The sample covariances and the correlations of the rows of `x`. One row gives a scalar.
Array cov(const Array& x);
Array corrcoef(const Array& x);

/// The integral of `y` by the trapezoidal rule, over the points `x` or else in steps of `dx`.
Array trapezoid(const Array& y, const std::optional<Array>& x = {}, const Operand& dx = 1,
                std::int64_t axis = -1);

struct Histogram {
  Array counts;
  Array edges;  ///< Floats of at least 32 bits. Only the last bin includes its upper edge.
};

/// Counts the elements in equal `bins` between the two ends of `range`, or else of `x`.
Histogram histogram(const Array& x, std::int64_t bins = 10, const std::optional<Array>& range = {});

}  // namespace tindra
