/// Counter-based random numbers.
///
/// A draw is a pure function of its key, so the same key gives the same numbers: use each once, and
/// `split` it for more. A key is an integer array of shape (2), or an integer seed. Integers,
/// uniforms and masks have the same bits on every device; other distributions agree to rounding.
/// Draws are element-wise, and fuse into what uses them. Parameters broadcast to `shape`.
#pragma once

#include "tindra/defaults.h"
#include "tindra/ops/arguments.h"

namespace tindra::random {

/// The key that `seed` stands for: its low and high words, as uint32.
Array key(const Operand& seed);
/// `count` keys that are independent of each other and of draws from `key`, as (count, 2).
Array split(const Operand& key, std::int64_t count = 2);

/// Floats in [low, high).
Array uniform(const Operand& key, const Shape& shape, const Operand& low = 0.0,
              const Operand& high = 1.0, DType dtype = default_float());
/// The standard normal distribution.
Array normal(const Operand& key, const Shape& shape, DType dtype = default_float());
/// The standard normal distribution, given that it lies in [low, high].
Array truncated_normal(const Operand& key, const Shape& shape, const Operand& low = -2.0,
                       const Operand& high = 2.0, DType dtype = default_float());
/// Integers in [low, high). No value's chance is off by more than 2^-64.
Array randint(const Operand& key, const Shape& shape, const Operand& low, const Operand& high,
              DType dtype = DType::Int32);
/// Bools that are true with chance `p`, whose shape is the default.
Array bernoulli(const Operand& key, const std::optional<Shape>& shape, const Operand& p = 0.5);
/// Positions along `axis` of `logits`, drawn with the chances softmax(logits). The other axes
/// broadcast to `shape`, and are its default. Logits with a NaN, or all -inf, give -1.
Array categorical(const Operand& key, const Array& logits, const std::optional<Shape>& shape = {},
                  std::int64_t axis = -1);

/// Zeroes each element with chance `rate`, and scales the rest to keep the mean. The mask has
/// `noise_shape`, which broadcasts to the shape of `x`.
Array dropout(const Operand& key, const Array& x, const Operand& rate,
              const std::optional<Shape>& noise_shape = {});

}  // namespace tindra::random
