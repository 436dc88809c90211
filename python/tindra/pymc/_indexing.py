"""PyTensor's reading and writing by index."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import tindra as td
from tindra.pymc._graph import folded, translates
from tindra.pymc._values import Stopped, array, is_constant, known

_Index = tuple[Any, ...]


def _index(node: Any, inputs: Sequence[Any]) -> _Index:
    """NumPy's index. The operation holds positions among `inputs`, and slices of those."""

    def item(position: int | None) -> Any:
        value = None if position is None else inputs[position]
        if isinstance(value, td.Array):
            return value if value.dtype == td.bool else td.astype(value, td.int64)
        return None if value is None else value if np.ndim(value) else np.asarray(value).item()

    return tuple(
        slice(item(each.start), item(each.stop), item(each.step))
        if isinstance(each, slice)
        else item(each)
        for each in node.op.idx_list
    )


def _is_fixed(index: _Index) -> bool:
    parts = ((at.start, at.stop, at.step) if isinstance(at, slice) else (at,) for at in index)
    return all(is_constant(each) for part in parts for each in part)


def _is_mask(at: object) -> bool:
    return isinstance(at, td.Array) and at.dtype == td.bool


def _known_slice(at: slice) -> slice:
    bounds = at.start, at.stop, at.step
    return slice(*(x if x is None else int(known(x, "the length of a slice")) for x in bounds))


def _read(x: td.Array, index: _Index) -> td.Array:
    parts: list[Any] = []
    for given in index:
        at = known(given, "a mask, which decides a shape,") if _is_mask(given) else given
        if isinstance(at, np.ndarray):
            parts += [array(each, "int64") for each in (at.nonzero() if at.dtype == bool else [at])]
        else:
            parts.append(at)
    try:
        return x[tuple(parts)]
    except (TypeError, ValueError):
        # Bounds may vary only as those of a window do, whose length is fixed.
        return x[tuple(_known_slice(at) if isinstance(at, slice) else at for at in parts)]


def _read_stopped(x: Stopped, first: Any, *rest: Any) -> Any:
    if not isinstance(first, slice):
        return _read(x.rows, (td.where(first < 0, x.length + first, first), *rest))
    start = first.start or 0
    if first.stop is not None or first.step not in (None, 1) or not is_constant(start) or start < 0:
        raise NotImplementedError(
            "tindra.pymc: a slice of the output of a Scan with an `until` must go on to its end"
        )
    return Stopped(_read(x.rows, (first, *rest)), td.maximum(x.length - start, 0))


@translates("Subtensor", "AdvancedSubtensor")
def _subtensor(node: Any, x: Any, *inputs: Any) -> Any:
    index = _index(node, inputs)
    return _read_stopped(x, *index) if isinstance(x, Stopped) else _read(array(x), index)


def _block(shape: Sequence[int], index: _Index) -> tuple[list[Any], list[int]] | None:
    """The starts and the extents of what `index` picks, if that is one block."""
    starts, sizes = [], []
    for extent, at in zip(shape, [*index, *[slice(None)] * len(shape)], strict=False):
        if isinstance(at, slice):
            if not _is_fixed((at,)) or at.step not in (None, 1):
                return None
            picked = range(extent)[at]
            starts.append(picked.start)
            sizes.append(len(picked))
        elif np.ndim(at) > 0:
            return None
        else:
            starts.append(range(extent)[at] if is_constant(at) else at + (at < 0) * extent)
            sizes.append(1)
    return starts, sizes


def _set_at(x: td.Array, positions: Any, y: td.Array) -> td.Array:
    """`x` with the elements at constant flat `positions` replaced. It needs no scatter."""
    sources = np.arange(x.size)
    sources[positions.ravel()] = x.size + np.arange(positions.size)
    both = td.concat([td.reshape(x, (-1,)), td.reshape(td.broadcast_to(y, positions.shape), (-1,))])
    return td.reshape(both[array(sources)], x.shape)


@translates("IncSubtensor", "AdvancedIncSubtensor")
def _inc_subtensor(node: Any, target: Any, update: Any, *inputs: Any) -> td.Array:
    dtype = node.outputs[0].type.dtype
    x, y, index = array(target, dtype), array(update, dtype), _index(node, inputs)
    sets = node.op.set_instead_of_inc
    if len(index) == 1 and _is_mask(index[0]) and y.size == 1:
        mask = td.reshape(index[0], index[0].shape + (1,) * (x.ndim - index[0].ndim))
        return td.where(mask, y if sets else x + y, x)
    old = _read(x, index)
    if not sets and getattr(node.op, "ignore_duplicates", False):
        y, sets = old + y, True
    y = td.broadcast_to(td.reshape(y, y.shape[max(y.ndim - old.ndim, 0) :]), old.shape)
    if y.size == 0:
        return x
    if block := _block(x.shape, index):
        return td.dynamic_update_slice(x, td.reshape(y if sets else old + y, block[1]), block[0])
    if not _is_fixed(index):
        at = _read(td.reshape(td.arange(x.size), x.shape), index)
        flat = td.scatter(td.reshape(x, (-1,)), at, y, combine="set" if sets else "add")
        return td.reshape(flat, x.shape)
    positions = np.arange(x.size).reshape(x.shape)[index]
    if sets:
        return _set_at(x, positions, y)
    return x + td.reshape(td.segment_sum(y, array(positions), x.size), x.shape)


@translates("ExtractDiag")
def _extract_diagonal(node: Any, x: td.Array) -> td.Array:
    op = node.op
    return td.linalg.diagonal(td.moveaxis(x, (op.axis1, op.axis2), (-2, -1)), offset=op.offset)


@translates("FillDiagonal", "FillDiagonalOffset")
def _fill_diagonal(node: Any, x: Any, value: Any, *offset: Any) -> td.Array:
    offsets = [known(each, "the offset of a diagonal") for each in offset]
    (is_filled,) = folded(node, [np.zeros(x.shape), np.ones(()), *offsets])
    return td.where(array(is_filled, "bool"), array(value), array(x))


@translates("Choose")
def _choose(node: Any, which: Any, choices: Any) -> td.Array:
    options, at = array(choices), array(which, "int64")
    count, shape = options.shape[0], np.broadcast_shapes(at.shape, options.shape[1:])
    at = {"raise": at, "wrap": at % count, "clip": td.clip(at, 0, count - 1)}[node.op.mode]
    lines = td.broadcast_to(td.moveaxis(options, 0, -1), (*shape, count))
    return td.take_along_axis(lines, td.broadcast_to(at, shape)[..., None])[..., 0]


@translates("PermuteRowElements")
def _permute_rows(node: Any, x: Any, order: Any) -> td.Array:
    return td.take_along_axis(
        array(x), td.argsort(array(order)) if node.op.inverse else array(order)
    )
