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
    """The shape of `input`, in `out_type`. A trace is for one shape, so it can be read
    there too.
    """
    return tindra.asarray(np.array(tensor(input).shape, as_dtype(out_type or tindra.int32)))


@op
def shape_n(input: Any, out_type: Any = None) -> list[Array]:
    """The `shape` of each tensor in `input`, in `out_type`."""
    return [shape(x, out_type) for x in input]


@op
def size(input: Any, out_type: Any = None) -> Array:
    """The number of elements of `input`, in `out_type`."""
    return tindra.asarray(tensor(input).size, dtype=as_dtype(out_type or tindra.int32))


@op
def rank(input: Any) -> Array:
    """The number of axes of `input`."""
    return tindra.asarray(tensor(input).ndim)


@op
def ensure_shape(x: Any, shape: Any) -> Any:
    """Returns `x`, and raises `ValueError` unless it is compatible with `shape`."""
    x = tensor(x)
    x.set_shape(shape)
    return x


def get_static_value(tensor: Any) -> Any:
    """The value of `tensor` in NumPy, or None if it is being traced."""
    if not is_tensor(tensor):
        return tensor
    return None if getattr(tensor, "_is_traced", False) else tensor.numpy()


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    """The `TensorShape` that `shape_x` and `shape_y` broadcast to."""
    return TensorShape(np.broadcast_shapes(ints(shape_x), ints(shape_y)))


def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Array:
    """The shape that `shape_x` and `shape_y` broadcast to, as a tensor."""
    return tindra.asarray(broadcast_static_shape(shape_x, shape_y), dtype=tindra.int32)


@op
def identity(input: Any) -> Any:
    """The value of `input`, as a tensor."""
    x = tensor(input)
    if x.dtype.is_floating and _core.is_differentiating():
        return x * 1  # A tape may be asked for its gradient, so it needs a node of its own.
    return tindra.asarray(x, copy=True) if isinstance(x, Array) else x


@op
def identity_n(input: Any) -> list[Any]:
    """The `identity` of each tensor in `input`."""
    return list(map(identity, input))


def is_symbolic_tensor(tensor: Any) -> bool:
    """Whether `tensor` is being traced, and so has no value."""
    return bool(getattr(tensor, "_is_traced", False))


@op
def bitcast(input: Any, type: Any) -> Array:
    """Reads the bytes of `input` as another `type`."""
    return tindra.bitcast(tensor(input), as_dtype(type))


@op
def reshape(tensor: Any, shape: Any) -> Any:
    """The elements of `tensor` in `shape`, where one extent may be -1."""
    return moved("reshape", *tensors([tensor]), ints(shape))


@op
def expand_dims(input: Any, axis: Any) -> Any:
    """Adds an `axis` of extent 1 to `input`."""
    return moved("expand_dims", tensor(input), *ints(axis))


@op
def squeeze(input: Any, axis: Any = None) -> Any:
    """Removes each `axis` of `input`, or all of extent 1."""
    x = tensor(input)
    return moved("squeeze", x, axes(axis) or tuple(i for i, n in enumerate(x.shape) if n == 1))


@op
def transpose(a: Any, perm: Any = None, conjugate: bool = False) -> Any:
    """Orders the axes of `a` by `perm`, or reverses them, and conjugates it if `conjugate`."""
    x = tindra.conj(tensor(a)) if conjugate else tensor(a)
    return moved("permute_dims", x, ints(range(x.ndim)[::-1] if perm is None else perm))


@op
def broadcast_to(input: Any, shape: Any) -> Any:
    """Repeats `input` to fill `shape`."""
    return moved("broadcast_to", tensor(input), ints(shape))


@op
def concat(values: Any, axis: Any) -> Any:
    """Joins the tensors in `values` along `axis`."""
    if is_tensor(values):
        return identity(values)
    return moved("concat", tensors(values), axis=int(axis))


@op
def stack(values: Any, axis: Any = 0) -> Any:
    """Joins the tensors in `values` along a new `axis`."""
    return moved("stack", tensors(values), axis=int(axis)) if len(values) else tensor([])


@op
def parallel_stack(values: Any) -> Any:
    """Joins the tensors in `values` along a new first axis."""
    return stack(values)


@op
def unstack(value: Any, num: int | None = None, axis: int = 0) -> list[Any]:
    """The `num` slices of `value` along `axis`."""
    x = tensor(value)
    if num not in (None, x.shape[axis]):
        raise ValueError(f"tf.unstack: received num={num}, expected the extent {x.shape[axis]}")
    return list(moved("moveaxis", x, axis, 0))


@op
def split(value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None) -> list[Any]:
    """Cuts `value` along `axis`, into the number or the sizes in `num_or_size_splits`.

    `num`, if given, must be their number.
    """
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
    """Repeats `input` as often along each axis as `multiples` says."""
    x, counts = tensor(input), ints(multiples)
    if len(counts) != x.ndim:
        raise ValueError(f"tf.tile: received {len(counts)} multiples, expected {x.ndim}")
    return moved("tile", x, counts)


@op
def repeat(input: Any, repeats: Any, axis: int | None = None) -> Any:
    """Repeats each element of `input` along `axis`, by one count or its own among `repeats`."""
    counts = ints(repeats)
    return moved("repeat", tensor(input), counts[0] if len(counts) == 1 else counts, axis=axis)


@op
def reverse(tensor: Any, axis: Any) -> Any:
    """Reverses `tensor` along each `axis`."""
    return moved("flip", *tensors([tensor]), axis=ints(axis))


@op
def reverse_sequence(input: Any, seq_lengths: Any, seq_axis: int, batch_axis: int = 0) -> Array:
    """Reverses the first `seq_lengths` steps along `seq_axis`, for each row of `input` along
    `batch_axis`.
    """
    x = tindra.moveaxis(tensor(input), (batch_axis, seq_axis), (0, 1))
    steps, lengths = tindra.arange(x.shape[1]), tensor(seq_lengths)[:, None]
    sources = tindra.where(steps < lengths, lengths - 1 - steps, steps)
    return tindra.moveaxis(
        tindra.gather_nd(x, sources[..., None], 1), (0, 1), (batch_axis, seq_axis)
    )


@op
def roll(input: Any, shift: Any, axis: Any) -> Any:
    """Rotates `input` by `shift` along `axis`."""
    x, shifts = tensor(input), tensor(shift).ravel()
    if not shifts._is_traced:
        return moved("roll", x, ints(shifts), axis=ints(axis))
    for by, along in zip(shifts, ints(axis), strict=True):
        x = tindra.take(x, (tindra.arange(x.shape[along]) - by) % x.shape[along], axis=along)
    return x


@op
def pad(tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = None) -> Any:
    """Extends `tensor` by a pair of `paddings` for each axis, by `mode` or with
    `constant_values`.
    """
    (x,), widths = tensors([tensor]), host(paddings).tolist()
    kinds = {name: name.lower() for name in ("CONSTANT", "REFLECT", "SYMMETRIC")}
    options = {"mode": chosen("pad", "mode", mode.upper(), kinds)}
    is_text = isinstance(x, StringTensor)
    if options["mode"] == "constant" and (is_text or constant_values is not None):
        filler = tensors([x, b"" if constant_values is None else constant_values])[1]
        options["constant_values"] = filler.items if is_text else filler
    return moved("pad", x, widths, **options)
