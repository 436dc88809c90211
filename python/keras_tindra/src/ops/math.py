"""Special functions, and reductions over segments."""

from collections.abc import Callable
from typing import Any

import tindra
from keras_tindra.src.missing import missing_from
from keras_tindra.src.tensors import axes_of, cast, convert_to_tensor, unary
from tindra import Array

__getattr__ = missing_from("keras.ops")

erf = unary(tindra.erf)
erfc = unary(tindra.erfc)
erfinv = unary(tindra.erfinv)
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


segment_max = _by_segment(tindra.segment_max)
segment_min = _by_segment(tindra.segment_min)
segment_sum = _by_segment(tindra.segment_sum)


def logsumexp(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
    return tindra.logsumexp(convert_to_tensor(x), axis=axes_of(axis), keepdims=keepdims)


def in_top_k(targets: Any, predictions: Any, k: int) -> Array:
    scores = convert_to_tensor(predictions)
    own = tindra.take_along_axis(scores, cast(targets, "int32")[..., None], axis=-1)
    return (tindra.sum(scores > own, axis=-1) < k) & ~tindra.isnan(own[..., 0])
