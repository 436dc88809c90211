#include <algorithm>

#include "ops/export_notes.h"
#include "ops/support.h"

namespace tindra {

namespace {

Array flattened(const Array& x) { return reshape(x, {x.size()}); }

Array cut(const Array& x, std::size_t axis, int64_t start, int64_t count, int64_t step = 1) {
  return array_of(ir::slice_axis(node_of(x), axis, start, count, step));
}

// Gives each axis a neighbour of extent copies[axis], before or after it, and merges the two.
Array replicate(Name name, const Array& x, const Shape& copies, bool before) {
  Shape narrow;
  Shape wide;
  for (std::size_t axis = 0; axis < copies.size(); ++axis) {
    const int64_t extent = x.shape()[axis];
    narrow = joined(narrow, before ? Shape{1, extent} : Shape{extent, 1});
    wide = joined(wide, before ? Shape{copies[axis], extent} : Shape{extent, copies[axis]});
  }
  const Array spread = stretch(name, reshape(x, narrow), x.dtype(), wide);
  Shape merged = x.shape();
  for (std::size_t axis = 0; axis < copies.size(); ++axis) merged[axis] *= copies[axis];
  return reshape(spread, merged);
}

void require_counts(Name name, const Integers& counts) {
  if (std::ranges::any_of(counts, [](int64_t count) { return count < 0; })) {
    fail(name, ": received counts ", counts, ", expected none negative");
  }
}

}  // namespace

Array reshape(const Array& x, const Shape& shape) {
  Shape result = shape;
  const auto open = std::ranges::find(result, -1);
  if (open != result.end()) *open = 1;
  if (std::ranges::any_of(result, [](int64_t extent) { return extent < 0; })) {
    fail("reshape: received shape ", shape, ", expected no negative extent but for one -1");
  }
  check_shape("reshape", result);
  const int64_t known = element_count(result);
  if (open != result.end() && known != 0) *open = x.size() / known;
  if (element_count(result) != x.size() || (open != result.end() && known == 0)) {
    fail("reshape: received shape ", shape, " for an array of shape ", x.shape(),
         ", expected one that determines its ", x.size(), " elements");
  }
  return result == x.shape() ? x : array_of(ir::reshape(node_of(x), std::move(result)));
}

Array permute_dims(const Array& x, const Axes& axes) {
  Integers order = resolve_axes("permute_dims", axes, x.shape().size());
  if (order.size() != x.shape().size()) {
    fail("permute_dims: received axes ", order, " for shape ", x.shape(), ", expected all ",
         x.ndim());
  }
  return std::ranges::is_sorted(order) ? x : array_of(ir::transpose(node_of(x), std::move(order)));
}

Array matrix_transpose(const Array& x) {
  if (x.ndim() < 2) {
    fail("matrix_transpose: received shape ", x.shape(), ", expected at least two axes");
  }
  return array_of(ir::matrix_transpose(node_of(x)));
}

Array moveaxis(const Array& x, const Axes& source, const Axes& destination) {
  const std::size_t rank = x.shape().size();
  const Integers from = resolve_axes("moveaxis", source, rank);
  const Integers to = resolve_axes("moveaxis", destination, rank);
  if (from.size() != to.size()) {
    fail("moveaxis: received source ", from, " and destination ", to, ", expected equal lengths");
  }
  const Integers axes = joined(from, other_axes(from, rank));
  const Integers places = joined(to, other_axes(to, rank));
  Integers order(rank);
  for (std::size_t i = 0; i < rank; ++i) order[places[i]] = axes[i];
  return permute_dims(x, order);
}

Array expand_dims(const Array& x, const Axes& axes) {
  const auto& added = axes.list();
  if (!added) fail("expand_dims: received no axis, expected one or a list");
  Shape shape(x.shape().size() + added->size(), 1);
  const Integers kept = other_axes(resolve_axes("expand_dims", axes, shape.size()), shape.size());
  for (std::size_t i = 0; i < kept.size(); ++i) shape[kept[i]] = x.shape()[i];
  return reshape(x, shape);
}

Array squeeze(const Array& x, const Axes& axes) {
  Integers removed = resolve_axes("squeeze", axes, x.shape().size());
  const auto wide = [&](int64_t axis) { return x.shape()[axis] != 1; };
  if (axes.list() && std::ranges::any_of(removed, wide)) {
    fail("squeeze: received axes ", removed, " of shape ", x.shape(), ", expected extents of 1");
  }
  std::erase_if(removed, wide);
  return reshape(x, extents(x.shape(), other_axes(removed, x.shape().size())));
}

Array broadcast_to(const Array& x, const Shape& shape) {
  return stretch("broadcast_to", x, x.dtype(), shape);
}

Arrays broadcast_arrays(const Arrays& arrays) {
  Shape shape;
  for (const Array& x : arrays) shape = broadcast_shapes("broadcast_arrays", shape, x.shape());
  Arrays results;
  for (const Array& x : arrays) results.push_back(broadcast_to(x, shape));
  return results;
}

Array concat(const Arrays& arrays, std::optional<int64_t> axis) {
  if (arrays.empty()) fail("concat: received no arrays, expected at least one");
  const DType dtype = result_type({arrays.begin(), arrays.end()});
  const Shape& first = arrays[0].shape();
  const std::size_t along = axis ? resolve_axis("concat", *axis, first.size()) : 0;
  const Integers others = other_axes({static_cast<int64_t>(along)}, first.size());
  ir::Values parts;
  for (const Array& x : arrays) {
    if (axis && (x.shape().size() != first.size() ||
                 extents(x.shape(), others) != extents(first, others))) {
      fail("concat: received shapes ", first, " and ", x.shape(),
           ", expected them to differ only along axis ", along);
    }
    parts.push_back(node_of(astype(axis ? x : flattened(x), dtype)));
  }
  return array_of(parts.size() == 1 ? parts[0] : ir::concat(parts, along));
}

Array stack(const Arrays& arrays, int64_t axis) {
  if (arrays.empty()) fail("stack: received no arrays, expected at least one");
  const Shape& first = arrays[0].shape();
  resolve_axis("stack", axis, first.size() + 1);
  Arrays parts;
  for (const Array& x : arrays) {
    if (x.shape() != first) {
      fail("stack: received shapes ", first, " and ", x.shape(), ", expected equal shapes");
    }
    parts.push_back(expand_dims(x, axis));
  }
  return concat(parts, axis);
}

Arrays unstack(const Array& x, int64_t axis) {
  const std::size_t along = resolve_axis("unstack", axis, x.shape().size());
  Arrays parts;
  for (int64_t i = 0; i < x.shape()[along]; ++i)
    parts.push_back(squeeze(cut(x, along, i, 1), axis));
  return parts;
}

Arrays split(const Array& x, int64_t sections, int64_t axis) {
  const std::size_t along = resolve_axis("split", axis, x.shape().size());
  const int64_t extent = x.shape()[along];
  if (sections <= 0 || extent % sections != 0) {
    fail("split: received ", sections, " sections, expected a divisor of the extent ", extent);
  }
  const int64_t count = extent / sections;
  Arrays parts;
  for (int64_t i = 0; i < sections; ++i) parts.push_back(cut(x, along, i * count, count));
  return parts;
}

Arrays split_at(const Array& x, const Integers& positions, int64_t axis) {
  const std::size_t along = resolve_axis("split", axis, x.shape().size());
  Arrays parts;
  int64_t start = 0;
  for (const int64_t stop : joined(positions, Shape{x.shape()[along]})) {
    const SliceRange range = resolve_slice({start, stop}, x.shape()[along]);
    parts.push_back(cut(x, along, range.start, range.count));
    start = stop;
  }
  return parts;
}

Array flip(const Array& x, const Axes& axes) {
  Array result = x;
  for (const int64_t axis : resolve_axes("flip", axes, x.shape().size())) {
    const int64_t extent = x.shape()[axis];
    if (extent > 1) result = cut(result, axis, extent - 1, extent, -1);
  }
  return result;
}

Array roll(const Array& x, const Integers& shifts, const Axes& axes) {
  const auto& list = axes.list();
  if (!list) return reshape(roll(flattened(x), shifts, 0), x.shape());
  if (shifts.size() != 1 && shifts.size() != list->size()) {
    fail("roll: received shifts ", shifts, " for axes ", *list, ", expected one, or one for each");
  }
  Array result = x;
  for (std::size_t i = 0; i < list->size(); ++i) {
    const std::size_t axis = resolve_axis("roll", (*list)[i], x.shape().size());
    const int64_t extent = x.shape()[axis];
    if (extent == 0) continue;
    const int64_t shift = shifts[i % shifts.size()];
    // Only a shift that could overflow is reduced, so that an export sees one number at all sizes.
    const Array at = positions({extent}, 0) - (std::in_range<int>(shift) ? shift : shift % extent);
    result = gather_axis(result, at % extent, axis);
  }
  return result;
}

Array tile(const Array& x, const Integers& repetitions) {
  require_counts("tile", repetitions);
  const std::size_t rank = std::max(x.shape().size(), repetitions.size());
  const auto padded = [&](const Shape& given) {
    return joined(Shape(rank - given.size(), 1), given);
  };
  return replicate("tile", reshape(x, padded(x.shape())), padded(repetitions), true);
}

Array repeat(const Array& x, const Integers& counts, std::optional<int64_t> axis) {
  if (!axis) return repeat(flattened(x), counts, 0);
  require_counts("repeat", counts);
  const std::size_t along = resolve_axis("repeat", *axis, x.shape().size());
  if (counts.size() == 1) {
    Shape copies(x.shape().size(), 1);
    copies[along] = counts[0];
    return replicate("repeat", x, copies, false);
  }
  if (std::ssize(counts) != x.shape()[along]) {
    fail("repeat: received ", counts.size(), " counts, expected 1 or ", x.shape()[along]);
  }
  Integers sources;
  for (int64_t i = 0; i < std::ssize(counts); ++i) {
    check_shape("repeat", {counts[i]});
    sources.insert(sources.end(), counts[i], i);
  }
  return gather_axis(x, Array(sources, {std::ssize(sources)}), along);
}

Array ops::padding_source(const Array& at, int64_t extent, PadMode mode) {
  if (mode == PadMode::Wrap) return at % extent;
  if (mode == PadMode::Constant || mode == PadMode::Edge || extent == 1)
    return clip(at, 0, extent - 1);
  const int64_t period = mode == PadMode::Reflect ? 2 * extent - 2 : 2 * extent;
  const Array phase = at % period;
  return minimum(phase, (mode == PadMode::Reflect ? period : period - 1) - phase);
}

Array pad(const Array& x, const PadWidths& widths, PadMode mode, const Operand& value) {
  if (widths.size() != 1 && widths.size() != x.shape().size()) {
    fail("pad: received ", widths.size(), " pairs of widths for shape ", x.shape(),
         ", expected one, or one for each axis");
  }
  const Array fill = stretch("pad", value, x.dtype(), {});
  Array result = x;
  for (std::size_t axis = 0; axis < x.shape().size(); ++axis) {
    const auto [before, after] = widths[axis % widths.size()];
    if (before < 0 || after < 0) {
      fail("pad: received widths ", Shape{before, after}, ", expected none negative");
    }
    if (before == 0 && after == 0 && !(export_notes != nullptr && mode == PadMode::Constant))
      continue;
    check_shape("pad", {std::max(before, after)});
    const int64_t extent = x.shape()[axis];
    Shape shape = result.shape();
    shape[axis] += before + after;
    check_shape("pad", shape);
    if (mode == PadMode::Constant) {
      const auto filling = [&](int64_t count) {
        shape[axis] = count;
        return broadcast_to(fill, shape);
      };
      result = concat({filling(before), result, filling(after)}, static_cast<int64_t>(axis));
      continue;
    }
    if (extent == 0)
      fail("pad: received shape ", x.shape(), ", expected elements to copy along axis ", axis);
    const Array at = positions({shape[axis]}, 0) - before;
    result = gather_axis(result, padding_source(at, extent, mode), axis);
  }
  return result;
}

}  // namespace tindra
