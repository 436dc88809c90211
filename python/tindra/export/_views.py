"""Builds the nodes that only move elements. Constants are folded, and broadcasts are put off."""

from collections.abc import Sequence

import numpy as np

from tindra.export._nodes import Node, constant, make
from tindra.export._sizes import Extent, fixed

Padding = tuple[tuple[int, int], ...]


def compact(x: Node) -> Node:
    """What `x` is a broadcast of. It has the same rank."""
    return x.inputs[0] if x.op == "broadcast" else x


def uniform(x: Node) -> Node | None:
    """The scalar that fills `x`, if it is known to have one."""
    source = compact(x)
    return reshape(source, ()) if all(extent == 1 for extent in source.shape) else None


def filler(x: Node) -> float | None:
    scalar = uniform(x)
    return float(scalar.value) if scalar and scalar.is_constant else None


def stored(x: Node) -> Node:
    """`x` as a constant, if it is a broadcast of one to a fixed shape."""
    shape = fixed(x.shape)
    if x.op == "broadcast" and compact(x).is_constant and shape is not None:
        return constant(np.broadcast_to(compact(x).value, shape))
    return x


def reshape(x: Node, shape: Sequence[Extent]) -> Node:
    shape = tuple(shape)
    if x.shape == shape:
        return x
    if x.is_constant and (known := fixed(shape)) is not None:
        return constant(x.value.reshape(known))
    if x.op == "reshape":
        return reshape(x.inputs[0], shape)
    if x.op == "broadcast":
        if scalar := uniform(x):
            return broadcast(scalar, shape)
        pairs = [(n, m) for n, m in zip(x.shape, compact(x).shape, strict=True) if n != 1]
        if [n for n, _ in pairs] == [n for n in shape if n != 1]:
            small = (m for _, m in pairs)
            return broadcast(
                reshape(compact(x), [1 if n == 1 else next(small) for n in shape]), shape
            )
    is_bare_product = x.op == "dense" and len(x.inputs) == 2 and not x.options
    if is_bare_product and len(shape) > 1 and shape[-1] == x.shape[-1]:
        rows = reshape(x.inputs[0], (*shape[:-1], x.inputs[0].shape[-1]))
        return make("dense", [rows, x.inputs[1]], shape)
    return make("reshape", [x], shape)


def with_rank(x: Node, rank: int) -> Node:
    return reshape(x, (1,) * (rank - x.rank) + x.shape)


def broadcast(x: Node, shape: Sequence[Extent]) -> Node:
    x = with_rank(compact(x), len(shape))
    return x if x.shape == tuple(shape) else make("broadcast", [x], shape)


def full(shape: Sequence[Extent], value: float, dtype: str) -> Node:
    return broadcast(constant(value, dtype), shape)


def transpose(x: Node, order: Sequence[int]) -> Node:
    shape = [x.shape[axis] for axis in order]
    if x.is_constant:
        return constant(x.value.transpose(order))
    if x.op == "broadcast":
        return broadcast(transpose(compact(x), order), shape)
    if x.op == "transpose":
        return transpose(x.inputs[0], [x.options["order"][axis] for axis in order])
    if list(order) == sorted(order):
        return x
    return make("transpose", [x], shape, order=tuple(order))


def reverse(x: Node, axis: int) -> Node:
    if x.is_constant:
        return constant(np.flip(x.value, axis))
    if x.op == "reverse" and x.options["axis"] == axis:
        return x.inputs[0]
    return x if compact(x).shape[axis] == 1 else make("reverse", [x], x.shape, axis=axis)


def sliced(
    x: Node, starts: Sequence[Extent], steps: Sequence[int], shape: Sequence[Extent]
) -> Node:
    """The steps are positive."""
    if x.shape == tuple(shape):
        return x
    begins, counts = fixed(starts), fixed(shape)
    if x.is_constant and begins is not None and counts is not None:
        ranges = zip(begins, counts, steps, strict=True)
        return constant(x.value[tuple(slice(a, a + n * step, step) for a, n, step in ranges)])
    y = make("slice", [x], shape, starts=tuple(starts), steps=tuple(steps))
    # Both formats shorten a slice that does not fit, which would go unnoticed.
    may_not_fit = any(
        n != whole and fixed([whole, start, n]) is None and (n != 1 or start not in (0, whole - 1))
        for whole, start, n in zip(x.shape, starts, shape, strict=True)
    )
    return make("expect", [y], shape) if may_not_fit else y


def part(x: Node, axis: int, start: Extent, length: Extent) -> Node:
    starts = [start if i == axis else 0 for i in range(x.rank)]
    return sliced(x, starts, [1] * x.rank, (*x.shape[:axis], length, *x.shape[axis + 1 :]))


def pad(x: Node, padding: Padding, fill: float = 0.0) -> Node:
    """A negative amount cuts."""
    for axis, (before, after) in enumerate(padding):
        x = part(x, axis, max(-before, 0), x.shape[axis] + min(before, 0) + min(after, 0))
    padding = tuple((max(before, 0), max(after, 0)) for before, after in padding)
    if not any(map(any, padding)):
        return x
    if x.op == "pad" and x.options["fill"] == fill:
        both = zip(padding, x.options["padding"], strict=True)
        return pad(x.inputs[0], tuple((a + c, b + d) for (a, b), (c, d) in both), fill)
    shape = [n + sum(amounts) for n, amounts in zip(x.shape, padding, strict=True)]
    return make("pad", [x], shape, padding=padding, fill=fill)


def concat(parts: Sequence[Node], axis: int) -> Node:
    parts = [x for x in parts if x.shape[axis] != 0] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if all(x.is_constant for x in parts):
        return constant(np.concatenate([x.value for x in parts], axis))
    lengths = [x.shape[axis] for x in parts]
    filled = [i for i, x in enumerate(parts) if filler(x) != 0]
    if len(filled) == 1 and parts[0].is_float:
        x, before, after = parts[filled[0]], lengths[: filled[0]], lengths[filled[0] + 1 :]
        a, b = sum(before), sum(after)
        if isinstance(a, int) and isinstance(b, int):
            return pad(x, tuple((a, b) if i == axis else (0, 0) for i in range(x.rank)))
    shape = (*parts[0].shape[:axis], sum(lengths), *parts[0].shape[axis + 1 :])
    return make("concat", parts, shape, axis=axis)


def gather(x: Node, indices: Node) -> Node:
    """Rows of `x`. An index past the end fails in both runtimes."""
    if x.is_constant and indices.is_constant and np.all(indices.value < len(x.value)):
        return constant(x.value[indices.value])
    if indices.op == "broadcast":
        return broadcast(gather(x, compact(indices)), indices.shape + x.shape[1:])
    return make("gather", [x, indices], indices.shape + x.shape[1:])
