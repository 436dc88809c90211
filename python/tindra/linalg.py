"""Linear algebra."""

from typing import Literal, NamedTuple

from tindra import _core
from tindra._core import (
    Array,
    cho_solve,
    cholesky,
    det,
    diagonal,
    inv,
    matmul,
    matrix_transpose,
    solve,
    solve_triangular,
    tensordot,
    trace,
)

__all__ = [
    "QRResult",
    "SlogdetResult",
    "cho_solve",
    "cholesky",
    "det",
    "diagonal",
    "inv",
    "matmul",
    "matrix_transpose",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "tensordot",
    "trace",
]


class QRResult(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: Array
    R: Array


def qr(x: "_core._Like", /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Factors each matrix of `x` on the host, so `x` cannot be traced or differentiated."""
    return QRResult(*_core.qr(x, mode=mode))


class SlogdetResult(NamedTuple):
    """A determinant's sign, and the logarithm of its magnitude."""

    sign: Array
    logabsdet: Array


def slogdet(x: "_core._Like", /) -> SlogdetResult:
    """The determinant of each matrix of `x`, in a form that does not overflow."""
    return SlogdetResult(*_core.slogdet(x))
