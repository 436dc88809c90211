"""The Fourier transforms of `keras.ops.math`, which take complex numbers as pairs of tensors."""

from typing import Any

import tindra
from keras_tindra.src.tensors import cast, convert_to_tensor
from tindra import Array, fourier

_Pair = tuple[Array, Array]

_WINDOWS: list[Any] = ["hann", "hamming"]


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


def _window(operation: str, window: Any, length: int, fft_length: int, dtype: Any) -> Array:
    """With no window, the whole frame has ones."""
    if fft_length < length:
        raise ValueError(
            f"{operation}: `fft_length` must equal or exceed `sequence_length`, but received "
            f"{fft_length} and {length}"
        )
    if window is None:
        return tindra.ones(fft_length, dtype=dtype)
    if isinstance(window, str):
        if window not in _WINDOWS:
            raise ValueError(
                f"{operation}: received the window {window!r}. If a string is passed to `window`, "
                f"it must be one of {_WINDOWS}"
            )
        kind: Any = window
        return fourier.window(kind, length, periodic=True, dtype=dtype)
    weights = cast(window, dtype)
    if weights.shape != (length,):
        raise ValueError(
            f"{operation}: received a window of shape {weights.shape}. The shape of `window` must "
            f"be equal to ({length},)"
        )
    return weights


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
    weights = _window("stft", window, sequence_length, fft_length, signal.dtype)
    return fourier.stft(signal, weights, sequence_stride, n=fft_length, center=center)


def istft(
    x: Any,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    length: int | None = None,
    window: Any = "hann",
    center: bool = True,
) -> Array:
    real, imag = _parts("istft", x, 2)
    dtype = tindra.result_type(real, imag, 1.0)
    weights = _window("istft", window, sequence_length, fft_length, dtype)
    return fourier.istft(
        real, imag, weights, sequence_stride, n=fft_length, center=center, length=length
    )
