#include <algorithm>
#include <numbers>

#include "ops/precision.h"
#include "tindra/image.h"
#include "tindra/linalg.h"

namespace tindra::image {
namespace {

Array lanczos(const Array& distance, double radius) {
  const Array angle = std::numbers::pi * distance;
  const Array weight = radius * sin(angle) * sin(angle / radius) / square(angle);
  // Nearer than this the quotient's slope loses its precision, and two terms of its series have it.
  const Array is_central = distance < (is_single(distance) ? 1e-2 : 1e-4);
  const Array central = 1 - (1 + 1 / (radius * radius)) / 6 * square(angle);
  return where(distance < radius, where(is_central, central, weight), 0);
}

Array filter_weight(Filter filter, const Array& d) {
  if (filter == Filter::Linear) return maximum(1 - d, 0);
  if (filter != Filter::Cubic) return lanczos(d, filter == Filter::Lanczos3 ? 3 : 5);
  const Array inner = (1.5 * d - 2.5) * d * d + 1, outer = ((2.5 - 0.5 * d) * d - 4) * d + 2;
  return where(d < 1, inner, where(d < 2, outer, 0));
}

// Position p of the result along `axis` comes from (p - translation) * step.
struct AxisMap {
  int64_t axis;
  Array step;
  Array translation;
};

// How much each of `from` elements adds to each of `to`.
Array resampling_matrix(int64_t from, int64_t to, const AxisMap& map, Filter filter,
                        bool antialias) {
  const Shape shape{from, to};
  const DType dtype = map.step.dtype();
  const Array centres = (positions(shape, 1, dtype) + 0.5 - map.translation) * map.step - 0.5;
  const Array distances = abs(centres - positions(shape, 0, dtype));
  const Array weights =
      filter_weight(filter, antialias ? distances / maximum(abs(map.step), 1) : distances);
  // Near an end a part of the filter is cut off, and the rest makes up for it.
  const Array is_inside = (centres >= -0.5) & (centres <= static_cast<double>(from) - 0.5);
  return where(is_inside, weights / where(is_inside, sum(weights, 0, true), 1), 0);
}

Array resampled(const Array& x, const Shape& shape, std::vector<AxisMap> maps, Filter filter,
                bool antialias) {
  // The axis that shrinks most goes first, which leaves the others less to do.
  std::ranges::stable_sort(maps, {}, [&](const AxisMap& map) {
    return static_cast<double>(shape[map.axis]) / static_cast<double>(x.shape()[map.axis]);
  });
  // A weight of 0 would spread what is not finite along a whole axis, so that is resampled apart.
  const Array real = wide_floats(x), is_finite = isfinite(real);
  const bool is_exact = maps.empty() || !is_floating(x.dtype());
  Array result = is_exact ? real : where(is_finite, real, 0);
  Array spoilt = 1 - astype(is_finite, real.dtype());
  for (const AxisMap& map : maps) {
    const Array matrix =
        resampling_matrix(x.shape()[map.axis], shape[map.axis], map, filter, antialias);
    const auto times = [&](const Array& a, const Array& weights) {
      return moveaxis(tensordot(a, weights, map.axis, 0), -1, map.axis);
    };
    result = times(result, matrix);
    spoilt = times(spoilt, astype(matrix != 0, real.dtype()));
  }
  return astype(is_exact ? result : where(spoilt > 0, kNotANumber, result), float_type(x.dtype()));
}

void check_new_shape(Name name, const Array& x, const Shape& shape) {
  check_shape(name, shape);
  if (shape.size() != x.shape().size()) {
    fail(name, ": received the new shape ", shape, ", expected the rank of ", x.shape());
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (x.shape()[axis] == 0 && shape[axis] != 0) {
      fail(name, ": received shape ", x.shape(), ", expected elements to make ", shape, " from");
    }
  }
}

Array nearest_along(const Array& x, int64_t axis, int64_t to) {
  const int64_t from = x.shape()[axis];
  if (to % from == 0) return repeat(x, {to / from}, axis);
  return gather_axis(x, floor_divide((2 * positions({to}, 0) + 1) * from, 2 * to), axis);
}

Array round_half_away(const Array& x) {
  const Array whole = trunc(x);
  return where(abs(x - whole) >= 0.5, whole + sign(x), whole);
}

// Interpolates along one axis after another, so it reads each corner of a position's cell once.
struct Interpolation {
  Array table;  // With one axis for all that have coordinates.
  Shape extents;
  Arrays coordinates;
  Filter filter;
  PadMode mode;
  Array fill;

  // Lines the shape of the coordinates up with that of the result.
  [[nodiscard]] Array per_row(const Array& a) const {
    return reshape(a, joined(a.shape(), Shape(table.shape().size() - 1, 1)));
  }

