"""`tf.linalg`."""

from typing import Any

import numpy as np

import tindra
from tindra import Array, linalg
from tindra.tf._creation import eye as eye
from tindra.tf._refusals import missing_from
from tindra.tf._tensors import axes, binary, like, of_input, op, tensor, tensors, unary
from tindra.tf.math import l2_normalize as l2_normalize

__getattr__ = missing_from("linalg")

cholesky = of_input(linalg.cholesky)
cross = binary(linalg.cross)
det = of_input(linalg.det)
eigvalsh = unary(linalg.eigvalsh)
logdet = unary(lambda x: 2 * tindra.log(linalg.diagonal(linalg.cholesky(x))).sum(-1))
trace = unary(lambda x: linalg.trace(x, dtype=x.dtype))


def _turned(x: Array, is_adjoint: bool, is_transposed: bool = False) -> Array:
    x = tindra.conj(x) if is_adjoint else x
    return x.mT if is_adjoint or is_transposed else x


@op
def adjoint(matrix: Any) -> Array:
    return _turned(tensor(matrix), True)


@op
def matrix_transpose(a: Any, *, conjugate: bool = False) -> Array:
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
    x, y = tensors([a, b])
    if min(x.ndim, y.ndim) < 2:
        raise ValueError(f"tf.matmul: received shapes {x.shape} and {y.shape}, expected matrices")
    return _turned(x, adjoint_a, transpose_a) @ _turned(y, adjoint_b, transpose_b)


@op
def matvec(a: Any, b: Any, transpose_a: bool = False, adjoint_a: bool = False) -> Array:
    x, y = tensors([a, b])
    return matmul(x, y[..., None], transpose_a, adjoint_a=adjoint_a)[..., 0]


@op
def tensordot(a: Any, b: Any, axes: Any) -> Array:
    pairs = axes if isinstance(axes, int) else [tensor(x).ravel().tolist() for x in axes]
    return tindra.tensordot(*tensors([a, b]), axes=pairs)


@op
def einsum(equation: str, *inputs: Any) -> Array:
    return tindra.einsum(equation, *tensors(inputs))


@op
def norm(tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: Any = None) -> Array:
    (x,), along = tensors([tensor]), axes(axis)
    if along is None or len(along) == 1 or ord in ("euclidean", "fro"):
        order = 2 if ord in ("euclidean", "fro") else ord
        return linalg.vector_norm(x, axis=along, keepdims=bool(keepdims), ord=order)
    norms = linalg.matrix_norm(tindra.moveaxis(x, along, (-2, -1)), keepdims=True, ord=ord)
    norms = tindra.moveaxis(norms, (-2, -1), along)
    return norms if keepdims else tindra.squeeze(norms, along)


@op
def normalize(tensor: Any, ord: Any = "euclidean", axis: Any = None) -> tuple[Array, Array]:
    norms = norm(tensor, ord, axis, keepdims=True)
    return tindra.divide(like(tensor, norms), norms), norms


@op
def global_norm(t_list: Any) -> Array:
    return tindra.sqrt(sum(tindra.sum(tindra.square(tensor(x))) for x in t_list if x is not None))


@op
def band_part(input: Any, num_lower: Any, num_upper: Any) -> Any:
    x = tensor(input)
    x = x if num_lower < 0 else tindra.triu(x, k=-int(num_lower))
    return x if num_upper < 0 else tindra.tril(x, k=int(num_upper))


@op
def diag(diagonal: Any, *, k: int = 0, padding_value: Any = 0) -> Array:
    x = tensor(diagonal)
    size = x.shape[-1] + abs(k)
    rows = tindra.pad(x, [(0, 0)] * (x.ndim - 1) + [(max(-k, 0), max(k, 0))])[..., None]
    return tindra.where(tindra.eye(size, k=k, dtype=tindra.bool), rows, like(padding_value, x))


@op
def diag_part(input: Any, *, k: int = 0) -> Array:
    return linalg.diagonal(tensor(input), offset=k)


