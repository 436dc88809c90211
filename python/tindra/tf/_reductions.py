"""The part of `tf.math` that combines elements."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tindra
from tindra import Array
from tindra.tf._documenting import documented, name_functions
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


reduce_all = documented(
    _reduction(tindra.all),
    "The logical and of `input_tensor` along `axis`, which stays if `keepdims`.",
)
reduce_any = documented(
    _reduction(tindra.any),
    "The logical or of `input_tensor` along `axis`, which stays if `keepdims`.",
)
reduce_euclidean_norm = documented(
    _reduction(tindra.linalg.vector_norm),
    "The Euclidean norm of `input_tensor` along `axis`, which stays if `keepdims`.",
)
reduce_logsumexp = documented(
    _reduction(tindra.logsumexp),
    "The logsumexp of `input_tensor` along `axis`, which stays if `keepdims`.",
)
reduce_max = documented(
    _reduction(tindra.max), "The maximum of `input_tensor` along `axis`, which stays if `keepdims`."
)
reduce_mean = documented(
    _reduction(_mean), "The mean of `input_tensor` along `axis`, which stays if `keepdims`."
)
reduce_min = documented(
    _reduction(tindra.min), "The minimum of `input_tensor` along `axis`, which stays if `keepdims`."
)
reduce_prod = documented(
    _reduction(tindra.prod),
    "The product of `input_tensor` along `axis`, which stays if `keepdims`.",
)
reduce_std = documented(
    _reduction(tindra.std),
    "The standard deviation of `input_tensor` along `axis`, which stays if `keepdims`.",
)
reduce_sum = documented(
    _reduction(tindra.sum), "The sum of `input_tensor` along `axis`, which stays if `keepdims`."
)
reduce_variance = documented(
    _reduction(tindra.var),
    "The variance of `input_tensor` along `axis`, which stays if `keepdims`.",
)


def _position(f: Callable[..., Array]) -> Callable[..., Array]:
    def find(input: Any, axis: Any = None, output_type: Any = tindra.int64) -> Any:
        return tensor(f(tensor(input), axis=0 if axis is None else int(axis)), output_type)

    return op(find)


argmax = documented(
    _position(tindra.argmax),
    "The position of the largest of `input` along `axis`, as `output_type`.",
)
argmin = documented(
    _position(tindra.argmin),
    "The position of the smallest of `input` along `axis`, as `output_type`.",
)


@op
def count_nonzero(
    input: Any, axis: Any = None, keepdims: bool | None = None, dtype: Any = tindra.int64
) -> Any:
    """How many of `input` along `axis` are not zero, as `dtype`. `keepdims` keeps the axes."""
    count = tindra.count_nonzero(tensor(input), axis=axes(axis), keepdims=bool(keepdims))
    return tensor(count, dtype)


@op
def zero_fraction(value: Any) -> Array:
    """The share of the elements of `value` that are zero."""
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


cumprod = documented(
    _running(lambda x: tindra.cumulative_prod(x, axis=0), 1),
    "The running products of `x` along `axis`, from the end if `reverse`, and each without its "
    "own element if `exclusive`.",
)
cumsum = documented(
    _running(lambda x: tindra.cumulative_sum(x, axis=0), 0),
    "The running sums of `x` along `axis`, from the end if `reverse`, and each without its own "
    "element if `exclusive`.",
)
cumulative_logsumexp = documented(
    _running(_running_logsumexp, -tindra.inf),
    "The running logsumexps of `x` along `axis`, from the end if `reverse`, and each without "
    "its own element if `exclusive`.",
)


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


unsorted_segment_max = documented(
    _segments(tindra.segment_max, lambda dtype: dtype.min),
    "For each of `num_segments`, the maximum of the rows of `data` that `segment_ids` puts there.",
)
unsorted_segment_mean = documented(
    _segments(_averaged(1)),
    "For each of `num_segments`, the mean of the rows of `data` that `segment_ids` puts there.",
)
unsorted_segment_min = documented(
    _segments(tindra.segment_min, lambda dtype: dtype.max),
    "For each of `num_segments`, the minimum of the rows of `data` that `segment_ids` puts there.",
)
unsorted_segment_prod = documented(
    _segments(tindra.segment_prod),
    "For each of `num_segments`, the product of the rows of `data` that `segment_ids` puts there.",
)
unsorted_segment_sqrt_n = documented(
    _segments(_averaged(0.5)),
    "For each of `num_segments`, the sum of the rows of `data` that `segment_ids` puts there, "
    "over the root of their number.",
)
unsorted_segment_sum = documented(
    _segments(tindra.segment_sum),
    "For each of `num_segments`, the sum of the rows of `data` that `segment_ids` puts there.",
)
segment_max = documented(
    _sorted(_segments(tindra.segment_max, lambda dtype: 0)),
    "The maximum of each run of rows of `data` with one of the sorted `segment_ids`.",
)
segment_mean = documented(
    _sorted(unsorted_segment_mean),
    "The mean of each run of rows of `data` with one of the sorted `segment_ids`.",
)
segment_min = documented(
    _sorted(_segments(tindra.segment_min, lambda dtype: 0)),
    "The minimum of each run of rows of `data` with one of the sorted `segment_ids`.",
)
segment_prod = documented(
    _sorted(unsorted_segment_prod),
    "The product of each run of rows of `data` with one of the sorted `segment_ids`.",
)
segment_sum = documented(
    _sorted(unsorted_segment_sum),
    "The sum of each run of rows of `data` with one of the sorted `segment_ids`.",
)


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
    """Counts each integer of `arr`, or adds its `weights`, in `minlength` to `maxlength` bins of
    `dtype`.

    An `axis` of -1 counts each row, and `binary_output` gives only 0 or 1.
    """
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
    """Counts each pair of `labels` and `predictions`, or adds its `weights`, in a square of
    `num_classes` of `dtype`.
    """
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
    """The `k` largest of `input` along the last axis, and their indices as `index_type`.

    They are in order whatever `sorted` says.
    """
    values, indices = tindra.top_k(tensor(input), int(k))
    return TopK(values, tensor(indices, index_type))


@op
def in_top_k(targets: Any, predictions: Any, k: Any) -> Array:
    """Whether each of `targets` is among the `k` highest of its `predictions`."""
    return tindra.in_top_k(tensor(predictions), tensor(targets), int(k))


@op
def invert_permutation(x: Any) -> Any:
    """The permutation that undoes `x`."""
    return tensor(tindra.argsort(tensor(x)), tensor(x).dtype)


@op
def is_non_decreasing(x: Any) -> Array:
    """Whether no element of `x` is below the one before it."""
    flat = tensor(x).ravel()
    return tindra.all(flat[1:] >= flat[:-1])


@op
def is_strictly_increasing(x: Any) -> Array:
    """Whether each element of `x` is above the one before it."""
    flat = tensor(x).ravel()
    return tindra.all(flat[1:] > flat[:-1])


name_functions(globals())
