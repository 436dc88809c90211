#include "ops/distinct_rows.h"
#include "ops/precision.h"
#include "tindra/numeric.h"
#include "tindra/transforms.h"

namespace tindra {
namespace {

// The elements at the fractional `ranks` of each line of `sorted`.
Array at_ranks(const Array& sorted, const Array& ranks, QuantileMethod method) {
  const auto at = [&](const Array& whole) {
    // A long line's last rank may have been rounded up.
    const Array places = minimum(astype(whole, DType::Int64), sorted.shape().back() - 1);
    return take_along_axis(sorted, places, -1, OutOfRange::Drop);
  };
  if (method == QuantileMethod::Nearest) return at(round(ranks));
  if (method == QuantileMethod::Lower) return at(floor(ranks));
  if (method == QuantileMethod::Higher) return at(ceil(ranks));
  const Array low = at(floor(ranks)), high = at(ceil(ranks));
  if (method == QuantileMethod::Midpoint) return 0.5 * low + 0.5 * high;
  const Array share = ranks - floor(ranks);
  return where(low == high, low, low * (1 - share) + high * share);
}

Array quantiles_of(Name name, const Array& x, const Operand& q, const Axes& axes,
                   QuantileMethod method, bool keepdims, bool skip_nan) {
  if (const auto share = number_of(q); share && !(*share >= 0 && *share <= 1)) {
    fail(name, ": received q = ", *share, ", expected one from 0 to 1");
  }
  const Integers reduced = resolve_axes(name, axes, x.shape().size());
  const Integers kept = other_axes(reduced, x.shape().size());
  Shape shape = keepdims ? x.shape() : extents(x.shape(), kept);
  for (const int64_t axis : reduced) {
    if (keepdims) shape[axis] = 1;
  }
  const int64_t length = element_count(extents(x.shape(), reduced));
  const DType dtype = float_type(x.dtype());
  const InheritedDevice device(x);
  if (length == 0) return full(joined(q.shape(), shape), kNotANumber, dtype);

  const DType wide = working_type(dtype);
  const Array lines =
      reshape(permute_dims(astype(x, wide), joined(kept, reduced)), {element_count(shape), length});
  const Array shares = reshape(convert(name, q, wide), {1, element_count(q.shape())});
  const Array counts = length - count_nonzero(isnan(lines), 1, true);
  const Array valid = (shares >= 0) & (shares <= 1) & (counts >= (skip_nan ? 1 : length));
  const Array ranks = where(valid, shares, 0) * astype(counts - 1, wide);
  const Array found = where(valid, at_ranks(sort(lines), ranks, method), kNotANumber);
  return astype(reshape(matrix_transpose(found), joined(q.shape(), shape)), dtype);
}

// Stable sorts by one column after another, from the last.
Array order_of_rows(const Array& matrix) {
  if (matrix.shape()[1] == 1) return astype(argsort(squeeze(matrix, 1)), DType::Int64);
  const auto refine = [](const Arrays& order, const Arrays& column) {
    const Array places = argsort(gather_axis(column[0], order[0], 0));
    return Scanned{{gather_axis(order[0], astype(places, DType::Int64), 0)}};
  };
  return scan(refine, {positions({matrix.shape()[0]}, 0)}, {matrix_transpose(matrix)},
              {.reverse = true, .fuse = false})
      .carry[0];
}

}  // namespace

Array quantile(const Array& x, const Operand& q, const Axes& axes, QuantileMethod method,
               bool keepdims) {
  return quantiles_of("quantile", x, q, axes, method, keepdims, false);
}

Array nanquantile(const Array& x, const Operand& q, const Axes& axes, QuantileMethod method,
                  bool keepdims) {
  return quantiles_of("nanquantile", x, q, axes, method, keepdims, true);
}

Unique distinct_rows(const Array& matrix, int64_t size) {
  if (size < 0) fail("unique: received size = ", size, ", expected at least 0");
  const int64_t rows = matrix.shape()[0];
  const DType counting = position_type(rows);
  const InheritedDevice device(matrix);
  if (rows == 0) {
    return {zeros({size, matrix.shape()[1]}, matrix.dtype()), zeros({size}, counting),
            zeros({0}, counting), zeros({size}, counting)};
  }
  const Array order = order_of_rows(matrix);
  const Array sorted = gather_axis(matrix, order, 0);
  const Array is_first = any(sorted != roll(sorted, {1}, 0), 1) | (positions({rows}, 0) == 0);
  const Array groups = cumulative_sum(is_first, 0, counting) - 1;
  const Array counts = segment_sum(ones({rows}, DType::Bool), groups, size, OutOfRange::Drop);
  const Array starts = where(counts > 0, cumulative_sum(counts, 0, DType::Int64) - counts, 0);
  const Array firsts = gather_axis(order, starts, 0);
  return {gather_axis(matrix, firsts, 0), astype(firsts, counting),
          segment_max(groups, order, rows, OutOfRange::Drop), counts};
}

}  // namespace tindra
