"""The array API standard's linear algebra, triangular solves and LU factors."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from tindra import _core
from tindra._core import Array
from tindra._core import cho_solve as cho_solve
from tindra._core import cholesky as cholesky
from tindra._core import cross as cross
from tindra._core import det as det
from tindra._core import diagonal as diagonal
from tindra._core import eigvalsh as eigvalsh
from tindra._core import expm as expm
from tindra._core import inv as inv
from tindra._core import lu_factor as lu_factor
from tindra._core import matmul as matmul
from tindra._core import matrix_norm as matrix_norm
from tindra._core import matrix_power as matrix_power
from tindra._core import matrix_rank as matrix_rank
from tindra._core import matrix_transpose as matrix_transpose
from tindra._core import outer as outer
from tindra._core import pinv as pinv
from tindra._core import solve as solve
from tindra._core import solve_triangular as solve_triangular
from tindra._core import svdvals as svdvals
from tindra._core import tensordot as tensordot
from tindra._core import trace as trace
from tindra._core import vecdot as vecdot
from tindra._core import vector_norm as vector_norm

if TYPE_CHECKING:
    from tindra.typing import ArrayLike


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


def eigh(x: "ArrayLike", /) -> EighResult:
    """Decomposes each symmetric matrix of `x`, of which it reads the lower triangle."""
    return EighResult(*_core.eigh(x))


def qr(x: "ArrayLike", /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Factors each matrix of `x`. Q is square if `mode` is "complete"."""
    return QRResult(*_core.qr(x, mode=mode))


def slogdet(x: "ArrayLike", /) -> SlogdetResult:
    """The determinant of each matrix of `x`, in a form that does not overflow."""
    return SlogdetResult(*_core.slogdet(x))


def svd(x: "ArrayLike", /, *, full_matrices: bool = True) -> SVDResult:
    """Decomposes each matrix of `x`. U and Vh are square if `full_matrices`."""
    return SVDResult(*_core.svd(x, full_matrices=full_matrices))
