// Gathers and scatters. Each reduces to rows of a table, picked by one array of row numbers.
#include <algorithm>

#include "ir/scatter.h"
#include "ops/support.h"

namespace tindra {

using ir::Op;

namespace {

Array checked(Name name, const Array& indices, int64_t low, int64_t extent) {
  return array_of(ir::check_index(node_of(indices), low, extent, name));
}

// A huge unsigned index must stay out of range, not turn into one that counts from the end.
Array as_int64(const Array& indices) {
  return astype(indices.dtype() == DType::UInt64 ? minimum(indices, INT64_MAX) : indices,
                DType::Int64);
}

// `indices` as int64 counted from the start. One that is dropped becomes -1.
Array resolve_indices(Name name, const Array& indices, int64_t extent, OutOfRange mode) {
  require_integers(name, "indices", indices.dtype());
  if (mode == OutOfRange::Error) {
    if (extent == 0 && indices.size() != 0) {
      fail<IndexError>(name, ": received indices into an axis of size 0, expected none");
    }
    return checked(name, indices, -extent, extent);
  }
  const Array wide = as_int64(indices);
  return where((wide < -extent) | (wide >= extent), -1, where(wide < 0, wide + extent, wide));
}

// One row number from an index for each of the leading axes of `shape`, or -1 if any is dropped.
Array row_numbers(Name name, const Arrays& indices, const Shape& shape, OutOfRange mode) {
  Array rows = resolve_indices(name, indices[0], shape[0], mode);
  for (std::size_t axis = 1; axis < indices.size(); ++axis) {
    broadcast_shapes(name, rows.shape(), indices[axis].shape());
    const Array next = resolve_indices(name, indices[axis], shape[axis], mode);
    const Array merged = rows * shape[axis] + next;
    rows = mode == OutOfRange::Drop ? where((rows < 0) | (next < 0), -1, merged) : merged;
  }
  return rows;
}

// `x` with its first `count` axes merged.
Array as_table(const Array& x, std::size_t count) {
  return reshape(x, with_leading(element_count(x.shape(), 0, count), part(x.shape(), count)));
}

// Gathers along `axis`, with `fill` for the rows that are dropped.
Array pick(Name name, const Array& x, const Array& rows, std::size_t axis, OutOfRange mode,
           const Operand& fill) {
  if (mode == OutOfRange::Error) return gather_axis(x, rows, axis);
  const Array filler = stretch(name, fill, x.dtype(), {});
  const Shape inner = part(x.shape(), axis + 1);
  if (x.shape()[axis] == 0) {
    return broadcast_to(filler, joined(part(x.shape(), 0, axis), rows.shape(), inner));
  }
  const Array dropped = reshape(rows < 0, joined(rows.shape(), Shape(inner.size(), 1)));
  return where(dropped, filler, gather_axis(x, rows, axis));
}

Array combine_rows(Op combiner, const Array& values, const Array& rows, int64_t count) {
  return array_of(ir::segment(combiner, node_of(values), node_of(rows), count));
}

Array segments(Name name, Op combiner, const Array& data, const Array& ids, int64_t count,
               OutOfRange mode) {
  require_integers(name, "segment ids", ids.dtype());
  if (part(data.shape(), 0, ids.shape().size()) != ids.shape()) {
    fail(name, ": received ids of shape ", ids.shape(),
         ", expected the leading axes of the data's ", data.shape());
  }
  check_shape(name, with_leading(count, part(data.shape(), ids.shape().size())));
  if (mode == OutOfRange::Error && count == 0 && ids.size() != 0) {
    fail<IndexError>(name, ": received ids for 0 segments, expected none");
  }
  const Array rows = mode == OutOfRange::Error ? checked(name, ids, 0, count) : as_int64(ids);
  return combine_rows(combiner, data, rows, count);
}

// Updates may be narrowed, but a fraction is never lost silently.
void check_updates(Name name, const Array& x, const Operand& updates) {
  if (is_floating(updates.dtype()) && !is_floating(x.dtype())) {
    fail<TypeError>(name, ": received updates of ", updates.dtype(), ", expected ", x.dtype());
  }
}

// The positions along each axis that the last axis of `indices` holds, which may be at most `most`.
Arrays coordinates(Name name, const Array& indices, const Shape& shape, std::size_t most) {
  require_integers(name, "indices", indices.dtype());
  if (indices.ndim() == 0 || std::cmp_greater(indices.shape().back(), most)) {
    fail(name, ": received indices of shape ", indices.shape(), " for shape ", shape,
         ", expected a last axis of at most ", most, " positions");
  }
  return unstack(indices, -1);
}

// Where a block of `shape` starts along each axis of `x`: a number, or an int64 scalar.
std::vector<Operand> block_starts(Name name, const Array& x, const std::vector<Operand>& starts,
                                  const Shape& shape) {
  check_shape(name, shape);
  if (shape.size() != x.shape().size() ||
      !std::ranges::equal(shape, x.shape(), std::less_equal{})) {
    fail(name, ": received a block of shape ", shape, ", expected one that fits in ", x.shape());
  }
  if (starts.size() != shape.size()) {
    fail(name, ": received ", starts.size(), " starts, expected one for each axis of ", x.shape());
  }
  std::vector<Operand> resolved;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Operand& start = starts[axis];
    require_integers(name, "starts", start.dtype());
    const int64_t extent = x.shape()[axis];
    const int64_t last = extent - shape[axis];
    if (const auto number = number_of(start)) {
      const double at = *number < 0 ? *number + static_cast<double>(extent) : *number;
      if (at < 0 || at > static_cast<double>(last)) {
        fail<IndexError>(name, ": received start ", *number, " for ", shape[axis], " of ", extent,
                         " elements along axis ", axis, ", expected a block that fits");
      }
      resolved.emplace_back(static_cast<int64_t>(at));
    } else {
      const Array wide = as_int64(stretch(name, start, start.dtype(), {}));
      const Array at = where((wide < 0) & (wide >= -extent), wide + extent, wide);
      resolved.emplace_back(
          checked(cat(name, ", whose axis is that of the starts at which the block fits"), at, 0,
                  last + 1));
    }
  }
  return resolved;
}

}  // namespace

