/// Sorting, searching and sets. NaN comes after every number, and the two zeros are equal.
/// Positions and counts are int32 if that can hold them all.
#pragma once

#include "tindra/ops/arguments.h"

namespace tindra {

/// The positions that put `x` in order along `axis`. Equal elements keep their order, also when
/// `descending`.
Array argsort(const Array& x, std::int64_t axis = -1, bool descending = false);
/// `x` in that order. Each element's gradient goes back to where it came from.
Array sort(const Array& x, std::int64_t axis = -1, bool descending = false);

struct TopK {
  Array values, indices;
};
/// The `k` largest along the last axis, in descending order, and their positions.
TopK top_k(const Array& x, std::int64_t k);
/// Whether fewer than `k` of the `scores` along the last axis exceed that at each of `targets`. It
/// is false for a NaN score, and for a target that is negative or out of range.
Array in_top_k(const Array& scores, const Array& targets, std::int64_t k);

/// Which end of a run of equal elements `searchsorted` finds.
enum class Side : std::uint8_t { Left, Right };

/// Where each of `values` would go in the ascending vector `sorted`, or in `sorted[sorter]`.
Array searchsorted(const Array& sorted, const Operand& values, Side side = Side::Left,
                   const std::optional<Array>& sorter = {});

/// The bin of each element, between `edges` that rise or fall. A bin includes its lower edge.
Array digitize(const Array& x, const Array& edges);
/// Whether each element equals one of `members`.
Array isin(const Array& x, const Array& members);

/// The positions of the elements that are not zero, as a vector for each axis. They decide the
/// shape, so `x` is read and cannot be traced.
Arrays nonzero(const Array& x);

/// The distinct elements of a flattened array. No NaN equals another.
struct Unique {
  Array values;           ///< Ascending.
  Array indices;          ///< Where each first occurs.
  Array inverse_indices;  ///< For each element of the array, its position among `values`.
  Array counts;
};

/// It reads `x`, which cannot be traced. The other fields are computed only if they are used.
Unique unique(const Array& x);

}  // namespace tindra
