"""Operations that select, scatter and order elements."""

import builtins
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import tindra
from tindra import Array
from tindra.tf._documenting import documented, name_functions
from tindra.tf._refusals import chosen
from tindra.tf._tensors import (
    StringTensor,
    as_dtype,
    from_host,
    host,
    ints,
    like,
    moved,
    op,
    tensor,
    tensors,
)


@op
def gather(
    params: Any, indices: Any, validate_indices: Any = None, axis: Any = None, batch_dims: int = 0
) -> Any:
    """The slices of `params` at `indices` along `axis`, after `batch_dims` shared axes.

    A negative index counts from the end, and all are checked whatever `validate_indices` says.
    """
    x, ids = tensor(params), tensor(indices)
    ids = ids if ids.size else tindra.astype(ids, tindra.int32)
    batch_dims += ids.ndim if batch_dims < 0 else 0
    axis = batch_dims if axis is None else int(axis) % x.ndim
    if batch_dims == 0:
        return moved("take", x, host(ids) if isinstance(x, StringTensor) else ids, axis=axis)
    picked = tindra.gather_nd(tindra.moveaxis(x, axis, batch_dims), ids[..., None], batch_dims)
    skipped = range(ids.ndim, ids.ndim + axis - batch_dims)
    return tindra.moveaxis(picked, skipped, range(batch_dims, axis))


@op
def gather_nd(params: Any, indices: Any, batch_dims: int = 0) -> Any:
    """The slices of `params` at the coordinates in `indices`, after `batch_dims` shared axes."""
    x = tensor(params)
    if isinstance(x, StringTensor):
        places = tindra.reshape(tindra.arange(x.size), x.shape)
        return StringTensor(x.items.ravel()[host(gather_nd(places, indices, batch_dims))])
    return tindra.gather_nd(x, tensor(indices), batch_dims)


@op
def scatter_nd(indices: Any, updates: Any, shape: Any) -> Array:
    """Zeros of `shape`, with `updates` added at the coordinates in `indices`."""
    return tindra.scatter_nd(tensor(indices), tensor(updates), ints(shape))


def _scatter_into(combine: Any, sign: int = 1) -> Callable[..., Array]:
    def scatter(tensor: Any, indices: Any, updates: Any) -> Array:
        (x, values), (places,) = tensors([tensor, updates]), tensors([indices])
        outer, inner = x.shape[: places.shape[-1]], x.shape[places.shape[-1] :]
        # Gathering the rows' numbers checks each coordinate against its own extent.
        rows = tindra.gather_nd(tindra.reshape(tindra.arange(math.prod(outer)), outer), places)
        flat = tindra.reshape(x, (math.prod(outer), *inner))
        result = tindra.scatter(flat, rows, values if sign > 0 else -values, combine=combine)
        return tindra.reshape(result, x.shape)

    return op(scatter)


tensor_scatter_nd_add = documented(
    _scatter_into("add"), "`tensor`, with `updates` added at `indices`."
)
tensor_scatter_nd_max = documented(
    _scatter_into("max"), "`tensor`, raised to `updates` at `indices`."
)
tensor_scatter_nd_min = documented(
    _scatter_into("min"), "`tensor`, lowered to `updates` at `indices`."
)
tensor_scatter_nd_sub = documented(
    _scatter_into("add", -1), "`tensor`, with `updates` subtracted at `indices`."
)
tensor_scatter_nd_update = documented(
    _scatter_into("set"), "`tensor`, with `updates` put at `indices`."
)


@op
def slice(input_: Any, begin: Any, size: Any) -> Any:
    """The block of `input_` at `begin`, of `size`, where -1 is the rest of an axis."""
    x, starts = tensor(input_), tensor(begin)
    if starts._is_traced:
        sizes = [n if m == -1 else m for m, n in zip(ints(size), x.shape, strict=True)]
        return tindra.dynamic_slice(x, starts, sizes)
    parts = []
    for start, count, extent in zip(ints(starts), ints(size), x.shape, strict=True):
        end = extent if count == -1 else start + count
        if not 0 <= start <= end <= extent:
            raise ValueError(f"tf.slice: received {start}:{end}, expected a part of 0:{extent}")
        parts.append(builtins.slice(start, end))
    return x[tuple(parts)]


@op
def strided_slice(input_: Any, begin: Any, end: Any, strides: Any = None) -> Any:
    """Slices each axis of `input_` from `begin` to `end` by `strides`."""
    steps = [1] * len(ints(begin)) if strides is None else ints(strides)
    return tensor(input_)[tuple(map(builtins.slice, ints(begin), ints(end), steps))]


@op
def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    """`x` where `condition` holds and `y` elsewhere, or without them the coordinates where it
    holds.
    """
    if x is None and y is None:
        return tindra.asarray(np.argwhere(host(condition)))
    a, b = tensors([x, y])
    if isinstance(a, StringTensor):
        return StringTensor(np.where(host(condition), a.items, b.items))
    return tindra.where(tensor(condition), a, b)


