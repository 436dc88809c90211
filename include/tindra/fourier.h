/// Fourier transforms and frames, along the last axis. A transform of any length n takes time in
/// O(n log n). Integers give the default float, and 16-bit floats are transformed in float32.
#pragma once

#include <cstdint>
#include <optional>

#include "tindra/defaults.h"
#include "tindra/ops/arguments.h"

namespace tindra::fourier {

/// Complex numbers, as two arrays of one shape.
struct Complex {
  Array real;
  Array imag;
};

/// Element k is the sum over t of x[t] exp(-2 pi i k t / n).
Complex fft(const Complex& x);
/// Its inverse, which divides by n.
Complex ifft(const Complex& x);

/// The first n / 2 + 1 elements of the `fft` of a real `x`, which is first cut or padded with zeros
/// to `n` elements if that is given.
Complex rfft(const Array& x, std::optional<std::int64_t> n = {});
/// Its inverse, of `n` elements: by default 2 (m - 1) for m of `x`. It cuts or pads `x` to
/// n / 2 + 1 elements, and ignores the imaginary parts that a real signal cannot have.
Array irfft(const Complex& x, std::optional<std::int64_t> n = {});

/// Replaces the last axis by two: frames, and the `length` elements of each. Frame i starts at
/// element i * stride. Those that would run past the end are left out.
Array frame(const Array& x, std::int64_t length, std::int64_t stride);
/// The transpose of `frame`: adds each frame to the result where it starts. The result ends with
/// the last frame.
Array overlap_add(const Array& frames, std::int64_t stride);

enum class WindowKind : std::uint8_t { Bartlett, Blackman, Hamming, Hann };

/// A symmetric window, or if `periodic`, one that is a point longer without its last point. A
/// window of one point has the value of the middle.
Array window(WindowKind kind, std::int64_t length, bool periodic = false,
             DType dtype = default_float());
/// The symmetric Kaiser window, which narrows as `beta` grows.
Array kaiser(std::int64_t length, const Operand& beta, DType dtype = default_float());

/// The `rfft` of each frame of `n` elements, weighted by the vector `window` in its middle. By
/// default a frame is as long as that. With `center`, frame i has its middle at element i * stride,
/// and `x` is reflected at its ends.
Complex stft(const Array& x, const Array& window, std::int64_t stride,
             std::optional<std::int64_t> n = {}, bool center = true);
/// The signal whose `stft` is nearest to `x`, cut or padded with zeros to any given `length`.
Array istft(const Complex& x, const Array& window, std::int64_t stride,
            std::optional<std::int64_t> n = {}, bool center = true,
            std::optional<std::int64_t> length = {});

}  // namespace tindra::fourier
