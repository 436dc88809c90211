#include "tindra/random.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/precision.h"
#include "ops/truncated_normal.h"

namespace tindra::random {

namespace {

// The top bits of the counter keep the uses of one key apart. An element's position fills the rest.
enum class Stream : std::uint8_t { Draws, SecondDraws, Keys };

Array key_words(Name name, const Operand& key) {
  require_integers(name, "a key", key.dtype());
  if (!key.array()) {
    // As data rather than constants, so that a new seed needs no new program.
    const auto seed =
        std::visit([](auto n) { return static_cast<std::uint64_t>(n); }, key.number());
    return {std::vector{static_cast<std::uint32_t>(seed), static_cast<std::uint32_t>(seed >> 32)},
            {2}};
  }
  if (key.shape().empty()) {
    const Array shifts = positions({2}, 0, DType::UInt64) * 32;
    return astype(convert(name, key, DType::UInt64) >> shifts, DType::UInt32);
  }
  if (key.shape() != Shape{2}) {
    fail(name, ": received a key of shape ", key.shape(), ", expected shape (2,) or a scalar seed");
  }
  return convert(name, key, DType::UInt32);
}

// 64 random bits for each element.
Array bits(Name name, const Operand& key, const Shape& shape, Stream stream = Stream::Draws) {
  check_shape(name, shape);
  const Arrays words = unstack(astype(key_words(name, key), DType::UInt64));
  Array counters = reshape(positions({element_count(shape)}, 0, DType::UInt64), shape);
  if (stream != Stream::Draws) counters = counters | (static_cast<std::uint64_t>(stream) << 62);
  const Array whole = broadcast_to(words[0] | (words[1] << 32), shape);
  return array_of(ir::binary(ir::Op::Philox, node_of(whole), node_of(counters)));
}

int precision(Name name, DType dtype) {
  if (!is_floating(require_real(name, dtype))) {
    fail<TypeError>(name, ": received dtype ", dtype, ", expected a floating-point type");
  }
  return dtype == DType::Float64 ? std::numeric_limits<double>::digits
                                 : std::numeric_limits<float>::digits;
}

// The top `count` bits as a float. Vector units convert signed and 32-bit integers fastest.
Array top_bits(const Array& random, int count, DType dtype) {
  return astype(astype(random >> (64 - count), count < 32 ? DType::Int32 : DType::Int64), dtype);
}

// In [0, 1). Every step is exact, so all devices agree.
Array unit(Name name, const Array& random, DType dtype) {
  const int count = precision(name, dtype);
  return top_bits(random, count, dtype) * std::ldexp(1.0, -count);
}

// In (0, 1), for a logarithm or an inverse distribution function.
Array open_unit(Name name, const Array& random, DType dtype) {
  const int count = precision(name, dtype) - 1;
  return (top_bits(random, count, dtype) + 0.5) * std::ldexp(1.0, -count);
}

void check_order(Name name, const Operand& low, const Operand& high) {
  const auto from = number_of(low);
  const auto to = number_of(high);
  if (from && to && !(*from <= *to)) {
    fail(name, ": received bounds ", *from, " and ", *to, ", expected the lower one first");
  }
}

void check_chance(Name name, Name what, const Operand& chance) {
  if (const auto p = number_of(chance); p && !(*p >= 0 && *p <= 1)) {
    fail(name, ": received ", what, " ", *p, ", expected one from 0 to 1");
  }
}

// `parameter` in `dtype`, checked against `shape` but not broadcast, so arithmetic on it stays
// small.
Array parameter(Name name, const Operand& value, DType dtype, const Shape& shape) {
  stretch(name, value, dtype, shape);
  return convert(name, value, dtype);
}

DType chance_type(const Operand& chance) { return working_type(float_type(chance.dtype())); }

}  // namespace

Array key(const Operand& seed) { return key_words("key", seed); }

Array split(const Operand& key, int64_t count) {
  const Array seeds = bits("split", key, {count, 1}, Stream::Keys);
  return astype(seeds >> (positions({2}, 0, DType::UInt64) * 32), DType::UInt32);
}

Array uniform(const Operand& key, const Shape& shape, const Operand& low, const Operand& high,
              DType dtype) {
  constexpr Name kName = "uniform";
  check_order(kName, low, high);
  Array draws = unit(kName, bits(kName, key, shape), working_type(dtype));
  if (number_of(low) == 0 && number_of(high) == 1 && !is_half(dtype)) return draws;
  const Array from = parameter(kName, low, dtype, shape);
  const Array to = parameter(kName, high, dtype, shape);
  // The choice between the product and the sum stops a device from fusing the two into one
  // rounding.
  const Array start = wide_floats(from), end = wide_floats(to), offset = draws * (end - start);
  // The width overflows only between bounds that are large and of opposite signs.
  const Array values =
      astype(where(isinf(end - start), 2 * (0.5 * start + draws * (0.5 * end - 0.5 * start)),
                   start + where(offset < 0, 0, offset)),
             dtype);
  return where(values >= to, from, values);
}

// Box and Muller's transform. A float32 takes its angle and radius from the halves of one draw.
Array normal(const Operand& key, const Shape& shape, DType dtype) {
  constexpr Name kName = "normal";
  if (is_half(dtype)) return astype(normal(key, shape, DType::Float32), dtype);
  const Array random = bits(kName, key, shape);
  const Array angle = unit(kName, random, dtype) * (2 * std::numbers::pi);
  const Array chance = dtype == DType::Float32
                           ? (astype(astype(random, DType::UInt32), dtype) + 0.5) * 0x1p-32
                           : open_unit(kName, bits(kName, key, shape, Stream::SecondDraws), dtype);
  return sqrt(-2 * log(chance)) * cos(angle);
}

Array truncated_normal(const Operand& key, const Shape& shape, const Operand& low,
                       const Operand& high, DType dtype) {
  constexpr Name kName = "truncated_normal";
  if (is_half(dtype)) return astype(truncated_normal(key, shape, low, high, DType::Float32), dtype);
  check_order(kName, low, high);
  const Array draws = open_unit(kName, bits(kName, key, shape), dtype);
  const Array from = parameter(kName, low, dtype, shape);
  const Array to = parameter(kName, high, dtype, shape);
  const double reach =
      std::max(number_of(low).value_or(kInfinite), -number_of(high).value_or(-kInfinite));
  return truncated_quantile(draws, from, to, reach);
}

Array randint(const Operand& key, const Shape& shape, const Operand& low, const Operand& high,
              DType dtype) {
  constexpr Name kName = "randint";
  require_integers(kName, "a dtype", dtype);
  require_integers(kName, "bounds", low.dtype());
  require_integers(kName, "bounds", high.dtype());
  const Array from = parameter(kName, low, DType::Int64, shape);
  const Array to = parameter(kName, high, DType::Int64, shape);
  if (!low.array() && !high.array()) {
    const auto first = std::get<int64_t>(low.number());
    const auto end = std::get<int64_t>(high.number());
    if (first >= end || !fits(first, dtype) || !fits(end - 1, dtype)) {
      fail(kName, ": received the range [", first, ", ", end,
           "), expected one that is not empty "
           "and that ",
           dtype, " can hold");
    }
  }
  const Array span = astype(where(to > from, to - from, 1), DType::UInt64);
  return astype(from + astype(bits(kName, key, shape) % span, DType::Int64), dtype);
}

Array bernoulli(const Operand& key, const std::optional<Shape>& shape, const Operand& p) {
  constexpr Name kName = "bernoulli";
  check_chance(kName, "p", p);
  const DType dtype = chance_type(p);
  const Array random = bits(kName, key, shape.value_or(p.shape()));
  // The bits that a uniform leaves over decide for a chance that is less than its step.
  const int used = precision(kName, dtype);
  const Array finer = unit(kName, random << used, dtype) * std::ldexp(1.0, -used);
  return finer < parameter(kName, p, dtype, random.shape()) - unit(kName, random, dtype);
}

// The largest of the logits, each moved by Gumbel noise, falls where softmax says.
Array categorical(const Operand& key, const Array& logits, const std::optional<Shape>& shape,
                  int64_t axis) {
  constexpr Name kName = "categorical";
  const int64_t classes = logits.shape()[resolve_axis(kName, axis, logits.shape().size())];
  if (classes == 0)
    fail(kName, ": received shape ", logits.shape(), ", expected at least one class");
  const Array last = moveaxis(wide_floats(logits), axis, -1);
  const Shape all = shape ? joined(*shape, Shape{classes}) : last.shape();
  const Array noise = -log(-log(open_unit(kName, bits(kName, key, all), last.dtype())));
  // Beside large logits the noise would be rounded away.
  const Array top = max(last, -1, true), lowered = where(last == top, 0, last - top);
  const Array drawn = argmax(stretch(kName, lowered, last.dtype(), all) + noise, -1);
  return where(squeeze(top, -1) > -kInfinite, drawn, -1);
}

Array dropout(const Operand& key, const Array& x, const Operand& rate,
              const std::optional<Shape>& noise_shape) {
  constexpr Name kName = "dropout";
  check_chance(kName, "rate", rate);
  const Shape shape = noise_shape.value_or(x.shape());
  const DType dtype = chance_type(rate);
  const Array mask =
      unit(kName, bits(kName, key, shape), dtype) < parameter(kName, rate, dtype, shape);
  const Array dropped = stretch(kName, mask, DType::Bool, x.shape());
  Array real = to_float(x);
  if (number_of(rate) == 0) return real;
  const Array kept = 1 - convert(kName, rate, working_type(real.dtype()));
  return astype(where(dropped, 0, real * (1 / where(kept == 0, 1, kept))), real.dtype());
}

}  // namespace tindra::random
