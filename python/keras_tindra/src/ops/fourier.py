"""The Fourier transforms of `keras.ops.math`, which take complex numbers as pairs of tensors."""

from math import pi
from typing import Any

import tindra
from keras_tindra.src.tensors import cast, convert_to_tensor
from tindra import Array, fourier

_Pair = tuple[Array, Array]

# Each is a - (1 - a) cos(angle), over one period.
_COSINE_WINDOWS = {"hann": 0.5, "hamming": 0.54}


def _parts(operation: str, x: Any, rank: int = 1) -> _Pair:
    if not isinstance(x, (tuple, list)) or len(x) != 2:
        raise ValueError(
            f"{operation}: received {type(x).__name__}, expected a tuple of two tensors, the real "
            "and the imaginary parts"
        )
    real, imag = map(convert_to_tensor, x)
    if real.ndim < rank:
        raise ValueError(f"{operation}: received shape {real.shape}, expected {rank} or more axes")
    return real, imag


def _optional_int(n: Any) -> int | None:
    return None if n is None else int(n)


def _pad_last(x: Array, before: int, after: int, mode: Any = "constant") -> Array:
    return tindra.pad(x, [(0, 0)] * (x.ndim - 1) + [(before, after)], mode=mode)


def fft(x: Any) -> _Pair:
    return fourier.fft(*_parts("fft", x))


def fft2(x: Any) -> _Pair:
    real, imag = fourier.fft(*_parts("fft2", x, 2))
    real, imag = fourier.fft(real.mT, imag.mT)
    return real.mT, imag.mT


def ifft2(x: Any) -> _Pair:
    real, imag = fourier.ifft(*_parts("ifft2", x, 2))
    real, imag = fourier.ifft(real.mT, imag.mT)
    return real.mT, imag.mT


def rfft(x: Any, fft_length: Any = None) -> _Pair:
    return fourier.rfft(convert_to_tensor(x), _optional_int(fft_length))


def irfft(x: Any, fft_length: Any = None) -> Array:
    return fourier.irfft(*_parts("irfft", x), _optional_int(fft_length))


def extract_sequences(x: Any, sequence_length: int, sequence_stride: int) -> Array:
    return fourier.frame(convert_to_tensor(x), int(sequence_length), int(sequence_stride))


def _window(operation: str, window: Any, length: int, fft_length: int, like: Array) -> Array:
    """The weights of a frame: `window` in its middle, or else ones throughout."""
    if fft_length < length:
        raise ValueError(
            f"{operation}: `fft_length` must equal or exceed `sequence_length`, but received "
            f"{fft_length} and {length}"
        )
    if window is None:
        return tindra.ones(fft_length, dtype=like.dtype)
    if isinstance(window, str):
        if window not in _COSINE_WINDOWS:
            raise ValueError(
                f"{operation}: received the window {window!r}. If a string is passed to `window`, "
                f"it must be one of {list(_COSINE_WINDOWS)}"
            )
        a = _COSINE_WINDOWS[window] if length > 1 else 1.0  # One point would else be lost.
        steps = tindra.arange(length, dtype=tindra.result_type(like, tindra.float32))
        window = a - (1 - a) * tindra.cos(steps * (2 * pi / length))
    weights = cast(window, like.dtype.name)
    if weights.shape != (length,):
        raise ValueError(
            f"{operation}: received a window of shape {weights.shape}. The shape of `window` must "
            f"be equal to ({length},)"
        )
    spare = fft_length - length
    return _pad_last(weights, spare // 2, spare - spare // 2)


def stft(
    x: Any,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    window: Any = "hann",
    center: bool = True,
) -> _Pair:
    signal = convert_to_tensor(x)
    if not tindra.isdtype(signal.dtype, "real floating"):
        raise TypeError(
            f"stft: received {signal.dtype.name}, expected floats, such as `float32` or `float64`"
        )
    weights = _window("stft", window, sequence_length, fft_length, signal)
    if center:
        signal = _pad_last(signal, fft_length // 2, fft_length // 2, "reflect")
    return fourier.rfft(fourier.frame(signal, fft_length, sequence_stride) * weights)


def istft(
    x: Any,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    length: int | None = None,
    window: Any = "hann",
    center: bool = True,
) -> Array:
    """The signal whose `stft` is nearest to `x`."""
    frames = fourier.irfft(*_parts("istft", x, 2), fft_length)
    weights = _window("istft", window, sequence_length, fft_length, frames)
    signal = fourier.overlap_add(frames * weights, sequence_stride)
    squares = tindra.broadcast_to(tindra.square(weights), frames.shape[-2:])
    cover = fourier.overlap_add(squares, sequence_stride)
    signal = signal / tindra.where(cover > 1e-10, cover, 1)
    margin = fft_length // 2 if center else 0
    if length is None:
        return signal[..., margin : signal.shape[-1] - margin]
    return _pad_last(signal, 0, length)[..., margin : margin + length]
