/// New arrays. They take no memory until they are read, and fuse into what uses them.
#pragma once

#include "tindra/ops/arguments.h"

namespace tindra {

/// `x` as an array, of its own type by default.
Array asarray(const Operand& x, std::optional<DType> dtype = {});

/// Converts each element. A float becomes an integer by truncating and saturating, and NaN gives 0.
Array astype(const Array& x, DType dtype);

Array zeros(const Shape& shape, DType dtype = DType::Float32);
Array ones(const Shape& shape, DType dtype = DType::Float32);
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
Array linspace(double start, double stop, std::int64_t count, DType dtype = DType::Float32,
               bool endpoint = true);

/// Ones on diagonal `k`, which is above the main one if positive. It is square by default.
Array eye(std::int64_t rows, std::optional<std::int64_t> columns = {}, std::int64_t k = 0,
          DType dtype = DType::Float32);

/// Each matrix of `x`, with zeros above diagonal `k`.
Array tril(const Array& x, std::int64_t k = 0);
/// Each matrix of `x`, with zeros below diagonal `k`.
Array triu(const Array& x, std::int64_t k = 0);

}  // namespace tindra
