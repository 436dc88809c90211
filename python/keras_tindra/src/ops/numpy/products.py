"""Products of vectors, matrices and tensors."""

from collections.abc import Sequence
from typing import Any

import tindra
from keras_tindra.src.ops.numpy.arguments import along, require_rank, widened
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
    a, b = promoted(x1, x2)
    return tensordot(a, b, (-1, max(b.ndim - 2, 0))) if a.ndim and b.ndim else a * b


def inner(x1: Any, x2: Any) -> Array:
    a, b = promoted(x1, x2)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


def outer(x1: Any, x2: Any) -> Array:
    a, b = _flattened(x1, x2)
    return a[:, None] * b


def vdot(x1: Any, x2: Any) -> Array:
    return tindra.matmul(*_flattened(x1, x2))


def kron(x1: Any, x2: Any) -> Array:
    a, b = promoted(x1, x2)
    rank = max(a.ndim, b.ndim)
    outer_shape, inner_shape = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    a = tindra.reshape(a, [n for extent in outer_shape for n in (extent, 1)])
    b = tindra.reshape(b, [n for extent in inner_shape for n in (1, extent)])
    return tindra.reshape(a * b, [m * n for m, n in zip(outer_shape, inner_shape, strict=True)])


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


def correlate(x1: Any, x2: Any, mode: str = "valid") -> Array:
    a, b = promoted(*(require_rank("correlate", x, 1, 1) for x in (x1, x2)))
    if not (a.size and b.size):
        raise ValueError("correlate: received an empty vector, expected at least one element")
    if a.size < b.size:
        return tindra.flip(correlate(b, a, mode))
    margins = {"valid": (0, 0), "same": (b.size // 2, (b.size - 1) // 2), "full": (b.size - 1,) * 2}
    if mode not in margins:
        raise ValueError(f"correlate: received mode={mode!r}, expected one of {[*margins]}")
    signal, kernel = floating(a)[None, :, None], floating(b)[:, None, None]
    return tindra.nn.conv(signal, kernel, padding=[margins[mode]])[0, :, 0]


def slogdet(x: Any) -> tuple[Array, Array]:
    matrices = convert_to_tensor(x)
    sign, size = tindra.linalg.slogdet(widened(matrices))
    dtype = floating(matrices).dtype
    return tindra.astype(sign, dtype), tindra.astype(size, dtype)
