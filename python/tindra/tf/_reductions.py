"""The part of `tf.math` that combines elements."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tindra
from tindra import Array
from tindra.tf._tensors import RaggedTensor, as_dtype, axes, host, op, tensor

# fmt: off
__all__ = [
    "argmax", "argmin", "bincount", "confusion_matrix", "count_nonzero", "cumprod", "cumsum",
    "cumulative_logsumexp", "in_top_k", "invert_permutation", "is_non_decreasing",
    "is_strictly_increasing", "reduce_all", "reduce_any", "reduce_euclidean_norm",
    "reduce_logsumexp", "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_std",
    "reduce_sum", "reduce_variance", "segment_max", "segment_mean", "segment_min", "segment_prod",
    "segment_sum", "top_k", "unsorted_segment_max", "unsorted_segment_mean", "unsorted_segment_min",
    "unsorted_segment_prod", "unsorted_segment_sqrt_n", "unsorted_segment_sum", "zero_fraction",
]
# fmt: on


def _reduction(f: Callable[..., Array]) -> Callable[..., Array]:
    """The result has the operand's type, where the engine would widen an integer."""

    def reduce(
        input_tensor: Any, axis: Any = None, keepdims: bool = False, name: Any = None
    ) -> Any:
        x = tensor(input_tensor)
        return tensor(f(x, axis=axes(axis), keepdims=keepdims), x.dtype)

    return reduce


def _mean(x: Any, **options: Any) -> Array:
    is_whole = x.dtype.is_integer
    return tindra.mean(tindra.astype(x, tindra.float64) if is_whole else x, **options)


reduce_all = _reduction(tindra.all)
reduce_any = _reduction(tindra.any)
reduce_euclidean_norm = _reduction(tindra.linalg.vector_norm)
reduce_logsumexp = _reduction(tindra.logsumexp)
reduce_max = _reduction(tindra.max)
reduce_mean = _reduction(_mean)
reduce_min = _reduction(tindra.min)
reduce_prod = _reduction(tindra.prod)
reduce_std = _reduction(tindra.std)
reduce_sum = _reduction(tindra.sum)
reduce_variance = _reduction(tindra.var)


def _position(f: Callable[..., Array]) -> Callable[..., Array]:
    def find(input: Any, axis: Any = None, output_type: Any = tindra.int64) -> Any:
        return tensor(f(tensor(input), axis=0 if axis is None else int(axis)), output_type)

    return op(find)


argmax = _position(tindra.argmax)
argmin = _position(tindra.argmin)


@op
def count_nonzero(
    input: Any, axis: Any = None, keepdims: bool | None = None, dtype: Any = tindra.int64
) -> Any:
    count = tindra.count_nonzero(tensor(input), axis=axes(axis), keepdims=bool(keepdims))
    return tensor(count, dtype)


@op
def zero_fraction(value: Any) -> Array:
    return tindra.mean(tensor(tensor(value) == 0, tindra.float32))


def _running(f: Callable[[Array], Array], identity: float) -> Callable[..., Array]:
    """`f` runs along the first axis."""

    def run(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False) -> Any:
        lines = tindra.moveaxis(tensor(x), int(axis), 0)
        totals = tensor(f(lines[::-1] if reverse else lines), lines.dtype)
        if exclusive:
            totals = tindra.concat([tindra.full_like(totals[:1], identity), totals[:-1]])
        return tindra.moveaxis(totals[::-1] if reverse else totals, 0, int(axis))

    return op(run)


def _running_logsumexp(x: Array) -> Any:
    rest = tindra.scan(lambda total, row: (tindra.logaddexp(total, row),) * 2, x[0], x[1:])[1]
    return tindra.concat([x[:1], rest])


cumprod = _running(lambda x: tindra.cumulative_prod(x, axis=0), 1)
cumsum = _running(lambda x: tindra.cumulative_sum(x, axis=0), 0)
cumulative_logsumexp = _running(_running_logsumexp, -tindra.inf)


def _segments(f: Callable[..., Array], empty: Callable[[Any], Any] | None = None) -> Any:
    """A row with a negative id is dropped. `empty` gives the value of a segment with no rows."""

    def combine(data: Any, segment_ids: Any, num_segments: Any) -> Any:
        x, ids, count = tensor(data), tensor(segment_ids), int(num_segments)
        rows = tindra.reshape(x, (ids.size, *x.shape[ids.ndim :]))
        # Dropped rows get a segment of their own, so that an id that is too large is still refused.
        ids = tindra.where(ids < 0, 0, ids + 1).ravel()
        result = tensor(f(rows, ids, count + 1), x.dtype)
        if empty is not None:
            result = tindra.where(_sizes(rows, ids, count + 1) > 0, result, empty(x.dtype))
        return result[1:]

    return op(combine)


