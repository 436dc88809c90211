// Complex arrays, axes and scales around the transforms of fourier.cpp.
#include "tindra/fft.h"

#include <cmath>

#include "ops/support.h"
#include "tindra/fourier.h"

namespace tindra::fft {
namespace {

enum class Kind : std::uint8_t { Forward, Inverse, FromReal, ToReal };

bool is_inverse(Kind kind) { return kind == Kind::Inverse || kind == Kind::ToReal; }

Norm opposite(Norm norm) {
  if (norm == Norm::Ortho) return norm;
  return norm == Norm::Forward ? Norm::Backward : Norm::Forward;
}

// What `norm` asks for, beside the 1 / n that the inverses of `fourier` have already.
double scale_for(Kind kind, Norm norm, int64_t length) {
  if (norm == Norm::Backward) return 1;
  const auto n = static_cast<double>(length);
  const double divisor = norm == Norm::Ortho ? std::sqrt(n) : n;
  return is_inverse(kind) ? divisor : 1 / divisor;
}

void require_length(Name name, int64_t n) {
  if (n < 1) fail(name, ": received a length of ", n, ", expected at least 1");
  check_shape(name, {n});
}

Array resized(const Array& x, int64_t n) {
  PadWidths widths(x.shape().size());
  widths.back().second = std::max<int64_t>(n - x.shape().back(), 0);
  return subscript(pad(x, widths), {Ellipsis{}, Slice{0, n}});
}

Array along_last_axis(Kind kind, const Array& x, int64_t n) {
  const auto parts = [](const Array& z) {
    return fourier::Complex{wide_floats(real(z)), wide_floats(imag(z))};
  };
  if (kind == Kind::ToReal) return fourier::irfft(parts(x), n);
  const fourier::Complex y = kind == Kind::FromReal  ? fourier::rfft(wide_floats(x), n)
                             : kind == Kind::Forward ? fourier::fft(parts(resized(x, n)))
                                                     : fourier::ifft(parts(resized(x, n)));
  return make_complex(y.real, y.imag);
}

Array along_axis(Name name, Kind kind, const Array& x, Length n, int64_t axis, Norm norm) {
  if (kind == Kind::FromReal) require_real(name, x.dtype());
  const int64_t extent = x.shape()[resolve_axis(name, axis, x.shape().size())];
  const int64_t length = n.value_or(kind == Kind::ToReal ? 2 * (extent - 1) : extent);
  require_length(name, length);
  const Array y = along_last_axis(kind, moveaxis(x, axis, -1), length);
  return moveaxis(y * scale_for(kind, norm, length), -1, axis);
}

// The last axis is transformed as `kind` says, and the others as complex ones.
Array along_several(Name name, Kind kind, const Array& x, const Lengths& lengths, const Axes& axes,
                    Norm norm) {
  Integers along = resolve_axes(name, axes, x.shape().size());
  if (lengths && !axes.list() && lengths->size() < along.size())
    along = part(along, along.size() - lengths->size());
  if (lengths && lengths->size() != along.size())
    fail(name, ": received lengths ", *lengths, " for axes ", along, ", expected one for each");
  if (along.empty()) {
    if (kind == Kind::FromReal || kind == Kind::ToReal)
      fail(name, ": received no axis of shape ", x.shape(), ", expected at least one");
    return make_complex(real(x), imag(x));
  }
  const auto step = [&](Kind how, const Array& z, std::size_t i) {
    Length n;
    if (lengths) n = (*lengths)[i] == -1 ? x.shape()[along[i]] : (*lengths)[i];
    return along_axis(name, how, z, n, along[i], norm);
  };
  const std::size_t last = along.size() - 1;
  Array y = is_inverse(kind) ? x : step(kind, x, last);
  for (std::size_t i = 0; i < last; ++i)
    y = step(is_inverse(kind) ? Kind::Inverse : Kind::Forward, y, i);
  return is_inverse(kind) ? step(kind, y, last) : y;
}

Array frequencies(Name name, const Array& cycles, int64_t n, double spacing, DType dtype) {
  if (!is_floating(require_real(name, dtype)))
    fail<TypeError>(name, ": received dtype ", dtype, ", expected a floating-point type");
  return astype(convert(name, cycles, working_type(dtype)) / (static_cast<double>(n) * spacing),
                dtype);
}

Array rolled_by_halves(Name name, const Array& x, const Axes& axes, int64_t direction) {
  Array result = x;
  for (const int64_t axis : resolve_axes(name, axes, x.shape().size()))
    result = roll(result, {direction * (x.shape()[axis] / 2)}, axis);
  return result;
}

}  // namespace

Array fft(const Array& x, Length n, int64_t axis, Norm norm) {
  return along_axis("fft", Kind::Forward, x, n, axis, norm);
}

Array ifft(const Array& x, Length n, int64_t axis, Norm norm) {
  return along_axis("ifft", Kind::Inverse, x, n, axis, norm);
}

Array rfft(const Array& x, Length n, int64_t axis, Norm norm) {
  return along_axis("rfft", Kind::FromReal, x, n, axis, norm);
}

Array irfft(const Array& x, Length n, int64_t axis, Norm norm) {
  return along_axis("irfft", Kind::ToReal, x, n, axis, norm);
}

Array hfft(const Array& x, Length n, int64_t axis, Norm norm) {
  return along_axis("hfft", Kind::ToReal, conj(x), n, axis, opposite(norm));
}

Array ihfft(const Array& x, Length n, int64_t axis, Norm norm) {
  return conj(along_axis("ihfft", Kind::FromReal, x, n, axis, opposite(norm)));
}

Array fftn(const Array& x, const Lengths& lengths, const Axes& axes, Norm norm) {
  return along_several("fftn", Kind::Forward, x, lengths, axes, norm);
}

Array ifftn(const Array& x, const Lengths& lengths, const Axes& axes, Norm norm) {
  return along_several("ifftn", Kind::Inverse, x, lengths, axes, norm);
}

Array rfftn(const Array& x, const Lengths& lengths, const Axes& axes, Norm norm) {
  return along_several("rfftn", Kind::FromReal, x, lengths, axes, norm);
}

Array irfftn(const Array& x, const Lengths& lengths, const Axes& axes, Norm norm) {
  return along_several("irfftn", Kind::ToReal, x, lengths, axes, norm);
}

Array fftfreq(int64_t n, double spacing, DType dtype) {
  require_length("fftfreq", n);
  const Array k = positions({n}, 0);
  return frequencies("fftfreq", where(k < (n + 1) / 2, k, k - n), n, spacing, dtype);
}

Array rfftfreq(int64_t n, double spacing, DType dtype) {
  require_length("rfftfreq", n);
  return frequencies("rfftfreq", positions({n / 2 + 1}, 0), n, spacing, dtype);
}

Array fftshift(const Array& x, const Axes& axes) {
  return rolled_by_halves("fftshift", x, axes, 1);
}

Array ifftshift(const Array& x, const Axes& axes) {
  return rolled_by_halves("ifftshift", x, axes, -1);
}

}  // namespace tindra::fft
