/// The `fft` extension of the array API standard: Fourier transforms of complex arrays.
///
/// Real operands are taken for complex ones, integers for the default float, and 16-bit floats for
/// float32. An axis is first cut or padded with zeros to the length `n`, or to its own among
/// `lengths`, where -1 leaves it as it is. `axes` are by default all, or as many of the last as
/// there are `lengths`.
#pragma once

#include <cstdint>
#include <optional>

#include "tindra/defaults.h"
#include "tindra/ops/arguments.h"

namespace tindra::fft {

/// Which direction divides by the length. `Ortho` divides both by its square root.
enum class Norm : std::uint8_t { Backward, Ortho, Forward };

using Length = std::optional<std::int64_t>;
using Lengths = std::optional<Shape>;

/// Element k is the sum over t of x[t] exp(-2 pi i k t / n).
Array fft(const Array& x, Length n = {}, std::int64_t axis = -1, Norm norm = {});
Array ifft(const Array& x, Length n = {}, std::int64_t axis = -1, Norm norm = {});
/// The first n / 2 + 1 elements of the `fft` of a real `x`.
Array rfft(const Array& x, Length n = {}, std::int64_t axis = -1, Norm norm = {});
/// Its inverse, of `n` real elements: by default 2 (m - 1) for m of `x`.
Array irfft(const Array& x, Length n = {}, std::int64_t axis = -1, Norm norm = {});
/// The `fft`, which is real, of the Hermitian signal of `n` elements whose first half is `x`.
Array hfft(const Array& x, Length n = {}, std::int64_t axis = -1, Norm norm = {});
Array ihfft(const Array& x, Length n = {}, std::int64_t axis = -1, Norm norm = {});

/// The same along several axes. The real transform is along the last of them.
Array fftn(const Array& x, const Lengths& lengths = {}, const Axes& axes = {}, Norm norm = {});
Array ifftn(const Array& x, const Lengths& lengths = {}, const Axes& axes = {}, Norm norm = {});
Array rfftn(const Array& x, const Lengths& lengths = {}, const Axes& axes = {}, Norm norm = {});
Array irfftn(const Array& x, const Lengths& lengths = {}, const Axes& axes = {}, Norm norm = {});

/// The frequency of each element of an `fft` or an `rfft` of `n` samples that are `spacing` apart.
Array fftfreq(std::int64_t n, double spacing = 1, DType dtype = default_float());
Array rfftfreq(std::int64_t n, double spacing = 1, DType dtype = default_float());

/// Moves frequency 0 to the middle of each of `axes`, or back.
Array fftshift(const Array& x, const Axes& axes = {});
Array ifftshift(const Array& x, const Axes& axes = {});

}  // namespace tindra::fft
