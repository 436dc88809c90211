#include <algorithm>
#include <bit>

#include "ir/argsort.h"
#include "ops/support.h"

namespace tindra {
namespace {

// Reversing both before and after leaves equal elements in their order.
Array places_of_greatest(const Array& x, std::size_t along, int64_t count) {
  const auto axis = static_cast<int64_t>(along);
  return (x.shape()[along] - 1) -
         flip(array_of(ir::argsort(node_of(flip(x, axis)), along, count)), axis);
}

Array order_of(Name name, const Array& x, int64_t axis, bool descending) {
  const std::size_t along = resolve_axis(name, axis, x.shape().size());
  return descending ? places_of_greatest(x, along, x.shape()[along])
                    : array_of(ir::argsort(node_of(x), along));
}

// Puts equal elements side by side: complex ones by their real parts, and then their imaginary
// ones.
Array grouping_order(const Array& flat) {
  if (!is_complex(flat.dtype())) return order_of("unique", flat, 0, false);
  const Array by_imag = grouping_order(imag(flat));
  return gather_axis(by_imag, grouping_order(gather_axis(real(flat), by_imag, 0)), 0);
}

// In the order of `sort`.
Array precedes(const Array& a, const Array& b) {
  return is_floating(a.dtype()) ? (a < b) | (isnan(a) < isnan(b)) : a < b;
}

void require_values(Name name, const Array& x) {
  if (x.is_traced()) {
    fail<TypeError>(name, ": received a traced array, expected one with known values, since they ",
                    "decide the result's shape");
  }
}

}  // namespace

Array argsort(const Array& x, int64_t axis, bool descending) {
  const Array order = order_of("argsort", x, axis, descending);
  return astype(order, position_type(x.shape()[resolve_axis("argsort", axis, x.shape().size())]));
}

Array sort(const Array& x, int64_t axis, bool descending) {
  // No position is out of range, so none need be checked.
  return take_along_axis(x, order_of("sort", x, axis, descending), axis, OutOfRange::Drop);
}

Array searchsorted(const Array& sorted, const Operand& values, Side side,
                   const std::optional<Array>& sorter) {
  constexpr Name kName = "searchsorted";
  if (sorted.ndim() != 1) fail(kName, ": received shape ", sorted.shape(), ", expected a vector");
  if (sorter && sorter->shape() != sorted.shape())
    fail(kName, ": received a sorter of shape ", sorter->shape(), ", expected ", sorted.shape());
  DType dtype = common_type(sorted, values);
  if (!fits(values, dtype)) dtype = promote_types(dtype, values.dtype());
  const Array table = astype(sorter ? gather_leading(kName, sorted, {*sorter}) : sorted, dtype);
  const Array wanted = convert(kName, values, dtype);
  const int64_t length = sorted.size();
  // The number of elements before each value is found bit by bit, from the highest.
  Array count = zeros_like(wanted, DType::Int64);
  for (auto step = std::bit_floor(static_cast<std::uint64_t>(length)); step > 0; step /= 2) {
    const Array more = minimum(count + step, length);
    const Array last = gather_axis(table, more - 1, 0);
    count =
        where(side == Side::Left ? precedes(last, wanted) : ~precedes(wanted, last), more, count);
  }
  return astype(count, position_type(length));
}

TopK top_k(const Array& x, int64_t k) {
  if (x.ndim() == 0 || k < 0 || k > x.shape().back()) {
    fail("top_k: received k=", k, " for shape ", x.shape(),
         ", expected one from 0 to the extent of the last axis");
  }
  const Array indices =
      astype(places_of_greatest(x, x.shape().size() - 1, k), position_type(x.shape().back()));
  return {take_along_axis(x, indices), indices};
}

Array in_top_k(const Array& scores, const Array& targets, int64_t k) {
  require_integers("in_top_k", "targets", targets.dtype());
  if (targets.ndim() + 1 != scores.ndim()) {
    fail("in_top_k: received targets of shape ", targets.shape(), " for scores of shape ",
         scores.shape(), ", expected one axis fewer");
  }
  const Array own = take_along_axis(scores, expand_dims(targets, -1), -1, OutOfRange::Drop);
  const Array is_class = (targets >= 0) & (targets < scores.shape().back());
  return is_class & (sum(scores > own, -1) < k) & ~isnan(squeeze(own, -1));
}

Array digitize(const Array& x, const Array& edges) {
  if (edges.ndim() != 1)
    fail("digitize: received edges of shape ", edges.shape(), ", expected a vector");
  if (edges.size() < 2) return searchsorted(edges, x, Side::Right);
  const Array falls = subscript(edges, {0}) > subscript(edges, {-1});
  const Array places = searchsorted(where(falls, flip(edges), edges), x, Side::Right);
  return where(falls, edges.size() - places, places);
}

Array isin(const Array& x, const Array& members) {
  if (members.size() == 0) return zeros_like(x, DType::Bool);
  const Array sorted = sort(reshape(members, {members.size()}));
  return take(sorted, minimum(searchsorted(sorted, x), sorted.size() - 1), 0, OutOfRange::Drop) ==
         x;
}

Arrays nonzero(const Array& x) {
  require_values("nonzero", x);
  if (x.ndim() == 0) fail("nonzero: received a scalar, expected an array with an axis");
  std::vector<std::uint8_t> flags(x.size());
  astype(x, DType::Bool).copy_to(flags.data());
  Integers found;
  for (int64_t i = 0; i < std::ssize(flags); ++i) {
    if (flags[i] != 0) found.push_back(i);
  }
  const InheritedDevice device(x);
  const Shape strides = row_major_strides(x.shape());
  Arrays coordinates;
  Integers along(found.size());
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    std::ranges::transform(found, along.begin(),
                           [&](int64_t i) { return i / strides[axis] % x.shape()[axis]; });
    coordinates.push_back(astype(Array(along, {std::ssize(along)}), position_type(x.size())));
  }
  return coordinates;
}

Unique unique(const Array& x) {
  require_values("unique", x);
  const int64_t size = x.size();
  const DType counting = position_type(size);
  const Array flat = reshape(x, {size});
  const Array order = grouping_order(flat);
  const Array sorted = gather_axis(flat, order, 0);
  const Array is_first = (sorted != roll(sorted, {1})) | (positions({size}, 0) == 0);
  evaluate({order, is_first});
  const Array starts = nonzero(is_first)[0];
  const Array at = astype(starts, DType::Int64);
  const Array groups = cumulative_sum(is_first, 0, counting) - 1;
  return {gather_axis(sorted, at, 0), astype(gather_axis(order, at, 0), counting),
          reshape(segment_max(groups, order, size, OutOfRange::Drop), x.shape()),
          diff(starts, 0, 1, {}, size)};
}

}  // namespace tindra