@op
def boolean_mask(tensor: Any, mask: Any, axis: int | None = None) -> Any:
    """The slices of `tensor`, from `axis` on, where `mask` is true.

    A `tf.function` that uses it runs eagerly.
    """
    (x,), kept, first = tensors([tensor]), host(mask), axis or 0
    x.shape[first : first + kept.ndim].assert_is_compatible_with(kept.shape)
    flat = moved("reshape", x, (*x.shape[:first], kept.size, *x.shape[first + kept.ndim :]))
    return gather(flat, np.flatnonzero(kept), axis=first)


@op
def dynamic_partition(data: Any, partitions: Any, num_partitions: int) -> list[Any]:
    """Sorts the rows of `data` into `num_partitions` tensors, by `partitions`."""
    return [boolean_mask(data, host(partitions) == i) for i in range(num_partitions)]


@op
def dynamic_stitch(indices: Any, data: Any) -> Array:
    """One tensor with the rows of each of `data` at its `indices`."""
    places, parts = [host(each) for each in indices], tensors(data)
    inner = parts[0].shape[places[0].ndim :]
    rows = tindra.concat([tindra.reshape(part, (-1, *inner)) for part in parts])
    flat = np.concatenate([each.ravel() for each in places])
    return tindra.scatter(tindra.zeros((flat.max() + 1, *inner), dtype=rows.dtype), flat, rows)


class Unique(NamedTuple):
    y: Any
    idx: Array


class UniqueWithCounts(NamedTuple):
    y: Any
    idx: Array
    count: Array  # type: ignore[assignment]


@op
def unique_with_counts(x: Any, out_idx: Any = tindra.int32) -> UniqueWithCounts:
    """What `unique` gives for `x` and `out_idx`, and how often each value occurs."""
    values, numbers = host(x), dict[Any, int]()
    if values.ndim != 1:
        raise ValueError(f"tf.unique: received shape {values.shape}, expected a vector")
    kind = np.dtype(as_dtype(out_idx))
    places = np.array([numbers.setdefault(each, len(numbers)) for each in values.tolist()], kind)
    found = np.array(list(numbers), values.dtype), places, np.bincount(places).astype(kind)
    return UniqueWithCounts(*map(from_host, found))


@op
def unique(x: Any, out_idx: Any = tindra.int32) -> Unique:
    """The distinct values of `x` as they first appear, and each element's place among them in
    `out_idx`.
    """
    return Unique(*unique_with_counts(x, out_idx)[:2])


def _is_descending(direction: str) -> Any:
    return chosen("sort", "direction", direction, {"ASCENDING": False, "DESCENDING": True})


@op
def sort(values: Any, axis: int = -1, direction: str = "ASCENDING") -> Array:
    """Sorts `values` along `axis` in `direction`."""
    return tindra.sort(tensor(values), axis=axis, descending=_is_descending(direction))


@op
def argsort(values: Any, axis: int = -1, direction: str = "ASCENDING", stable: bool = False) -> Any:
    """The positions that sort `values` along `axis` in `direction`. It is always `stable`."""
    order = tindra.argsort(tensor(values), axis=axis, descending=_is_descending(direction))
    return tensor(order, tindra.int32)


@op
def searchsorted(
    sorted_sequence: Any, values: Any, side: Any = "left", out_type: Any = tindra.int32
) -> Any:
    """Where `values` would go in `sorted_sequence`, on that `side` of equal ones, as `out_type`."""
    lines = tensor(sorted_sequence)

    def search(line: Array, wanted: Array) -> Array:
        if line.ndim > 1:
            found: Array = tindra.vmap(search)(line, wanted)
            return found
        return tindra.searchsorted(line, wanted, side=side)

    return tensor(search(lines, like(values, lines)), out_type)


@op
def unravel_index(indices: Any, dims: Any) -> Any:
    """The coordinates in the shape `dims` of the flat `indices`."""
    x = tensor(indices)
    return tensor(tindra.stack(tindra.unravel_index(x, ints(dims))), x.dtype)


@op
def histogram_fixed_width_bins(
    values: Any, value_range: Any, nbins: int = 100, dtype: Any = tindra.int32
) -> Any:
    """The bin of each of `values`, among `nbins` equal ones over `value_range`, as `dtype`."""
    x, (low, high) = tensor(values), tensor(value_range)
    return tensor(tindra.clip(tindra.floor((x - low) / (high - low) * nbins), 0, nbins - 1), dtype)


@op
def histogram_fixed_width(
    values: Any, value_range: Any, nbins: int = 100, dtype: Any = tindra.int32
) -> Any:
    """Counts `values` in `nbins` equal bins over `value_range`, as `dtype`."""
    bins = histogram_fixed_width_bins(values, value_range, nbins).ravel()
    return tensor(tindra.bincount(bins, length=nbins), dtype)


name_functions(globals())
