"""Sorting, searching, sets and histograms."""

import functools
import math
from typing import Any

from keras.src.backend.common.backend_utils import canonicalize_axis

import tindra
from keras_tindra.src.ops.numpy.arguments import along, counted, require_rank, widened
from keras_tindra.src.ops.totals import totalled
from keras_tindra.src.tensors import cast, convert_to_tensor, floating
from tindra import Array, _core


def sort(x: Any, axis: int | None = -1) -> Array:
    x, axis = along(x, axis)
    return tindra.sort(x, axis=axis)


def argsort(x: Any, axis: int | None = -1) -> Array:
    x = convert_to_tensor(x)
    x, axis = along(x, axis if x.ndim else None)
    return tindra.argsort(x, axis=axis)


def argpartition(x: Any, kth: int, axis: int | None = -1) -> Array:
    x, axis = along(x, axis)
    extent = x.shape[canonicalize_axis(axis, x.ndim)]
    if not -extent <= kth < extent:
        raise ValueError(f"argpartition: received kth={kth}, expected a position among {extent}")
    return tindra.argsort(x, axis=axis)


def searchsorted(sorted_sequence: Any, values: Any, side: Any = "left") -> Array:
    table = convert_to_tensor(sorted_sequence)
    return tindra.searchsorted(table, convert_to_tensor(values), side=side)


def digitize(x: Any, bins: Any) -> Array:
    return tindra.digitize(convert_to_tensor(x), convert_to_tensor(bins))


def isin(x1: Any, x2: Any, assume_unique: bool = False, invert: bool = False) -> Array:
    return tindra.isin(convert_to_tensor(x1), convert_to_tensor(x2)) != invert


def unique(
    x: Any,
    sorted: bool = True,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    size: int | None = None,
    fill_value: Any = None,
) -> Any:
    given = convert_to_tensor(x)
    if size is None and given._is_traced:
        raise TypeError(
            "unique: received a traced tensor and no size, expected a size, since the values "
            "would decide the result's shape"
        )
    items, place = along(given, axis)
    items = tindra.moveaxis(items, place, 0)
    count, *item_shape = items.shape
    matrix = tindra.reshape(items, (count, math.prod(item_shape)))
    rows, indices, inverse, counts = _core.distinct_rows(matrix, count if size is None else size)
    if size is None:
        tindra.evaluate(rows, indices, inverse, counts)
        size = int(tindra.count_nonzero(counts))
        rows, indices, counts = rows[:size], indices[:size], counts[:size]
    values = tindra.reshape(rows, (size, *item_shape))
    used = tindra.expand_dims(counts > 0, tuple(range(1, values.ndim)))
    values = tindra.where(used, values, cast(0 if fill_value is None else fill_value, values.dtype))
    inverse = tindra.reshape(inverse, given.shape) if axis is None else inverse
    wanted = (indices, return_index), (inverse, return_inverse), (counts, return_counts)
    results = tindra.moveaxis(values, 0, place), *(array for array, asked in wanted if asked)
    return results if len(results) > 1 else results[0]


def bincount(x: Any, weights: Any = None, minlength: int = 0, sparse: bool = False) -> Array:
    """In a compiled step `minlength` is the length, and an element beyond it is an IndexError."""
    if sparse:
        raise ValueError("The Tindra backend has no sparse or ragged tensors")
    ids = counted(require_rank("bincount", x, 1, 2))
    if not ids._is_traced:
        length = max(int(minlength), int(tindra.max(ids)) + 1 if ids.size else 0)
    elif not (length := int(minlength)):
        raise TypeError(
            "bincount: received a traced tensor and no minlength, expected a minlength, since the "
            "values would decide the result's shape"
        )

    def count(*arrays: Array) -> Array:
        of_row: Any = functools.partial(tindra.bincount, length=length)
        totals: Array = (of_row if ids.ndim == 1 else tindra.vmap(of_row))(ids, *arrays)
        return totals

    return count() if weights is None else totalled("bincount", count, convert_to_tensor(weights))


def histogram(x: Any, bins: int = 10, range: Any = None) -> tuple[Array, Array]:
    given = convert_to_tensor(x)
    values, dtype = widened(given), floating(given).dtype
    ends = None if range is None else cast(range, values.dtype)
    counts, edges = tindra.histogram(values, bins, ends)
    return cast(counts, dtype), cast(edges, dtype)