Array ops::gather_leading(Name name, const Array& x, const Arrays& indices) {
  const Array rows = row_numbers(name, indices, x.shape(), OutOfRange::Error);
  return gather_axis(as_table(x, indices.size()), rows, 0);
}

Array take(const Array& x, const Array& indices, std::optional<int64_t> axis, OutOfRange mode,
           const Operand& fill) {
  const std::size_t along = resolve_axis("take", axis, x);
  const Array rows = resolve_indices("take", indices, x.shape()[along], mode);
  return pick("take", x, rows, along, mode, fill);
}

Array take_along_axis(const Array& x, const Array& indices, int64_t axis, OutOfRange mode,
                      const Operand& fill) {
  constexpr Name kName = "take_along_axis";
  const std::size_t along = resolve_axis(kName, axis, x.shape().size());
  if (indices.ndim() != x.ndim()) {
    fail(kName, ": received indices of shape ", indices.shape(), ", expected the rank of ",
         x.shape());
  }
  Shape others = x.shape();
  others[along] = 1;
  broadcast_shapes(kName, others, indices.shape());

  const Shape strides = row_major_strides(x.shape());
  const Array resolved = resolve_indices(kName, indices, x.shape()[along], mode);
  Array rows = resolved * strides[along];
  for (std::size_t k = 0; k < others.size(); ++k) {
    if (others[k] != 1) rows = rows + positions(others, k) * strides[k];
  }
  if (mode == OutOfRange::Drop) rows = where(resolved < 0, -1, rows);
  return pick(kName, reshape(x, {x.size()}), rows, 0, mode, fill);
}

