#include "ir/fourier.h"

#include "ops/support.h"
#include "tindra/fourier.h"

namespace tindra::fourier {
namespace {

// `x`, cut to at most `n` elements.
Array at_most(const Array& x, int64_t n) { return subscript(x, {Ellipsis{}, Slice{0, n}}); }

// With a last axis of the two parts. They are joined as complex arrays are stored, so that the
// compiler finds nothing to do for the parts of one.
Array side_by_side(const Complex& x) {
  const Shape column{x.real.size(), 1};
  return reshape(concat({reshape(x.real, column), reshape(x.imag, column)}, 1),
                 joined(x.real.shape(), Shape{2}));
}

// `x` and the result have a last axis of one or two parts.
Array transformed(const Array& x, const ir::FourierForm& form, int64_t count, int64_t parts) {
  const std::size_t axis = x.shape().size() - 2;
  const Shape leading = part(x.shape(), 0, axis), shape = joined(leading, Shape{count, parts});
  check_shape("fft", shape);
  const Array rows = reshape(x, with_leading(element_count(leading), part(x.shape(), axis)));
  const ir::Value y = ir::fourier_transform(node_of(wide_floats(rows)), form, count, parts);
  return reshape(astype(array_of(y), float_type(x.dtype())), shape);
}

Complex two_parts(const Array& x) {
  const Array pairs = reshape(x, {x.size() / 2, 2});
  const Shape shape = part(x.shape(), 0, x.shape().size() - 1);
  return {reshape(subscript(pairs, {Ellipsis{}, Slice{0, 1}}), shape),
          reshape(subscript(pairs, {Ellipsis{}, Slice{1, 2}}), shape)};
}

int64_t last_extent(Name name, const Array& x) {
  if (x.ndim() == 0) fail(name, ": received a scalar, expected an array with an axis");
  return x.shape().back();
}

int64_t last_extent(Name name, const Complex& x) {
  if (x.real.shape() != x.imag.shape()) {
    fail(name, ": received parts of shapes ", x.real.shape(), " and ", x.imag.shape(),
         ", expected one shape");
  }
  return last_extent(name, x.real);
}

int64_t at_least_one(Name name, Name what, int64_t count) {
  if (count < 1) fail(name, ": received a ", what, " of ", count, ", expected at least 1");
  check_shape(name, {count});
  return count;
}

// The position in the signal of each element of each frame.
Array frame_positions(int64_t count, int64_t length, int64_t stride) {
  const Shape shape{count, length};
  return positions(shape, 0) * stride + positions(shape, 1);
}

}  // namespace

Complex fft(const Complex& x) {
  const int64_t n = at_least_one("fft", "length", last_extent("fft", x));
  return two_parts(transformed(side_by_side(x), {n}, n, 2));
}

Complex ifft(const Complex& x) {
  const int64_t n = at_least_one("ifft", "length", last_extent("ifft", x));
  return two_parts(transformed(side_by_side(x), {n, true, 1 / static_cast<double>(n)}, n, 2));
}

Complex rfft(const Array& x, std::optional<int64_t> n) {
  const int64_t length = at_least_one("rfft", "length", n.value_or(last_extent("rfft", x)));
  return two_parts(transformed(expand_dims(at_most(x, length), -1), {length}, length / 2 + 1, 2));
}

Array irfft(const Complex& x, std::optional<int64_t> n) {
  const int64_t length =
      at_least_one("irfft", "length", n.value_or(2 * (last_extent("irfft", x) - 1)));
  const int64_t count = std::min(length / 2 + 1, x.real.shape().back());
  const Array pairs = to_float(side_by_side({at_most(x.real, count), at_most(x.imag, count)}));
  // An element stands for its conjugate too, unless it is its own, and then it is real.
  const Array k = positions({count, 2}, 0), is_single = (k == 0) | (2 * k == length);
  const Array weights = where(is_single, 1 - positions({count, 2}, 1), 2);
  const Array wide = wide_floats(pairs), factors = astype(weights, wide.dtype()) / 2;
  const Array y = transformed(where(factors == 0, 0, wide * factors),
                              {length, true, 2 / static_cast<double>(length)}, length, 1);
  return astype(squeeze(y, -1), pairs.dtype());
}

Array frame(const Array& x, int64_t length, int64_t stride) {
  const int64_t spare = last_extent("frame", x) - at_least_one("frame", "length", length);
  at_least_one("frame", "stride", stride);
  const int64_t count = spare < 0 ? 0 : spare / stride + 1;
  const Shape shape = joined(part(x.shape(), 0, x.shape().size() - 1), Shape{count, length});
  check_shape("frame", shape);
  if (count == 0) return reshape(at_most(x, 0), shape);
  return gather_axis(x, frame_positions(count, length, stride), x.shape().size() - 1);
}

Array overlap_add(const Array& frames, int64_t stride) {
  constexpr Name kName = "overlap_add";
  if (frames.ndim() < 2) {
    fail(kName, ": received shape ", frames.shape(), ", expected at least two axes");
  }
  const int64_t count = frames.shape()[frames.ndim() - 2], length = frames.shape().back();
  check_shape(kName, {count, at_least_one(kName, "stride", stride)});
  const Array sums =
      segment_sum(moveaxis(frames, {-2, -1}, {0, 1}), frame_positions(count, length, stride),
                  count == 0 ? 0 : (count - 1) * stride + length, OutOfRange::Drop);
  return moveaxis(sums, 0, -1);
}

}  // namespace tindra::fourier
