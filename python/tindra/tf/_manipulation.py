"""Operations on shapes, and those that rearrange whole axes."""

from typing import Any

import numpy as np

import tindra
from tindra import Array, _core
from tindra.tf._refusals import chosen
from tindra.tf._shapes import TensorShape
from tindra.tf._tensors import (
    StringTensor,
    as_dtype,
    axes,
    host,
    ints,
    is_tensor,
    moved,
    op,
    tensor,
    tensors,
)


@op
def shape(input: Any, out_type: Any = None) -> Array:
    """A trace is for one shape, so this can be read there too."""
    return tindra.asarray(np.array(tensor(input).shape, as_dtype(out_type or tindra.int32)))


@op
def shape_n(input: Any, out_type: Any = None) -> list[Array]:
    return [shape(x, out_type) for x in input]


@op
def size(input: Any, out_type: Any = None) -> Array:
    return tindra.asarray(tensor(input).size, dtype=as_dtype(out_type or tindra.int32))


@op
def rank(input: Any) -> Array:
    return tindra.asarray(tensor(input).ndim)


@op
def ensure_shape(x: Any, shape: Any) -> Any:
    x = tensor(x)
    x.set_shape(shape)
    return x


def get_static_value(tensor: Any) -> Any:
    if not is_tensor(tensor):
        return tensor
    return None if getattr(tensor, "_is_traced", False) else tensor.numpy()


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    return TensorShape(np.broadcast_shapes(ints(shape_x), ints(shape_y)))


def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Array:
    return tindra.asarray(broadcast_static_shape(shape_x, shape_y), dtype=tindra.int32)


@op
def identity(input: Any) -> Any:
    x = tensor(input)
    if x.dtype.is_floating and _core.is_differentiating():
        return x * 1  # A tape may be asked for its gradient, so it needs a node of its own.
    return tindra.asarray(x, copy=True) if isinstance(x, Array) else x


@op
def identity_n(input: Any) -> list[Any]:
    return list(map(identity, input))


def is_symbolic_tensor(tensor: Any) -> bool:
    return bool(getattr(tensor, "_is_traced", False))


@op
def bitcast(input: Any, type: Any) -> Array:
    return tindra.bitcast(tensor(input), as_dtype(type))


@op
def reshape(tensor: Any, shape: Any) -> Any:
    return moved("reshape", *tensors([tensor]), ints(shape))


@op
def expand_dims(input: Any, axis: Any) -> Any:
    return moved("expand_dims", tensor(input), *ints(axis))


@op
def squeeze(input: Any, axis: Any = None) -> Any:
    x = tensor(input)
    return moved("squeeze", x, axes(axis) or tuple(i for i, n in enumerate(x.shape) if n == 1))


@op
def transpose(a: Any, perm: Any = None, conjugate: bool = False) -> Any:
    x = tindra.conj(tensor(a)) if conjugate else tensor(a)
    return moved("permute_dims", x, ints(range(x.ndim)[::-1] if perm is None else perm))


@op
def broadcast_to(input: Any, shape: Any) -> Any:
    return moved("broadcast_to", tensor(input), ints(shape))


@op
def concat(values: Any, axis: Any) -> Any:
    if is_tensor(values):
        return identity(values)
    return moved("concat", tensors(values), axis=int(axis))


@op
def stack(values: Any, axis: Any = 0) -> Any:
    return moved("stack", tensors(values), axis=int(axis)) if len(values) else tensor([])


@op
def parallel_stack(values: Any) -> Any:
    return stack(values)


@op
def unstack(value: Any, num: int | None = None, axis: int = 0) -> list[Any]:
    x = tensor(value)
    if num not in (None, x.shape[axis]):
        raise ValueError(f"tf.unstack: received num={num}, expected the extent {x.shape[axis]}")
    return list(moved("moveaxis", x, axis, 0))


@op
def split(value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None) -> list[Any]:
    x, axis, sizes = tensor(value), int(axis), list(ints(num_or_size_splits))
    extent = x.shape[axis]
    if np.ndim(tensor(num_or_size_splits)) == 0:
        sizes = [extent // sizes[0]] * sizes[0]
    elif -1 in sizes:
        sizes[sizes.index(-1)] = extent - sum(sizes) - 1
    if sum(sizes) != extent or min(sizes) < 0 or num not in (None, len(sizes)):
        raise ValueError(f"tf.split: cannot divide an extent of {extent} by {num_or_size_splits}")
    before, ends = (slice(None),) * (axis % x.ndim), np.cumsum(sizes).tolist()
    return [x[(*before, slice(end - n, end))] for n, end in zip(sizes, ends, strict=True)]


@op
def tile(input: Any, multiples: Any) -> Any:
    x, counts = tensor(input), ints(multiples)
    if len(counts) != x.ndim:
        raise ValueError(f"tf.tile: received {len(counts)} multiples, expected {x.ndim}")
    return moved("tile", x, counts)


@op
def repeat(input: Any, repeats: Any, axis: int | None = None) -> Any:
    counts = ints(repeats)
    return moved("repeat", tensor(input), counts[0] if len(counts) == 1 else counts, axis=axis)


@op
def reverse(tensor: Any, axis: Any) -> Any:
    return moved("flip", *tensors([tensor]), axis=ints(axis))


@op
def reverse_sequence(input: Any, seq_lengths: Any, seq_axis: int, batch_axis: int = 0) -> Array:
    x = tindra.moveaxis(tensor(input), (batch_axis, seq_axis), (0, 1))
    steps, lengths = tindra.arange(x.shape[1]), tensor(seq_lengths)[:, None]
    sources = tindra.where(steps < lengths, lengths - 1 - steps, steps)
    return tindra.moveaxis(
        tindra.gather_nd(x, sources[..., None], 1), (0, 1), (batch_axis, seq_axis)
    )


@op
def roll(input: Any, shift: Any, axis: Any) -> Any:
    x, shifts = tensor(input), tensor(shift).ravel()
    if not shifts._is_traced:
        return moved("roll", x, ints(shifts), axis=ints(axis))
    for by, along in zip(shifts, ints(axis), strict=True):
        x = tindra.take(x, (tindra.arange(x.shape[along]) - by) % x.shape[along], axis=along)
    return x


@op
def pad(tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = None) -> Any:
    (x,), widths = tensors([tensor]), host(paddings).tolist()
    kinds = {name: name.lower() for name in ("CONSTANT", "REFLECT", "SYMMETRIC")}
    options = {"mode": chosen("pad", "mode", mode.upper(), kinds)}
    is_text = isinstance(x, StringTensor)
    if options["mode"] == "constant" and (is_text or constant_values is not None):
        filler = tensors([x, b"" if constant_values is None else constant_values])[1]
        options["constant_values"] = filler.items if is_text else filler
    return moved("pad", x, widths, **options)