Array gather_nd(const Array& x, const Array& indices, int64_t batch_dims, OutOfRange mode,
                const Operand& fill) {
  constexpr Name kName = "gather_nd";
  const auto batch = static_cast<std::size_t>(batch_dims);
  if (batch_dims != 0 && (batch >= indices.shape().size() ||
                          part(x.shape(), 0, batch) != part(indices.shape(), 0, batch))) {
    fail(kName, ": received shape ", x.shape(), " and indices of shape ", indices.shape(),
         ", expected both to start with the same batch_dims=", batch_dims, " axes");
  }
  const Arrays at = coordinates(kName, indices, x.shape(), x.shape().size() - batch);
  const Shape picked = part(indices.shape(), 0, indices.shape().size() - 1);
  const Shape each = part(x.shape(), batch);
  Array rows = at.empty() ? zeros(picked, DType::Int64) : row_numbers(kName, at, each, mode);
  if (batch > 0) {
    const Array instance = reshape(positions({element_count(picked, 0, batch)}, 0),
                                   joined(part(picked, 0, batch), Shape(picked.size() - batch, 1)));
    rows = where(rows < 0, -1, rows + instance * element_count(each, 0, at.size()));
  }
  return pick(kName, as_table(x, batch + at.size()), rows, 0, mode, fill);
}

Arrays unravel_index(const Array& indices, const Shape& shape) {
  check_shape("unravel_index", shape);
  const Array flat =
      resolve_indices("unravel_index", indices, element_count(shape), OutOfRange::Error);
  const Shape strides = row_major_strides(shape);
  // A negative index may stand for coordinates that its own type cannot hold.
  const auto holds = [&](int64_t extent) {
    return is_unsigned(indices.dtype()) || fits(extent - 1, indices.dtype());
  };
  const DType dtype =
      std::ranges::all_of(shape, holds) ? indices.dtype() : position_type(element_count(shape));
  // Nothing is negative, so one plain division serves each axis.
  Array rest = astype(flat, position_type(element_count(shape)));
  Arrays coordinates;
  for (const int64_t stride : strides) {
    const Array divisor = full_like(rest, stride);
    const Array quotient = array_of(ir::binary(ir::Op::Div, node_of(rest), node_of(divisor)));
    coordinates.push_back(astype(quotient, dtype));
    rest = rest - quotient * divisor;
  }
  return coordinates;
}

Array dynamic_slice(const Array& x, const std::vector<Operand>& starts, const Shape& shape) {
  const std::vector<Operand> at = block_starts("dynamic_slice", x, starts, shape);
  Array block = x;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (at[axis].array()) {
      block = gather_axis(block, positions({shape[axis]}, 0) + at[axis], axis);
    } else {
      const auto start = std::get<int64_t>(at[axis].number());
      block = array_of(ir::slice_axis(node_of(block), axis, start, shape[axis]));
    }
  }
  return block;
}

Array dynamic_update_slice(const Array& x, const Array& update,
                           const std::vector<Operand>& starts) {
  constexpr Name kName = "dynamic_update_slice";
  check_updates(kName, x, update);
  const std::vector<Operand> at = block_starts(kName, x, starts, update.shape());
  if (update.size() == 0) return x;
  const Shape strides = row_major_strides(x.shape());
  Array offset = zeros({1}, DType::Int64);
  for (std::size_t axis = 0; axis < at.size(); ++axis)
    offset = offset + convert(kName, at[axis], DType::Int64) * strides[axis];
  const Array block = expand_dims(astype(update, x.dtype()), 0);
  return array_of(ir::scatter_blocks(node_of(x), node_of(block), node_of(offset)));
}

