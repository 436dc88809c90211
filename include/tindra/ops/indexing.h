/// Reading and writing by position. A negative index counts from the end.
#pragma once

#include "tindra/ops/arguments.h"

namespace tindra {

/// What an index out of range does. It is never a stray access.
enum class OutOfRange : std::uint8_t {
  Error,  ///< IndexError, no later than the next read of a value.
  Drop,   ///< It reads a fill value, and writes nothing.
};

/// Python's `start:stop:step`.
struct Slice {
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::int64_t step = 1;
};
/// Python's `start:stop` for integer scalars that may be traced, and whose distance is a positive
/// constant, as that of `i` and `i + 3` is. One that starts below 0 or passes the end is an
/// IndexError.
struct Window {
  Array start, stop;
};
/// Python's `None`: a new axis of extent 1.
struct NewAxis {};
/// Python's `...`: all axes that the other indices leave.
struct Ellipsis {};

using Index = std::variant<std::int64_t, Slice, Window, NewAxis, Ellipsis, Array>;

/// NumPy's `x[indices]`. A bool array decides the result's shape, so it is read and cannot be
/// traced.
Array subscript(const Array& x, const std::vector<Index>& indices);

/// Replaces `axis`, which only a vector need not name, with the axes of `indices`.
Array take(const Array& x, const Array& indices, std::optional<std::int64_t> axis = {},
           OutOfRange mode = OutOfRange::Error, const Operand& fill = 0);

/// Picks along `axis` by `indices`, which has the rank of `x` and broadcasts on the other axes.
Array take_along_axis(const Array& x, const Array& indices, std::int64_t axis = -1,
                      OutOfRange mode = OutOfRange::Error, const Operand& fill = 0);

/// The last axis of `indices` holds positions along the leading axes of `x`. The result has the
/// other axes of `indices`, then the rest of `x`. The first `batch_dims` axes of the two match, and
/// are not indexed.
Array gather_nd(const Array& x, const Array& indices, std::int64_t batch_dims = 0,
                OutOfRange mode = OutOfRange::Error, const Operand& fill = 0);

/// The position along each axis of `shape` that row-major `indices` stand for, in their type.
Arrays unravel_index(const Array& indices, const Shape& shape);

/// The block of `shape` at `starts`, which are integer scalars, one for each axis, and may be
/// traced. A block that does not fit is an IndexError.
Array dynamic_slice(const Array& x, const std::vector<Operand>& starts, const Shape& shape);
/// `x` with `update` in place of such a block.
Array dynamic_update_slice(const Array& x, const Array& update, const std::vector<Operand>& starts);

/// How `scatter` joins an update to what is there. Of several that are set, the last stays.
enum class Combine : std::uint8_t { Set, Add, Multiply, Max, Min };

/// `x` with `updates` combined into `x[indices]`. There is an integer array for each leading axis.
/// Repeated indices combine in a fixed order, so the result has the same bits on every run.
Array scatter(const Array& x, const Arrays& indices, const Operand& updates,
              Combine combine = Combine::Set, OutOfRange mode = OutOfRange::Error);

/// The transpose of `gather_nd`: zeros of `shape`, with `updates` added at `indices`.
Array scatter_nd(const Array& indices, const Array& updates, const Shape& shape,
                 OutOfRange mode = OutOfRange::Error);

/// Row i of `count` combines the rows of `data` whose id is i. The shape of `ids` begins that of
/// `data`, and a negative id is out of range. A row with no members holds 0, 1, the type's
/// lowest value or its highest, in turn. Sums and products are typed as `sum` is.
Array segment_sum(const Array& data, const Array& ids, std::int64_t count,
                  OutOfRange mode = OutOfRange::Error);
Array segment_prod(const Array& data, const Array& ids, std::int64_t count,
                   OutOfRange mode = OutOfRange::Error);
Array segment_max(const Array& data, const Array& ids, std::int64_t count,
                  OutOfRange mode = OutOfRange::Error);
Array segment_min(const Array& data, const Array& ids, std::int64_t count,
                  OutOfRange mode = OutOfRange::Error);

/// How often each of 0, 1, ... occurs in the integer vector `x`, or the sum of its `weights`. There
/// are `length` bins. Without one, `x` is read, so cannot be traced, and there are enough bins for
/// it and at least `minlength`. A negative element is out of range.
Array bincount(const Array& x, const std::optional<Array>& weights = {}, std::int64_t minlength = 0,
               std::optional<std::int64_t> length = {}, OutOfRange mode = OutOfRange::Error);

}  // namespace tindra
