"""`tf.signal`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import tindra
from tindra import Array, fourier
from tindra.tf._documenting import documented, name_functions
from tindra.tf._refusals import chosen, missing_from
from tindra.tf._tensors import as_dtype, axes, ints, op, tensor

__getattr__ = missing_from("signal")


def _window(kind: Any) -> Callable[..., Array]:
    def window(window_length: Any, periodic: bool = True, dtype: Any = tindra.float32) -> Array:
        # In TensorFlow a window of odd length is symmetric, whatever is asked for.
        is_periodic = periodic and int(window_length) % 2 == 0
        return fourier.window(kind, int(window_length), periodic=is_periodic, dtype=as_dtype(dtype))

    return op(window)


hamming_window = documented(
    _window("hamming"),
    "The Hamming window of `window_length` points of `dtype`, `periodic` or symmetric.",
)
hann_window = documented(
    _window("hann"),
    "The Hann window of `window_length` points of `dtype`, `periodic` or symmetric.",
)


@op
def kaiser_window(window_length: Any, beta: float = 12.0, dtype: Any = tindra.float32) -> Array:
    """The Kaiser window of `window_length` points of `dtype`, which narrows as `beta` grows."""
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
    """Cuts `signal` along `axis` into frames of `frame_length`, `frame_step` apart.

    `pad_end` completes the last ones with `pad_value`.
    """
    x, length, step = tindra.moveaxis(tensor(signal), axis, -1), int(frame_length), int(frame_step)
    if pad_end:
        missing = max((x.shape[-1] - 1) // step * step + length - x.shape[-1], 0)
        x = tindra.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, missing)], constant_values=pad_value)
    first = axis % x.ndim
    empty = tindra.zeros((*x.shape[:-1], 0, length), dtype=x.dtype)
    frames = empty if x.shape[-1] < length else fourier.frame(x, length, step)
    return tindra.moveaxis(frames, (-2, -1), (first, first + 1))


@op
def overlap_and_add(signal: Any, frame_step: Any) -> Array:
    """Adds up the frames in `signal`, placed `frame_step` apart."""
    return fourier.overlap_add(tensor(signal), int(frame_step))


def _described(f: Callable[..., Array], rank: int) -> str:
    axes = "axis" if rank == 1 else f"{rank} axes"
    return f"`tindra.fft.{f.__name__}` along the last {axes}"


def _transform(f: Callable[..., Array], rank: int) -> Callable[..., Array]:
    transform = op(lambda input: f(tensor(input), axes=range(-rank, 0)))
    return documented(transform, f"{_described(f, rank)} of `input`.")


def _real_transform(f: Callable[..., Array], rank: int) -> Callable[..., Array]:
    transform = op(
        lambda input_tensor, fft_length=None: f(
            tensor(input_tensor), s=axes(fft_length), axes=range(-rank, 0)
        )
    )
    return documented(transform, f"{_described(f, rank)} of `input_tensor`, at `fft_length`.")


fft, fft2d, fft3d = (_transform(tindra.fft.fftn, rank) for rank in (1, 2, 3))
ifft, ifft2d, ifft3d = (_transform(tindra.fft.ifftn, rank) for rank in (1, 2, 3))
rfft, rfft2d, rfft3d = (_real_transform(tindra.fft.rfftn, rank) for rank in (1, 2, 3))
irfft, irfft2d, irfft3d = (_real_transform(tindra.fft.irfftn, rank) for rank in (1, 2, 3))


def _length(fft_length: Any, frame_length: Any) -> int:
    """By default, the next power of two."""
    return 1 << (int(frame_length) - 1).bit_length() if fft_length is None else int(fft_length)


def _windowed(frames: Array, window_fn: Any) -> Array:
    return frames if window_fn is None else frames * window_fn(frames.shape[-1], dtype=frames.dtype)


@op
def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Any = hann_window,
    pad_end: bool = False,
) -> Array:
    """The spectra of the frames of `signals`, of `frame_length` and `frame_step`, weighted by
    `window_fn` and padded to `fft_length`.

    `pad_end` completes the last frames.
    """
    frames = _windowed(frame(signals, frame_length, frame_step, pad_end), window_fn)
    return rfft(frames, [_length(fft_length, frame_length)])


@op
def inverse_stft(
    stfts: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Any = hann_window,
) -> Array:
    """The signal from `stfts` of `fft_length`, whose frames have `frame_length` and `frame_step`,
    and are weighted by `window_fn`.
    """
    frames = irfft(stfts, [_length(fft_length, frame_length)])[..., : int(frame_length)]
    widths = [(0, 0)] * (frames.ndim - 1) + [(0, int(frame_length) - frames.shape[-1])]
    return overlap_and_add(_windowed(tindra.pad(frames, widths), window_fn), frame_step)


@op
def inverse_stft_window_fn(frame_step: Any, forward_window_fn: Any = hann_window) -> Any:
    """The window that undoes `forward_window_fn` at `frame_step`, wherever all the frames that
    could overlap do.
    """

    def window(frame_length: Any, dtype: Any) -> Any:
        forward, step = forward_window_fn(frame_length, dtype=dtype), int(frame_step)
        phases = tindra.arange(len(forward)) % step
        return forward / tindra.segment_sum(forward * forward, phases, step)[phases]

    return window


def _shift(sign: int) -> Callable[..., Array]:
    def shift(x: Any, axes: Any = None) -> Array:
        x = tensor(x)
        along = ints(range(x.ndim) if axes is None else axes)
        return tindra.roll(x, [sign * (x.shape[axis] // 2) for axis in along], axis=along)

    return op(shift)


fftshift = documented(_shift(1), "Moves frequency 0 of `x` to the middle of `axes`.")
ifftshift = documented(_shift(-1), "Moves frequency 0 of `x` back from the middle of `axes`.")


@op
def dct(input: Any, type: int = 2, *, norm: str | None = None) -> Array:
    """The discrete cosine transform of that `type`, of the last axis of `input`.

    `norm` may be "ortho".
    """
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
    """The inverse of the `dct` of that `type` and `norm`, of `input`."""
    return dct(input, chosen("signal.idct", "type", type, {2: 3, 3: 2}), norm=norm)


@op
def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any) -> Array:
    """The cepstral coefficients of `log_mel_spectrograms`."""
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
    """The matrix of `dtype` from `num_spectrogram_bins` at `sample_rate` to `num_mel_bins`.

    They are triangles of equal width on the mel scale, from `lower_edge_hertz` to
    `upper_edge_hertz`.
    """
    bins = np.log1p(np.linspace(0, float(sample_rate) / 2, int(num_spectrogram_bins)) / 700)
    ends = np.log1p(np.array([lower_edge_hertz, upper_edge_hertz]) / 700)
    peaks, width = np.linspace(ends[0], ends[1], num_mel_bins + 2, retstep=True)
    return tensor(np.maximum(1 - abs(bins[:, None] - peaks[1:-1]) / width, 0), dtype)


name_functions(globals())