Array scatter(const Array& x, const Arrays& indices, const Operand& updates, Combine combine,
              OutOfRange mode) {
  if (indices.empty() || indices.size() > x.shape().size()) {
    fail("scatter: received ", indices.size(), " arrays of indices for shape ", x.shape(),
         ", expected at least one and at most one for each axis");
  }
  check_updates("scatter", x, updates);
  const Array rows = row_numbers("scatter", indices, x.shape(), mode);
  const Shape row = part(x.shape(), indices.size());
  const Array values = stretch("scatter", updates, x.dtype(), joined(rows.shape(), row));
  if (values.size() == 0 || x.size() == 0) return x;

  const int64_t count = element_count(x.shape(), 0, indices.size());
  const auto combined = [&](Op op) {
    return reshape(combine_rows(op, values, rows, count), x.shape());
  };
  const bool bools = x.dtype() == DType::Bool;
  switch (combine) {
    case Combine::Add: return x + combined(bools ? Op::Max : Op::Add);
    case Combine::Multiply: return x * combined(bools ? Op::Min : Op::Mul);
    case Combine::Max: return maximum(x, combined(Op::Max));
    case Combine::Min: return minimum(x, combined(Op::Min));
    case Combine::Set: break;
  }
  // Only the last update that names a row is written, so no two writes race.
  const int64_t width = element_count(row);
  const ir::Value flat = node_of(reshape(rows, {rows.size()}));
  const ir::Value written = ir::scatter_blocks(
      node_of(reshape(x, {count, width})), node_of(reshape(values, {rows.size(), 1, width})),
      ir::offsets_of_last(flat, ir::last_equal(flat, count), width));
  return reshape(array_of(written), x.shape());
}

Array scatter_nd(const Array& indices, const Array& updates, const Shape& shape, OutOfRange mode) {
  constexpr Name kName = "scatter_nd";
  check_shape(kName, shape);
  const Arrays at = coordinates(kName, indices, shape, shape.size());
  const Shape picked = part(indices.shape(), 0, indices.shape().size() - 1);
  if (const Shape expected = joined(picked, part(shape, at.size())); updates.shape() != expected) {
    fail(kName, ": received updates of shape ", updates.shape(), ", expected ", expected,
         " for indices of shape ", indices.shape(), " into ", shape);
  }
  const Array rows = at.empty() ? zeros(picked, DType::Int64) : row_numbers(kName, at, shape, mode);
  const Op combiner = updates.dtype() == DType::Bool ? Op::Max : Op::Add;
  return reshape(combine_rows(combiner, updates, rows, element_count(shape, 0, at.size())), shape);
}

Array segment_sum(const Array& data, const Array& ids, int64_t count, OutOfRange mode) {
  return segments("segment_sum", Op::Add, astype(data, total_type(data)), ids, count, mode);
}

Array segment_prod(const Array& data, const Array& ids, int64_t count, OutOfRange mode) {
  return segments("segment_prod", Op::Mul, astype(data, total_type(data)), ids, count, mode);
}

Array segment_max(const Array& data, const Array& ids, int64_t count, OutOfRange mode) {
  return segments("segment_max", Op::Max, data, ids, count, mode);
}

Array segment_min(const Array& data, const Array& ids, int64_t count, OutOfRange mode) {
  return segments("segment_min", Op::Min, data, ids, count, mode);
}

Array bincount(const Array& x, const std::optional<Array>& weights, int64_t minlength,
               std::optional<int64_t> length, OutOfRange mode) {
  constexpr Name kName = "bincount";
  const Array ids = x.dtype() == DType::Bool ? astype(x, DType::Int32) : x;
  require_integers(kName, "elements", ids.dtype());
  if (x.ndim() != 1) fail(kName, ": received shape ", x.shape(), ", expected a vector");
  if (weights && weights->shape() != x.shape())
    fail(kName, ": received weights of shape ", weights->shape(), ", expected ", x.shape());
  if (minlength < 0) fail(kName, ": received minlength=", minlength, ", expected at least 0");
  if (length && *length < minlength)
    fail(kName, ": received length=", *length, ", expected at least ", minlength);
  if (!length && x.is_traced()) {
    fail<TypeError>(kName,
                    ": received a traced array and no length, expected the length, since the "
                    "shape of a result cannot depend on traced values");
  }
  if (!length) {
    const int64_t most = x.size() == 0 ? -1 : max(as_int64(ids)).item<int64_t>();
    length = std::max(minlength, std::min(most, INT64_MAX - 1) + 1);
  }
  const Array terms = weights ? *weights : ones(x.shape(), DType::Bool);
  return segments(kName, Op::Add, astype(terms, total_type(terms)), ids, *length, mode);
}

}  // namespace tindra
