"""`keras.ops.linalg`."""

from typing import Any

import tindra
from keras_tindra.src.missing import missing_from
from keras_tindra.src.tensors import axes_of, convert_to_tensor
from tindra import Array

__getattr__ = missing_from("keras.ops.linalg")


def qr(x: Any, mode: Any = "reduced") -> tuple[Array, Array]:
    q, r = tindra.linalg.qr(convert_to_tensor(x), mode=mode)
    return q, r


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    sizes, axes = abs(convert_to_tensor(x)), axes_of(axis)
    over: dict[str, Any] = {"axis": axes, "keepdims": keepdims}
    of_vectors = (sizes.ndim if axes is None else len(axes)) == 1
    if ord is None or ord == (2 if of_vectors else "fro"):
        return tindra.sqrt(tindra.sum(tindra.square(sizes), **over))
    if not of_vectors:
        raise NotImplementedError(f"The Tindra backend lacks the matrix norm of order {ord!r}")
    if abs(ord) == float("inf"):
        return (tindra.max if ord > 0 else tindra.min)(sizes, **over)
    if ord == 0:
        return tindra.sum(tindra.sign(sizes), **over)
    return tindra.pow(tindra.sum(sizes**ord, **over), 1 / ord)
