/// Operations that move elements. All but `concat` and `stack` fuse into what uses them.
#pragma once

#include "tindra/ops/arguments.h"

namespace tindra {

/// The same elements in row-major order. One extent may be -1, for whatever is left.
Array reshape(const Array& x, const Shape& shape);
/// Axis i of the result is axis `axes[i]` of `x`.
Array permute_dims(const Array& x, const Axes& axes);
/// Swaps the last two axes.
Array matrix_transpose(const Array& x);
/// Moves each axis of `source` to its place in `destination`. The others keep their order.
Array moveaxis(const Array& x, const Axes& source, const Axes& destination);
/// Adds axes of extent 1, which are `axes` of the result.
Array expand_dims(const Array& x, const Axes& axes);
/// Removes `axes`, which have extent 1; by default, all that do.
Array squeeze(const Array& x, const Axes& axes = {});

Array broadcast_to(const Array& x, const Shape& shape);
/// Each of `arrays`, in the shape that they broadcast to together.
Arrays broadcast_arrays(const Arrays& arrays);

/// Joins along an axis that they have; with none, flattens them first.
Array concat(const Arrays& arrays, std::optional<std::int64_t> axis = 0);
/// Joins along a new axis.
Array stack(const Arrays& arrays, std::int64_t axis = 0);
/// The inverse of `stack`.
Arrays unstack(const Array& x, std::int64_t axis = 0);
/// Cuts into `sections` equal parts.
Arrays split(const Array& x, std::int64_t sections, std::int64_t axis = 0);
/// Cuts before each of `positions`, which are read as the bounds of Python's slices are.
Arrays split_at(const Array& x, const std::vector<std::int64_t>& positions, std::int64_t axis = 0);

/// Reverses along `axes`.
Array flip(const Array& x, const Axes& axes = {});
/// Rotates towards higher indices, by one shift for all `axes` or one for each. By default it
/// rotates the flattened array.
Array roll(const Array& x, const std::vector<std::int64_t>& shifts, const Axes& axes = {});
/// Repeats the whole array. `repetitions` is aligned with the last axes.
Array tile(const Array& x, const std::vector<std::int64_t>& repetitions);
/// Repeats each element along `axis`, or of the flattened array, by one count or by its own.
Array repeat(const Array& x, const std::vector<std::int64_t>& counts,
             std::optional<std::int64_t> axis = {});

/// What `pad` puts before 1 2 3.
enum class PadMode : std::uint8_t {
  Constant,   ///< v v | 1 2 3
  Edge,       ///< 1 1 | 1 2 3
  Reflect,    ///< 3 2 | 1 2 3
  Symmetric,  ///< 2 1 | 1 2 3
  Wrap,       ///< 2 3 | 1 2 3
};

/// How many elements to add before and after, for each axis or once for all.
using PadWidths = std::vector<std::pair<std::int64_t, std::int64_t>>;

Array pad(const Array& x, const PadWidths& widths, PadMode mode = PadMode::Constant,
          const Operand& value = 0);

}  // namespace tindra
