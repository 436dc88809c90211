"""Reading and replacing blocks and single elements."""

from typing import Any

import numpy as np

import tindra
from keras_tindra.src.tensors import cast, convert_to_tensor, ints, known, weak
from tindra import Array

_COMBINE: dict[str | None, Any] = {
    None: "set",
    "add": "add",
    "max": "max",
    "min": "min",
    "mul": "multiply",
}


def shape(x: Any) -> tuple[int, ...]:
    return tuple(x.shape) if hasattr(x, "shape") else convert_to_tensor(x).shape


def unstack(x: Any, num: int | None = None, axis: int = 0) -> list[Array]:
    parts = tindra.unstack(convert_to_tensor(x), axis=axis)
    if num not in (None, len(parts)):
        raise ValueError(f"unstack: received num={num}, expected the axis's extent, {len(parts)}")
    return list(parts)


def scatter(indices: Any, values: Any, shape: Any) -> Array:
    values = convert_to_tensor(values)
    return scatter_update(tindra.zeros(ints(shape), dtype=values.dtype), indices, values, "add")


def scatter_update(inputs: Any, indices: Any, updates: Any, reduction: str | None = None) -> Array:
    if reduction not in _COMBINE:
        raise ValueError(f"scatter_update: received {reduction!r}, expected one of {[*_COMBINE]}")
    x, positions = convert_to_tensor(inputs), tindra.unstack(convert_to_tensor(indices), axis=-1)
    return tindra.scatter(x, positions, cast(updates, x.dtype), combine=_COMBINE[reduction])


def _starts(start_indices: Any) -> list[Any]:
    """Those that are known stay numbers, since a slice at a number needs no gather."""
    if isinstance(start_indices, np.ndarray):
        start_indices = start_indices.tolist()
    if not isinstance(start_indices, (list, tuple)):
        start_indices = tindra.unstack(convert_to_tensor(start_indices))
    return [weak(start) for start in start_indices]


def slice(inputs: Any, start_indices: Any, shape: Any) -> Array:
    x, starts = convert_to_tensor(inputs), _starts(start_indices)
    extents = known("slice", "shape", shape)
    if not len(starts) == len(extents) == x.ndim:
        raise ValueError(
            f"slice: received {len(starts)} start indices and the shape {extents}, "
            f"expected an entry of each for every axis of {x.shape}"
        )
    for axis, extent in enumerate(extents):
        if extent == -1:
            start = known("slice", "the start of an axis whose extent is -1", starts[axis])
            extents[axis] = -start if start < 0 else x.shape[axis] - start
    return tindra.dynamic_slice(x, starts, extents)


def slice_update(inputs: Any, start_indices: Any, updates: Any) -> Array:
    x = convert_to_tensor(inputs)
    return tindra.dynamic_update_slice(x, cast(updates, x.dtype), _starts(start_indices))
