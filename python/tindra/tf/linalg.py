"""`tf.linalg`."""

from typing import Any

import numpy as np

import tindra
from tindra import Array, linalg
from tindra.tf._creation import eye as eye
from tindra.tf._documenting import documented, name_functions
from tindra.tf._refusals import missing_from
from tindra.tf._tensors import axes, binary, like, of_input, op, tensor, tensors, unary
from tindra.tf.math import l2_normalize as l2_normalize

__getattr__ = missing_from("linalg")

cholesky = documented(
    of_input(linalg.cholesky),
    "The lower Cholesky factor of each matrix of `input`, or NaN if it has none.",
)
cross = documented(binary(linalg.cross), "The cross product of `x` and `y`, along the last axis.")
det = documented(of_input(linalg.det), "The determinant of each matrix of `input`.")
eigvalsh = documented(
    unary(linalg.eigvalsh), "The ascending eigenvalues of each symmetric matrix of `x`."
)
logdet = documented(
    unary(lambda x: 2 * tindra.log(linalg.diagonal(linalg.cholesky(x))).sum(-1)),
    "The log determinant of each positive definite matrix of `x`.",
)
trace = documented(
    unary(lambda x: linalg.trace(x, dtype=x.dtype)),
    "The sum of the diagonal of each matrix of `x`.",
)


def _turned(x: Array, is_adjoint: bool, is_transposed: bool = False) -> Array:
    x = tindra.conj(x) if is_adjoint else x
    return x.mT if is_adjoint or is_transposed else x


@op
def adjoint(matrix: Any) -> Array:
    """The conjugate transpose of each `matrix`."""
    return _turned(tensor(matrix), True)


@op
def matrix_transpose(a: Any, *, conjugate: bool = False) -> Array:
    """Swaps the last two axes of `a`, and conjugates it if `conjugate`."""
    return _turned(tensor(a), conjugate, True)


@op
def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Array:
    """The matrix product of `a` and `b`, after `transpose_a` and `transpose_b`, or `adjoint_a` and
    `adjoint_b`.
    """
    x, y = tensors([a, b])
    if min(x.ndim, y.ndim) < 2:
        raise ValueError(f"tf.matmul: received shapes {x.shape} and {y.shape}, expected matrices")
    return _turned(x, adjoint_a, transpose_a) @ _turned(y, adjoint_b, transpose_b)


@op
def matvec(a: Any, b: Any, transpose_a: bool = False, adjoint_a: bool = False) -> Array:
    """The matrices `a`, after `transpose_a` or `adjoint_a`, times the vectors `b`."""
    x, y = tensors([a, b])
    return matmul(x, y[..., None], transpose_a, adjoint_a=adjoint_a)[..., 0]


@op
def tensordot(a: Any, b: Any, axes: Any) -> Array:
    """Sums the products of `a` and `b` over `axes`: a count, or a list for each."""
    pairs = axes if isinstance(axes, int) else [tensor(x).ravel().tolist() for x in axes]
    return tindra.tensordot(*tensors([a, b]), axes=pairs)


@op
def einsum(equation: str, *inputs: Any) -> Array:
    """Einstein summation of `inputs`, by `equation`."""
    return tindra.einsum(equation, *tensors(inputs))


@op
def norm(tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: Any = None) -> Array:
    """The norm of order `ord` of `tensor` along `axis`, which stays if `keepdims`.

    A pair of axes gives a matrix norm.
    """
    (x,), along = tensors([tensor]), axes(axis)
    if along is None or len(along) == 1 or ord in ("euclidean", "fro"):
        order = 2 if ord in ("euclidean", "fro") else ord
        return linalg.vector_norm(x, axis=along, keepdims=bool(keepdims), ord=order)
    norms = linalg.matrix_norm(tindra.moveaxis(x, along, (-2, -1)), keepdims=True, ord=ord)
    norms = tindra.moveaxis(norms, (-2, -1), along)
    return norms if keepdims else tindra.squeeze(norms, along)


@op
def normalize(tensor: Any, ord: Any = "euclidean", axis: Any = None) -> tuple[Array, Array]:
    """`tensor` over its norm of order `ord` along `axis`, and that norm."""
    norms = norm(tensor, ord, axis, keepdims=True)
    return tindra.divide(like(tensor, norms), norms), norms


@op
def global_norm(t_list: Any) -> Array:
    """The Euclidean norm of all the tensors in `t_list` together."""
    return tindra.sqrt(sum(tindra.sum(tindra.square(tensor(x))) for x in t_list if x is not None))


@op
def band_part(input: Any, num_lower: Any, num_upper: Any) -> Any:
    """Keeps `num_lower` diagonals of `input` below the main one and `num_upper` above. -1 keeps
    all.
    """
    x = tensor(input)
    x = x if num_lower < 0 else tindra.triu(x, k=-int(num_lower))
    return x if num_upper < 0 else tindra.tril(x, k=int(num_upper))


@op
def diag(diagonal: Any, *, k: int = 0, padding_value: Any = 0) -> Array:
    """Matrices with `diagonal` on diagonal `k`, and `padding_value` elsewhere."""
    x = tensor(diagonal)
    size = x.shape[-1] + abs(k)
    rows = tindra.pad(x, [(0, 0)] * (x.ndim - 1) + [(max(-k, 0), max(k, 0))])[..., None]
    return tindra.where(tindra.eye(size, k=k, dtype=tindra.bool), rows, like(padding_value, x))


