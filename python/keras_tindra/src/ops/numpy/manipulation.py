"""Changes of shape, and joining, cutting and repeating."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras.src.backend.common.backend_utils import canonicalize_axis

import tindra
from keras_tindra.src import tf_package
from keras_tindra.src.host_data import is_text
from keras_tindra.src.ops.numpy.arguments import along, require_rank
from keras_tindra.src.tensors import axes_of, cast, convert_to_tensor, ints, known, promoted
from tindra import Array


def ndim(x: Any) -> int:
    return convert_to_tensor(x).ndim


def size(x: Any) -> int:
    return convert_to_tensor(x).size


def ravel(x: Any) -> Array:
    return along(x, None)[0]


def reshape(x: Any, newshape: Any) -> Array:
    return tindra.reshape(convert_to_tensor(x), ints(newshape))


def broadcast_to(x: Any, shape: Any) -> Array:
    return tindra.broadcast_to(convert_to_tensor(x), ints(shape))


def expand_dims(x: Any, axis: Any) -> Any:
    # A model gives strings the rank of its Input with this and `squeeze`.
    library = tf_package.load() if is_text(x) else tindra
    return library.expand_dims(convert_to_tensor(x), ints(axis))


def squeeze(x: Any, axis: Any = None) -> Any:
    library = tf_package.load() if is_text(x) else tindra
    return library.squeeze(convert_to_tensor(x), axes_of(axis))


def transpose(x: Any, axes: Any = None) -> Array:
    x = convert_to_tensor(x)
    return tindra.permute_dims(x, ints(reversed(range(x.ndim)) if axes is None else axes))


def moveaxis(x: Any, source: Any, destination: Any) -> Array:
    return tindra.moveaxis(convert_to_tensor(x), ints(source), ints(destination))


def swapaxes(x: Any, axis1: int, axis2: int) -> Array:
    order = list(range(ndim(x)))
    first, second = (canonicalize_axis(axis, len(order)) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return transpose(x, order)


# Joining


def _parts(operation: str, xs: Any) -> list[Array]:
    if len(xs) == 0:
        raise ValueError(f"{operation}: received no tensors, expected at least one")
    return promoted(*xs)


def concatenate(xs: Sequence[Any], axis: int | None = 0) -> Array:
    return tindra.concat(_parts("concatenate", xs), axis=axis)


def append(x1: Any, x2: Any, axis: int | None = None) -> Array:
    return concatenate([x1, x2], axis)


def stack(x: Sequence[Any], axis: int = 0) -> Array:
    return tindra.stack(_parts("stack", x), axis=axis)


def _at_least_a_row(x: Array) -> Array:
    return x if x.ndim > 1 else reshape(x, (1, x.size))


def hstack(xs: Sequence[Any]) -> Array:
    parts = [x if x.ndim else x[None] for x in _parts("hstack", xs)]
    return tindra.concat(parts, axis=1 if parts[0].ndim > 1 else 0)


def vstack(xs: Sequence[Any]) -> Array:
    return tindra.concat([_at_least_a_row(x) for x in _parts("vstack", xs)])


def dstack(xs: Sequence[Any]) -> Array:
    parts = [x if x.ndim > 2 else _at_least_a_row(x)[..., None] for x in _parts("dstack", xs)]
    return tindra.concat(parts, axis=2)


def column_stack(xs: Sequence[Any]) -> Array:
    parts = [x if x.ndim > 1 else reshape(x, (x.size, 1)) for x in _parts("column_stack", xs)]
    return tindra.concat(parts, axis=1)


# Cutting


def split(x: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    places = known("split", "indices_or_sections", indices_or_sections)
    return list(tindra.split(convert_to_tensor(x), places, axis=axis))


def array_split(x: Any, indices_or_sections: int, axis: int = 0) -> list[Array]:
    x = convert_to_tensor(x)
    least, longer = divmod(x.shape[canonicalize_axis(axis, x.ndim)], indices_or_sections)
    lengths = (least + (i < longer) for i in range(indices_or_sections - 1))
    return split(x, list(itertools.accumulate(lengths)), axis)


def hsplit(x: Any, indices_or_sections: Any) -> list[Array]:
    x = require_rank("hsplit", x, 1)
    return split(x, indices_or_sections, 1 if x.ndim > 1 else 0)


def vsplit(x: Any, indices_or_sections: Any) -> list[Array]:
    return split(require_rank("vsplit", x, 1), indices_or_sections, 0)


def dsplit(x: Any, indices_or_sections: Any) -> list[Array]:
    return split(require_rank("dsplit", x, 3), indices_or_sections, 2)


# Reordering and repeating


def flip(x: Any, axis: Any = None) -> Array:
    return tindra.flip(convert_to_tensor(x), axis=axes_of(axis))


def fliplr(x: Any) -> Array:
    return flip(require_rank("fliplr", x, 2), 1)


def flipud(x: Any) -> Array:
    return flip(require_rank("flipud", x, 1), 0)


def rot90(array: Any, k: int = 1, axes: Any = (0, 1)) -> Array:
    x = require_rank("rot90", array, 2)
    if len(axes) != 2 or len({canonicalize_axis(axis, x.ndim) for axis in axes}) != 2:
        raise ValueError(f"rot90: received axes={axes}, expected two different ones")
    for _ in range(k % 4):
        x = swapaxes(flip(x, axes[1]), *axes)
    return x


def roll(x: Any, shift: Any, axis: Any = None) -> Array:
    rolled, shifts = convert_to_tensor(x), convert_to_tensor(shift)
    if axis is None:
        return reshape(roll(ravel(rolled), shift, 0), rolled.shape)
    axes = np.broadcast_to(ints(axis), np.broadcast_shapes(shifts.shape, len(ints(axis))))
    if not shifts._is_traced:
        return tindra.roll(rolled, known("roll", "shift", shift), axis=axes.tolist())
    for each, amount in zip(axes.tolist(), broadcast_to(shifts, axes.shape), strict=True):
        extent = rolled.shape[canonicalize_axis(each, rolled.ndim)]
        rolled = tindra.take(
            rolled, (tindra.arange(extent) - amount) % extent, axis=each, mode="drop"
        )
    return rolled


def tile(x: Any, repeats: Any) -> Array:
    return tindra.tile(convert_to_tensor(x), known("tile", "repeats", repeats))


def repeat(x: Any, repeats: Any, axis: int | None = None) -> Array:
    return tindra.repeat(convert_to_tensor(x), known("repeat", "repeats", repeats), axis=axis)


def pad(x: Any, pad_width: Any, mode: Any = "constant", constant_values: Any = None) -> Array:
    x = convert_to_tensor(x)
    if constant_values is not None and mode != "constant":
        # Keras's tests hold every backend to this phrase.
        raise ValueError(
            "pad: Argument `constant_values` can only be provided when `mode == 'constant'`. "
            f"Received mode={mode!r}"
        )
    widths = np.broadcast_to(known("pad", "pad_width", pad_width), (x.ndim, 2)).tolist()
    fill = cast(0 if constant_values is None else constant_values, x.dtype)
    return tindra.pad(x, widths, mode=mode, constant_values=fill)
