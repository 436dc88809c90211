"""`tf.signal`: its real functions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import tindra
from tindra import Array, fourier
from tindra.tf._refusals import chosen, missing_from
from tindra.tf._tensors import as_dtype, ints, op, tensor

__getattr__ = missing_from("signal")


def _window(kind: Any) -> Callable[..., Array]:
    def window(window_length: Any, periodic: bool = True, dtype: Any = tindra.float32) -> Array:
        # In TensorFlow a window of odd length is symmetric, whatever is asked for.
        is_periodic = periodic and int(window_length) % 2 == 0
        return fourier.window(kind, int(window_length), periodic=is_periodic, dtype=as_dtype(dtype))

    return op(window)


hamming_window = _window("hamming")
hann_window = _window("hann")


@op
def kaiser_window(window_length: Any, beta: float = 12.0, dtype: Any = tindra.float32) -> Array:
    return fourier.kaiser(int(window_length), beta, dtype=as_dtype(dtype))


@op
def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: int = -1,
) -> Array:
    x, length, step = tindra.moveaxis(tensor(signal), axis, -1), int(frame_length), int(frame_step)
    if pad_end:
        missing = max((x.shape[-1] - 1) // step * step + length - x.shape[-1], 0)
        x = tindra.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, missing)], constant_values=pad_value)
    first = axis % x.ndim
    return tindra.moveaxis(fourier.frame(x, length, step), (-2, -1), (first, first + 1))


@op
def overlap_and_add(signal: Any, frame_step: Any) -> Array:
    return fourier.overlap_add(tensor(signal), int(frame_step))


def _shift(sign: int) -> Callable[..., Array]:
    def shift(x: Any, axes: Any = None) -> Array:
        x = tensor(x)
        along = ints(range(x.ndim) if axes is None else axes)
        return tindra.roll(x, [sign * (x.shape[axis] // 2) for axis in along], axis=along)

    return op(shift)


fftshift = _shift(1)
ifftshift = _shift(-1)


@op
def dct(input: Any, type: int = 2, *, norm: str | None = None) -> Array:
    x = tensor(input)
    count = x.shape[-1]
    is_third = chosen("signal.dct", "type", type, {2: False, 3: True})
    basis = 2 * np.cos(np.outer(np.arange(count) + 0.5, np.arange(count)) * math.pi / count)
    if chosen("signal.dct", "norm", norm, {None: False, "ortho": True}):
        basis *= np.where(np.arange(count) == 0, 0.25 / count, 0.5 / count) ** 0.5
    elif is_third:
        basis[:, 0] = 1
    return tindra.matmul(x, tensor(basis.T if is_third else basis, x.dtype))


@op
def idct(input: Any, type: int = 2, *, norm: str | None = None) -> Array:
    return dct(input, chosen("signal.idct", "type", type, {2: 3, 3: 2}), norm=norm)


@op
def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any) -> Array:
    coefficients = dct(log_mel_spectrograms)
    return coefficients / math.sqrt(2 * coefficients.shape[-1])


@op
def linear_to_mel_weight_matrix(
    num_mel_bins: int = 20,
    num_spectrogram_bins: int = 129,
    sample_rate: float = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: Any = tindra.float32,
) -> Any:
    """Triangles of equal width on the mel scale, whose constant factor cancels."""
    bins = np.log1p(np.linspace(0, float(sample_rate) / 2, int(num_spectrogram_bins)) / 700)
    ends = np.log1p(np.array([lower_edge_hertz, upper_edge_hertz]) / 700)
    peaks, width = np.linspace(ends[0], ends[1], num_mel_bins + 2, retstep=True)
    return tensor(np.maximum(1 - abs(bins[:, None] - peaks[1:-1]) / width, 0), dtype)
