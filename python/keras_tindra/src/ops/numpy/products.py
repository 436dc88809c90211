"""Products of vectors, matrices and tensors."""

from collections.abc import Sequence
from typing import Any

import tindra
from keras_tindra.src.ops.numpy.arguments import along, widened
from keras_tindra.src.tensors import convert_to_tensor, floating, promoted
from tindra import Array


def _factors(operands: Sequence[Any]) -> list[Array]:
    """Keras sums the products of int8 arrays in int32."""
    arrays = [convert_to_tensor(x) for x in operands]
    narrow = all(x.dtype == tindra.int8 for x in arrays)
    return [tindra.astype(x, tindra.int32) for x in arrays] if narrow else promoted(*arrays)


def _flattened(*operands: Any) -> list[Array]:
    return [along(x, None)[0] for x in promoted(*operands)]


def matmul(x1: Any, x2: Any) -> Array:
    return tindra.matmul(*_factors((x1, x2)))


def einsum(subscripts: str, *operands: Any, **kwargs: Any) -> Array:
    """The keywords are hints to other backends."""
    return tindra.einsum(subscripts, *_factors(operands))


def tensordot(x1: Any, x2: Any, axes: Any = 2) -> Array:
    return tindra.tensordot(*promoted(x1, x2), axes=axes)


def dot(x1: Any, x2: Any) -> Array:
    return Array.dot(*promoted(x1, x2))


def inner(x1: Any, x2: Any) -> Array:
    a, b = promoted(x1, x2)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


def outer(x1: Any, x2: Any) -> Array:
    return tindra.linalg.outer(*_flattened(x1, x2))


def vdot(x1: Any, x2: Any) -> Array:
    return tindra.matmul(*_flattened(x1, x2))


def kron(x1: Any, x2: Any) -> Array:
    return tindra.kron(*promoted(x1, x2))


def cross(
    x1: Any, x2: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = promoted(x1, x2)
    a, b = tindra.moveaxis(a, axisa, -1), tindra.moveaxis(b, axisb, -1)
    lengths = a.shape[-1], b.shape[-1]
    if not {*lengths} <= {2, 3}:
        raise ValueError(f"cross: received vectors of lengths {lengths}, expected 2 or 3")
    if lengths == (2, 2):
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    a, b = (tindra.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, 3 - x.shape[-1])]) for x in (a, b))
    return tindra.moveaxis(tindra.linalg.cross(a, b), -1, axisc)


def correlate(x1: Any, x2: Any, mode: Any = "valid") -> Array:
    a, b = promoted(convert_to_tensor(x1), convert_to_tensor(x2))
    return tindra.correlate(floating(a), floating(b), mode)


def slogdet(x: Any) -> tuple[Array, Array]:
    matrices = convert_to_tensor(x)
    sign, size = tindra.linalg.slogdet(widened(matrices))
    dtype = floating(matrices).dtype
    return tindra.astype(sign, dtype), tindra.astype(size, dtype)
