/// New arrays. They take no memory until they are read, and fuse into what uses them.
#pragma once

#include "tindra/defaults.h"
#include "tindra/ops/arguments.h"

namespace tindra {

/// `x` as an array, of its own type by default.
Array asarray(const Operand& x, std::optional<DType> dtype = {});

/// Converts each element. A float becomes an integer by truncating and saturating, and NaN gives 0.
Array astype(const Array& x, DType dtype);

Array zeros(const Shape& shape, DType dtype = default_float());
Array ones(const Shape& shape, DType dtype = default_float());
/// `value`, broadcast to `shape`.
Array full(const Shape& shape, const Operand& value, std::optional<DType> dtype = {});

/// These take the shape and the device of `x`, and by default its type.
Array zeros_like(const Array& x, std::optional<DType> dtype = {});
Array ones_like(const Array& x, std::optional<DType> dtype = {});
Array full_like(const Array& x, const Operand& value, std::optional<DType> dtype = {});

/// start, start + step, ... short of `stop`. All three are numbers, since they decide the shape.
Array arange(const Operand& start, const Operand& stop, const Operand& step = 1,
             std::optional<DType> dtype = {});

/// `count` evenly spaced values from `start` to `stop`, which is the last of them if `endpoint`.
/// Both are numbers. The type is by default the default float, or its complex type if either is.
Array linspace(const Operand& start, const Operand& stop, std::int64_t count,
               std::optional<DType> dtype = {}, bool endpoint = true);

/// Ones on diagonal `k`, which is above the main one if positive. It is square by default.
Array eye(std::int64_t rows, std::optional<std::int64_t> columns = {}, std::int64_t k = 0,
          DType dtype = default_float());

/// Each of `vectors` along an axis of its own, broadcast over those of the others. If `cartesian`,
/// the first two trade axes, so that the first runs along rows, as x does in a plot.
Arrays meshgrid(const Arrays& vectors, bool cartesian = true);

/// Each matrix of `x`, with zeros above diagonal `k`.
Array tril(const Array& x, std::int64_t k = 0);
/// Each matrix of `x`, with zeros below diagonal `k`.
Array triu(const Array& x, std::int64_t k = 0);

}  // namespace tindra