@op
def diag_part(input: Any, *, k: int = 0) -> Array:
    """Diagonal `k` of each matrix of `input`."""
    return linalg.diagonal(tensor(input), offset=k)


@op
def set_diag(input: Any, diagonal: Any) -> Array:
    """The matrices of `input`, with `diagonal` as their main one."""
    x, values = tensors([input, diagonal])
    rows = tindra.pad(values, [(0, 0)] * (x.ndim - 2) + [(0, x.shape[-2] - values.shape[-1])])
    return tindra.where(tindra.eye(*x.shape[-2:], dtype=tindra.bool), rows[..., None], x)


@op
def tensor_diag(diagonal: Any) -> Array:
    """A tensor with twice the axes of `diagonal`, which lies where their indices agree."""
    x = tensor(diagonal)
    return tindra.reshape(diag(x.ravel()), (*x.shape, *x.shape))


@op
def tensor_diag_part(input: Any) -> Array:
    """The elements of `input` whose two halves of indices agree."""
    x = tensor(input)
    half = x.shape[: x.ndim // 2]
    return tindra.reshape(diag_part(x.reshape(half.num_elements(), -1)), half)


@op
def inv(input: Any, adjoint: bool = False) -> Array:
    """The inverse of each matrix of `input`, or of its conjugate transpose if `adjoint`."""
    return linalg.inv(_turned(tensor(input), adjoint))


@op
def pinv(a: Any, rcond: Any = None) -> Array:
    """The pseudo-inverse of `a`. Singular values up to `rcond` times the largest count as zero."""
    x = tensor(a)
    default = 10 * max(x.shape[-2:]) * tindra.finfo(x.dtype).eps
    return linalg.pinv(x, rtol=default if rcond is None else rcond)


@op
def matrix_rank(a: Any, tol: Any = None) -> Any:
    """The number of singular values of `a` above `tol`."""
    x = tensor(a)
    ranks = linalg.matrix_rank(x) if tol is None else (linalg.svdvals(x) > tol).sum(-1)
    return tensor(ranks, tindra.int32)


@op
def solve(matrix: Any, rhs: Any, adjoint: bool = False) -> Array:
    """Solves `matrix @ x = rhs`, with the conjugate transpose if `adjoint`."""
    a, b = tensors([matrix, rhs])
    return linalg.solve(_turned(a, adjoint), b)


@op
def triangular_solve(matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False) -> Array:
    """Solves `matrix @ x = rhs` for its `lower` or upper triangle, transposed if `adjoint`."""
    a, b = tensors([matrix, rhs])
    return linalg.solve_triangular(a, b, lower, adjoint)


@op
def cholesky_solve(chol: Any, rhs: Any) -> Array:
    """Solves for `rhs` with the matrix whose lower Cholesky factor is `chol`."""
    return linalg.cho_solve(*tensors([chol, rhs]))


@op
def lstsq(matrix: Any, rhs: Any, l2_regularizer: float = 0.0, fast: bool = True) -> Any:
    """The least-squares solution of `matrix @ x = rhs`, with the penalty `l2_regularizer` if
    `fast`.
    """
    a, b = tensors([matrix, rhs])
    if not (fast and l2_regularizer):
        return linalg.pinv(a) @ b
    ridge = l2_regularizer * tindra.eye(a.shape[-1], dtype=a.dtype)
    return linalg.solve(a.mT @ a + ridge, a.mT @ b)


@op
def slogdet(input: Any) -> tuple[Array, Array]:
    """The sign of each determinant of `input`, and the logarithm of its magnitude."""
    return linalg.slogdet(tensor(input))


@op
def eigh(tensor: Any) -> tuple[Array, Array]:
    """The ascending eigenvalues and the eigenvectors of each symmetric matrix of `tensor`."""
    return linalg.eigh(*tensors([tensor]))


@op
def eig(tensor: Any) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of `tensor`.

    NumPy computes them on the host, so asking for their gradient is an error.
    """
    (x,) = tensors([tensor])
    vectors = tindra.zeros(x.shape, dtype=tindra.result_type(x.dtype, tindra.complex64))

    def solve(a: Any) -> Any:
        return [part.astype(vectors.dtype) for part in np.linalg.eig(a)]

    return tuple(tindra.callback(solve, [vectors[..., 0], vectors], x))


@op
def eigvals(tensor: Any) -> Any:
    """The eigenvalues that `eig` gives for `tensor`."""
    return eig(tensor)[0]


@op
def qr(input: Any, full_matrices: bool = False) -> tuple[Array, Array]:
    """The QR factors of `input`. Q is square if `full_matrices`."""
    return linalg.qr(tensor(input), mode="complete" if full_matrices else "reduced")


@op
def svd(tensor: Any, full_matrices: bool = False, compute_uv: bool = True) -> Any:
    """`(s, u, v)` of `tensor`, or only `s` unless `compute_uv`.

    `u` and `v` are square if `full_matrices`.
    """
    (x,) = tensors([tensor])
    if not compute_uv:
        return linalg.svdvals(x)
    u, s, vh = linalg.svd(x, full_matrices=full_matrices)
    return s, u, vh.mT


class LinearOperatorLowerTriangular:
    """The lower triangle of `tril`. Programs use it to make causal masks."""

    def __init__(self, tril: Any) -> None:
        self._matrix = tindra.tril(tensor(tril))

    def to_dense(self) -> Array:
        """The triangle as a tensor."""
        return self._matrix


name_functions(globals())
