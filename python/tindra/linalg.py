"""The array API standard's linear algebra, triangular solves and LU factors."""

from typing import Literal, NamedTuple

from tindra import _core
from tindra._core import (
    Array,
    cho_solve,
    cholesky,
    cross,
    det,
    diagonal,
    eigvalsh,
    inv,
    lu_factor,
    matmul,
    matrix_norm,
    matrix_power,
    matrix_rank,
    matrix_transpose,
    outer,
    pinv,
    solve,
    solve_triangular,
    svdvals,
    tensordot,
    trace,
    vecdot,
    vector_norm,
)

__all__ = [
    "EighResult",
    "QRResult",
    "SVDResult",
    "SlogdetResult",
    "cho_solve",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eigh",
    "eigvalsh",
    "inv",
    "lu_factor",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


class EighResult(NamedTuple):
    """Ascending values, and their vectors as columns."""

    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    """A determinant's sign, and the logarithm of its magnitude."""

    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    """Orthonormal columns, descending singular values, and orthonormal rows."""

    U: Array
    S: Array
    Vh: Array


def eigh(x: "_core._Like", /) -> EighResult:
    """Decomposes each symmetric matrix of `x`, of which it reads the lower triangle."""
    return EighResult(*_core.eigh(x))


def qr(x: "_core._Like", /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Factors each matrix of `x`. Q is square if `mode` is "complete"."""
    return QRResult(*_core.qr(x, mode=mode))


def slogdet(x: "_core._Like", /) -> SlogdetResult:
    """The determinant of each matrix of `x`, in a form that does not overflow."""
    return SlogdetResult(*_core.slogdet(x))


def svd(x: "_core._Like", /, *, full_matrices: bool = True) -> SVDResult:
    """Decomposes each matrix of `x`. U and Vh are square if `full_matrices`."""
    return SVDResult(*_core.svd(x, full_matrices=full_matrices))
