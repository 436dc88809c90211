// Window functions, and the short-time Fourier transform.
#include <numbers>

#include "ops/support.h"
#include "tindra/fourier.h"
#include "tindra/numeric.h"

namespace tindra::fourier {
namespace {

// Evenly spaced points from -1 to 1, or if `periodic` short of 1.
Array window_points(Name name, int64_t length, bool periodic, DType dtype) {
  if (!is_floating(dtype))
    fail<TypeError>(name, ": received dtype ", dtype, ", expected a floating-point type");
  check_shape(name, {length});
  const int64_t intervals = periodic && length > 1 ? length : length - 1;
  return (2 * arange(0, length, 1, working_type(dtype)) - intervals) /
         std::max<int64_t>(intervals, 1);
}

Array pad_last(const Array& x, int64_t before, int64_t after, PadMode mode = PadMode::Constant) {
  PadWidths widths(x.shape().size());
  widths.back() = {before, after};
  return pad(x, widths, mode);
}

// `window` in the middle of a frame of `n` elements.
Array frame_weights(Name name, const Array& window, std::optional<int64_t> n, DType dtype) {
  const int64_t spare = n.value_or(window.size()) - window.size();
  if (window.ndim() != 1 || spare < 0) {
    fail(name, ": received a window of shape ", window.shape(),
         ", expected a vector no longer than a frame");
  }
  return pad_last(astype(window, dtype), spare / 2, spare - spare / 2);
}

}  // namespace

Array window(WindowKind kind, int64_t length, bool periodic, DType dtype) {
  const Array t = window_points("window", length, periodic, dtype);
  const auto wave = [&](int k) { return cos(k * std::numbers::pi * t); };
  switch (kind) {
    case WindowKind::Bartlett: return astype(1 - abs(t), dtype);
    case WindowKind::Blackman: return astype(0.42 + 0.5 * wave(1) + 0.08 * wave(2), dtype);
    case WindowKind::Hamming: return astype(0.54 + 0.46 * wave(1), dtype);
    case WindowKind::Hann: break;
  }
  return astype(0.5 + 0.5 * wave(1), dtype);
}

Array kaiser(int64_t length, const Operand& beta, DType dtype) {
  const Array t = window_points("kaiser", length, false, dtype);
  const Array sharpness = stretch("kaiser", beta, t.dtype(), {});
  // Where I0 would overflow, its asymptotic series gives it without the factor exp(z).
  const double limit = t.dtype() == DType::Float64 ? 700 : 80;
  const auto reduced = [&](const Array& z) {
    const Array far = maximum(z, limit), r = 1 / (8 * far);
    const Array series = 1 + r * (1 + r * (4.5 + r * (37.5 + r * 459.375)));
    return where(z < limit, special::i0(minimum(z, limit)),
                 series * rsqrt(2 * std::numbers::pi * far));
  };
  const auto exponent = [&](const Array& z) { return where(z < limit, 0, z); };
  const Array top = abs(sharpness), z = top * sqrt(1 - t * t);
  const Array half = exp((exponent(z) - exponent(top)) / 2);
  return astype(reduced(z) * half / reduced(top) * half, dtype);
}

Complex stft(const Array& x, const Array& window, int64_t stride, std::optional<int64_t> n,
             bool center) {
  if (x.ndim() == 0) fail("stft: received a scalar, expected an array with an axis");
  const Array weights = frame_weights("stft", window, n, float_type(x.dtype()));
  const int64_t margin = weights.size() / 2;
  const Array signal = center ? pad_last(x, margin, margin, PadMode::Reflect) : x;
  return rfft(frame(signal, weights.size(), stride) * weights);
}

Array istft(const Complex& x, const Array& window, int64_t stride, std::optional<int64_t> n,
            bool center, std::optional<int64_t> length) {
  const Array frames = irfft(x, n.value_or(window.size()));
  const Array weights = frame_weights("istft", window, n, frames.dtype());
  const Array sums = overlap_add(frames * weights, stride);
  const Shape one_signal = part(frames.shape(), frames.ndim() - 2);
  const Array cover = overlap_add(broadcast_to(square(weights), one_signal), stride);
  const Array signal = sums / where(cover > 1e-10, cover, 1);
  const int64_t margin = center ? weights.size() / 2 : 0;
  if (!length)
    return subscript(signal, {Ellipsis{}, Slice{margin, signal.shape().back() - margin}});
  check_shape("istft", {*length});
  return subscript(pad_last(signal, 0, *length), {Ellipsis{}, Slice{margin, margin + *length}});
}

}  // namespace tindra::fourier