  // `row` and `is_inside` account for the axes before `axis`.
  [[nodiscard]] Array from(std::size_t axis, const Array& row, const Array& is_inside) const {
    if (axis == coordinates.size()) {
      const Array values = astype(gather_axis(table, row, 0), fill.dtype());
      return mode == PadMode::Constant ? where(per_row(is_inside), values, fill) : values;
    }
    const int64_t extent = extents[axis];
    const auto at = [&](const Array& whole) {
      const Array index = astype(whole, DType::Int64);
      return from(axis + 1, row * extent + padding_source(index, extent, mode),
                  is_inside & (index >= 0) & (index < extent));
    };
    if (!is_floating(coordinates[axis].dtype())) return at(coordinates[axis]);
    const Array position = wide_floats(coordinates[axis]);
    if (filter == Filter::Nearest) {
      Array nearest = at(round_half_away(position));
      if (!is_floating(fill.dtype())) return nearest;
      return where(per_row(isnan(position)), kNotANumber, nearest);
    }
    const Array below = floor(position), share = per_row(astype(position - below, fill.dtype()));
    // A neighbour with no share must not count, even if it is not finite.
    const Array above = at(below + 1);
    return (1 - share) * at(below) + share * where((share == 0) & ~isfinite(above), 0, above);
  }
};

}  // namespace

Array resize(const Array& x, const Shape& shape, Filter filter, bool antialias) {
  check_new_shape("resize", x, shape);
  const DType dtype = wide_floats(x).dtype();
  Array nearest = x;
  std::vector<AxisMap> maps;
  for (int64_t axis = 0; axis < x.ndim(); ++axis) {
    const int64_t from = x.shape()[axis], to = shape[axis];
    if (from == to) continue;
    if (filter == Filter::Nearest) {
      nearest = nearest_along(nearest, axis, to);
    } else {
      const double step = static_cast<double>(from) / static_cast<double>(to);
      maps.push_back({axis, asarray(step, dtype), zeros({}, dtype)});
    }
  }
  return filter == Filter::Nearest ? nearest : resampled(x, shape, maps, filter, antialias);
}

Array scale_and_translate(const Array& x, const Shape& shape, const Axes& axes, const Array& scale,
                          const Array& translation, Filter filter, bool antialias) {
  constexpr Name kName = "scale_and_translate";
  check_new_shape(kName, x, shape);
  if (filter == Filter::Nearest) fail(kName, ": received the nearest filter, expected another");
  const Integers moved = resolve_axes(kName, axes, shape.size());
  const Integers kept = other_axes(moved, shape.size());
  if (extents(shape, kept) != extents(x.shape(), kept)) {
    fail(kName, ": received the new shape ", shape, ", expected one that differs from ", x.shape(),
         " only along the axes ", moved);
  }
  if (const Shape each{std::ssize(moved)}; scale.shape() != each || translation.shape() != each) {
    fail(kName, ": received a scale of shape ", scale.shape(), " and a translation of shape ",
         translation.shape(), ", expected ", each, " for the axes ", moved);
  }
  const DType dtype = wide_floats(x).dtype();
  const Arrays steps = unstack(1 / astype(scale, dtype));
  const Arrays shifts = unstack(astype(translation, dtype));
  std::vector<AxisMap> maps;
  maps.reserve(moved.size());
  for (std::size_t i = 0; i < moved.size(); ++i) maps.push_back({moved[i], steps[i], shifts[i]});
  return resampled(x, shape, maps, filter, antialias);
}

Array map_coordinates(const Array& x, const Arrays& coordinates, Filter filter, PadMode mode,
                      const Operand& fill) {
  constexpr Name kName = "map_coordinates";
  if (filter != Filter::Nearest && filter != Filter::Linear) {
    fail(kName, ": received a wider filter, expected the nearest or the linear one");
  }
  if (coordinates.empty() || coordinates.size() > x.shape().size()) {
    fail(kName, ": received ", coordinates.size(), " arrays of coordinates for shape ", x.shape(),
         ", expected at least one and at most one for each axis");
  }
  Shape points;
  for (const Array& along : coordinates) points = broadcast_shapes(kName, points, along.shape());
  const Shape leading = part(x.shape(), 0, coordinates.size());
  const Shape rest = part(x.shape(), coordinates.size());
  if (element_count(points) == 0) return zeros(joined(points, rest), x.dtype());
  if (element_count(leading) == 0) {
    fail(kName, ": received shape ", x.shape(), ", expected elements to read");
  }
  const DType dtype = filter == Filter::Nearest ? x.dtype() : wide_floats(x).dtype();
  const Interpolation interpolation{reshape(x, with_leading(element_count(leading), rest)),
                                    leading,
                                    coordinates,
                                    filter,
                                    mode,
                                    stretch(kName, fill, dtype, {})};
  const Array values = interpolation.from(0, zeros({}, DType::Int64), asarray(true));
  const bool is_exact = dtype == x.dtype() || is_floating(x.dtype());
  return astype(is_exact ? values : round_half_away(values), x.dtype());
}

}  // namespace tindra::image
