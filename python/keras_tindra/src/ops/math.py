"""Special functions, reductions over segments, and rankings."""

from collections.abc import Callable
from typing import Any, NoReturn

import tindra
from keras_tindra.src.labels import exact
from keras_tindra.src.missing import missing_from
from keras_tindra.src.ops.fourier import (  # noqa: F401
    extract_sequences,
    fft,
    fft2,
    ifft2,
    irfft,
    istft,
    rfft,
    stft,
)
from keras_tindra.src.ops.totals import totalled
from keras_tindra.src.tensors import axes_of, binary, cast, convert_to_tensor, unary
from tindra import Array

__getattr__ = missing_from("keras.ops")

erf = unary(tindra.erf)
erfc = unary(tindra.erfc)
erfinv = unary(tindra.erfinv)
gammainc = binary(tindra.special.gammainc)
lgamma = unary(tindra.special.lgamma)
logdet = unary(lambda x: tindra.linalg.slogdet(x).logabsdet)
rsqrt = unary(tindra.rsqrt)


def _by_segment(reduction: Callable[..., Array]) -> Callable[..., Array]:
    def reduce(
        data: Any, segment_ids: Any, num_segments: int | None = None, sorted: bool = False
    ) -> Array:
        ids = convert_to_tensor(segment_ids)
        count = int(tindra.max(ids)) + 1 if num_segments is None else int(num_segments)
        # Keras's confusion-matrix metrics pass -1 for a value that is to be left out.
        return reduction(convert_to_tensor(data), ids, count, mode="drop")

    return reduce


def _segment_sum(data: Array, ids: Array, count: int, mode: Any) -> Array:
    return totalled("segment_sum", lambda x: tindra.segment_sum(x, ids, count, mode=mode), data)


def _segment_prod(data: Array, ids: Array, count: int, mode: Any) -> Array:
    ones = tindra.ones((count, *data.shape[ids.ndim :]), dtype=data.dtype)
    rows = tindra.where(ids < 0, count, cast(ids, "int64"))  # `scatter` would count from the end.
    return tindra.scatter(ones, rows, data, combine="multiply", mode=mode)


segment_max = _by_segment(tindra.segment_max)
segment_min = _by_segment(tindra.segment_min)
segment_prod = _by_segment(_segment_prod)
segment_sum = _by_segment(_segment_sum)


def logsumexp(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
    return tindra.logsumexp(convert_to_tensor(x), axis=axes_of(axis), keepdims=keepdims)


def top_k(x: Any, k: int, sorted: bool = True, is_stable: bool = True) -> tuple[Array, Array]:
    values, k = convert_to_tensor(x), int(k)
    if values.ndim == 0 or not 0 <= k <= values.shape[-1]:
        raise ValueError(
            f"top_k: received k={k} for shape {values.shape}, expected one from 0 to the extent of "
            "the last axis"
        )
    indices = tindra.argsort(values, descending=True)[..., :k]
    return tindra.take_along_axis(values, indices, axis=-1), indices


def in_top_k(targets: Any, predictions: Any, k: int) -> Array:
    """A target that is out of range, as an ignored class may be, is not among them."""
    scores, labels = convert_to_tensor(predictions), exact(targets, "in_top_k: targets")
    own = tindra.take_along_axis(scores, labels[..., None], axis=-1, mode="drop")
    is_class = (labels >= 0) & (labels < scores.shape[-1])
    return is_class & (tindra.sum(scores > own, axis=-1) < k) & ~tindra.isnan(own[..., 0])


def cdist(x: Any, y: Any) -> Array:
    a, b = convert_to_tensor(x), convert_to_tensor(y)
    if min(a.ndim, b.ndim) < 2 or a.shape[-1] != b.shape[-1]:
        raise ValueError(
            f"cdist: received shapes {a.shape} and {b.shape}, expected (..., m, d) and (..., n, d)"
        )
    return tindra.linalg.vector_norm(a[..., :, None, :] - b[..., None, :, :], axis=-1)


def _get_complex_tensor_from_tuple(x: Any) -> NoReturn:
    """`keras.ops.polar` ends here."""
    raise NotImplementedError(
        "The Tindra backend has no complex types. Keep the real and the imaginary parts in two "
        "tensors, as keras.ops.fft does."
    )
