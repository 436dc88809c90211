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
    return cast(tindra.segment_prod(data, ids, count, mode=mode), data.dtype)


segment_max = _by_segment(tindra.segment_max)
segment_min = _by_segment(tindra.segment_min)
segment_prod = _by_segment(_segment_prod)
segment_sum = _by_segment(_segment_sum)


def logsumexp(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
    return tindra.logsumexp(convert_to_tensor(x), axis=axes_of(axis), keepdims=keepdims)


def top_k(x: Any, k: int, sorted: bool = True, is_stable: bool = True) -> tuple[Array, Array]:
    return tindra.top_k(convert_to_tensor(x), int(k))


def in_top_k(targets: Any, predictions: Any, k: int) -> Array:
    return tindra.in_top_k(convert_to_tensor(predictions), exact(targets, "in_top_k: targets"), k)


def cdist(x: Any, y: Any) -> Array:
    return tindra.cdist(convert_to_tensor(x), convert_to_tensor(y))


def _get_complex_tensor_from_tuple(x: Any) -> NoReturn:
    """`keras.ops.polar` ends here."""
    raise NotImplementedError(
        "The Tindra backend has no complex types. Keep the real and the imaginary parts in two "
        "tensors, as keras.ops.fft does."
    )