@op
def set_diag(input: Any, diagonal: Any) -> Array:
    x, values = tensors([input, diagonal])
    rows = tindra.pad(values, [(0, 0)] * (x.ndim - 2) + [(0, x.shape[-2] - values.shape[-1])])
    return tindra.where(tindra.eye(*x.shape[-2:], dtype=tindra.bool), rows[..., None], x)


@op
def tensor_diag(diagonal: Any) -> Array:
    x = tensor(diagonal)
    return tindra.reshape(diag(x.ravel()), (*x.shape, *x.shape))


@op
def tensor_diag_part(input: Any) -> Array:
    x = tensor(input)
    half = x.shape[: x.ndim // 2]
    return tindra.reshape(diag_part(x.reshape(half.num_elements(), -1)), half)


@op
def inv(input: Any, adjoint: bool = False) -> Array:
    return linalg.inv(_turned(tensor(input), adjoint))


@op
def pinv(a: Any, rcond: Any = None) -> Array:
    x = tensor(a)
    default = 10 * max(x.shape[-2:]) * tindra.finfo(x.dtype).eps
    return linalg.pinv(x, rtol=default if rcond is None else rcond)


@op
def matrix_rank(a: Any, tol: Any = None) -> Any:
    x = tensor(a)
    ranks = linalg.matrix_rank(x) if tol is None else (linalg.svdvals(x) > tol).sum(-1)
    return tensor(ranks, tindra.int32)


@op
def solve(matrix: Any, rhs: Any, adjoint: bool = False) -> Array:
    a, b = tensors([matrix, rhs])
    return linalg.solve(_turned(a, adjoint), b)


@op
def triangular_solve(matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False) -> Array:
    a, b = tensors([matrix, rhs])
    return linalg.solve_triangular(a, b, lower, adjoint)


@op
def cholesky_solve(chol: Any, rhs: Any) -> Array:
    return linalg.cho_solve(*tensors([chol, rhs]))


@op
def lstsq(matrix: Any, rhs: Any, l2_regularizer: float = 0.0, fast: bool = True) -> Any:
    a, b = tensors([matrix, rhs])
    if not (fast and l2_regularizer):
        return linalg.pinv(a) @ b
    ridge = l2_regularizer * tindra.eye(a.shape[-1], dtype=a.dtype)
    return linalg.solve(a.mT @ a + ridge, a.mT @ b)


@op
def slogdet(input: Any) -> tuple[Array, Array]:
    return linalg.slogdet(tensor(input))


@op
def eigh(tensor: Any) -> tuple[Array, Array]:
    return linalg.eigh(*tensors([tensor]))


@op
def eig(tensor: Any) -> tuple[Array, Array]:
    """NumPy computes it on the host, so asking for its gradient is an error."""
    (x,) = tensors([tensor])
    vectors = tindra.zeros(x.shape, dtype=tindra.result_type(x.dtype, tindra.complex64))

    def solve(a: Any) -> Any:
        return [part.astype(vectors.dtype) for part in np.linalg.eig(a)]

    return tuple(tindra.callback(solve, [vectors[..., 0], vectors], x))


@op
def eigvals(tensor: Any) -> Any:
    return eig(tensor)[0]


@op
def qr(input: Any, full_matrices: bool = False) -> tuple[Array, Array]:
    return linalg.qr(tensor(input), mode="complete" if full_matrices else "reduced")


@op
def svd(tensor: Any, full_matrices: bool = False, compute_uv: bool = True) -> Any:
    (x,) = tensors([tensor])
    if not compute_uv:
        return linalg.svdvals(x)
    u, s, vh = linalg.svd(x, full_matrices=full_matrices)
    return s, u, vh.mT


class LinearOperatorLowerTriangular:
    """Programs use it to make causal masks."""

    def __init__(self, tril: Any) -> None:
        self._matrix = tindra.tril(tensor(tril))

    def to_dense(self) -> Array:
        return self._matrix
