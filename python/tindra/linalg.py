"""Linear algebra."""

from typing import Literal, NamedTuple

from tindra import _core
from tindra._core import Array, matmul, matrix_transpose, tensordot

__all__ = ["QRResult", "matmul", "matrix_transpose", "qr", "tensordot"]


class QRResult(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: Array
    R: Array


def qr(x: "_core._Like", /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Factors each matrix of `x` on the host, so `x` cannot be traced or differentiated."""
    return QRResult(*_core.qr(x, mode=mode))