def _sizes(rows: Array, ids: Array, count: int) -> Array:
    ones = tindra.ones((len(rows), *[1] * (rows.ndim - 1)), dtype=rows.dtype)
    return tindra.segment_sum(ones, ids, count)


def _averaged(power: float) -> Callable[..., Array]:
    return lambda *args: tindra.segment_sum(*args) / tindra.maximum(_sizes(*args), 1) ** power


def _sorted(f: Callable[..., Array]) -> Callable[..., Array]:
    return op(lambda data, segment_ids: f(data, segment_ids, host(segment_ids).max(initial=-1) + 1))


unsorted_segment_max = _segments(tindra.segment_max, lambda dtype: dtype.min)
unsorted_segment_mean = _segments(_averaged(1))
unsorted_segment_min = _segments(tindra.segment_min, lambda dtype: dtype.max)
unsorted_segment_prod = _segments(tindra.segment_prod)
unsorted_segment_sqrt_n = _segments(_averaged(0.5))
unsorted_segment_sum = _segments(tindra.segment_sum)
segment_max = _sorted(_segments(tindra.segment_max, lambda dtype: 0))
segment_mean = _sorted(unsorted_segment_mean)
segment_min = _sorted(_segments(tindra.segment_min, lambda dtype: 0))
segment_prod = _sorted(unsorted_segment_prod)
segment_sum = _sorted(unsorted_segment_sum)


@op
def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = tindra.int32,
    *,
    axis: int | None = None,
    binary_output: bool = False,
) -> Any:
    ids = arr.to_tensor(-1) if isinstance(arr, RaggedTensor) else tensor(arr)
    if axis not in (None, 0, -1):
        raise ValueError(f"tf.math.bincount: received axis={axis}, expected None, 0 or -1")
    if minlength is not None and maxlength is not None and int(minlength) >= int(maxlength):
        length = int(maxlength)
    else:
        length = max(int(host(ids).max(initial=-1)) + 1, int(minlength or 0))
        length = length if maxlength is None else min(length, int(maxlength))
    amounts = tindra.ones(ids.shape, dtype=as_dtype(dtype)) if weights is None else tensor(weights)
    rows = ids.shape[0] if axis == -1 and ids.ndim == 2 else None
    bins = ids + tindra.arange(rows)[:, None] * length if rows is not None else ids
    bins = tindra.where((ids >= 0) & (ids < length), bins, -1)
    totals = unsorted_segment_sum(amounts, bins, (rows or 1) * length)
    totals = totals if rows is None else totals[: rows * length].reshape(rows, length)
    return tensor(totals != 0, amounts.dtype) if binary_output else totals


@op
def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    weights: Any = None,
    dtype: Any = tindra.int32,
) -> Array:
    columns = [tensor(tensor(x), tindra.int64).ravel() for x in (labels, predictions)]
    places = tindra.stack(columns, axis=1)
    count = int(host(places).max() + 1 if num_classes is None else num_classes)
    amounts = tensor(tensor(1 if weights is None else weights), dtype)
    return tindra.scatter_nd(places, tindra.broadcast_to(amounts, len(places)), (count, count))


class TopK(NamedTuple):
    values: Array
    indices: Array


@op
def top_k(input: Any, k: Any = 1, sorted: bool = True, index_type: Any = tindra.int32) -> TopK:
    values, indices = tindra.top_k(tensor(input), int(k))
    return TopK(values, tensor(indices, index_type))


@op
def in_top_k(targets: Any, predictions: Any, k: Any) -> Array:
    return tindra.in_top_k(tensor(predictions), tensor(targets), int(k))


@op
def invert_permutation(x: Any) -> Any:
    return tensor(tindra.argsort(tensor(x)), tensor(x).dtype)


@op
def is_non_decreasing(x: Any) -> Array:
    flat = tensor(x).ravel()
    return tindra.all(flat[1:] >= flat[:-1])


@op
def is_strictly_increasing(x: Any) -> Array:
    flat = tensor(x).ravel()
    return tindra.all(flat[1:] > flat[:-1])
