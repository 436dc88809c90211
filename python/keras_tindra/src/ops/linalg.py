"""`keras.ops.linalg`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras.src import tree
from numpy.typing import NDArray

import tindra
from keras_tindra.src.missing import missing_from
from keras_tindra.src.tensors import axes_of, convert_to_tensor, unary, weak
from tindra import Array, linalg

__getattr__ = missing_from("keras.ops.linalg")

det = unary(linalg.det)
inv = unary(linalg.inv)


def _floats(x: Any) -> Array:
    return convert_to_tensor(x) * 1.0


def _symmetric(x: Any) -> Array:
    """As on JAX, both triangles count."""
    halves = convert_to_tensor(x) / 2
    return halves + halves.mT


def cholesky(x: Any, upper: bool = False) -> Array:
    factor = linalg.cholesky(_symmetric(x), upper=upper)
    if not factor._is_traced and tindra.any(tindra.isnan(factor)):
        raise ValueError("cholesky: received a matrix that is not positive definite")
    return factor


def cholesky_inverse(x: Any, upper: bool = False) -> Array:
    factor = convert_to_tensor(x)
    return linalg.cho_solve(factor, tindra.eye(factor.shape[-1], dtype=factor.dtype), upper=upper)


def eigh(x: Any) -> tuple[Array, Array]:
    values, vectors = linalg.eigh(_symmetric(x))
    return values, vectors


def _eig_on_host(x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    # Rounding could split a repeated value of a symmetric matrix into a complex pair.
    is_symmetric = np.array_equal(x, np.swapaxes(x, -1, -2))
    values, vectors = np.linalg.eigh(x) if is_symmetric else np.linalg.eig(x)
    if np.any(values.imag):
        raise ValueError(
            "eig: received a matrix with complex eigenvalues, expected real ones, since the Tindra "
            "backend has no complex types"
        )
    return values.real, vectors.real


@tindra.custom_vjp
def _eig(x: Array) -> tuple[Array, Array]:
    values, vectors = tindra.callback(_eig_on_host, (x[..., 0], x), x)
    return values, vectors


def _eig_pull_back(results: tuple[Array, Array], cotangents: tuple[Array, Array]) -> tuple[Array]:
    (values, vectors), (for_values, for_vectors) = results, cotangents
    # A vector keeps its unit length, so the part of its cotangent along itself has no effect.
    across = for_vectors - vectors * tindra.sum(vectors * for_vectors, axis=-2, keepdims=True)
    gaps = values[..., None, :] - values[..., :, None]
    turns = tindra.where(gaps == 0, 0, vectors.mT @ across / tindra.where(gaps == 0, 1, gaps))
    scalings = tindra.eye(values.shape[-1], dtype=values.dtype) * for_values[..., None]
    return (linalg.solve(vectors.mT, (scalings + turns) @ vectors.mT),)


_eig.defvjp(lambda x: (_eig(x),) * 2, _eig_pull_back)


def eig(x: Any) -> tuple[Array, Array]:
    """Only for real eigenvalues. NumPy finds them, on the host."""
    matrices = _floats(x)
    values, vectors = _eig(tindra.astype(matrices, tindra.result_type(matrices, tindra.float32)))
    return tindra.astype(values, matrices.dtype), tindra.astype(vectors, matrices.dtype)


def lu_factor(x: Any) -> tuple[Array, Array]:
    return linalg.lu_factor(convert_to_tensor(x))


def qr(x: Any, mode: Any = "reduced") -> tuple[Array, Array]:
    if mode not in ("reduced", "complete"):
        raise ValueError(f"qr: received mode={mode!r}. Expected one of {{'reduced', 'complete'}}.")
    q, r = linalg.qr(convert_to_tensor(x), mode=mode)
    return q, r


def svd(x: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if not compute_uv:
        return linalg.svdvals(convert_to_tensor(x))
    return tuple(linalg.svd(convert_to_tensor(x), full_matrices=full_matrices))


def _solve_with(solver: Callable[[Array, Array], Array], a: Any, b: Any) -> Array:
    """To Keras, a `b` with one axis fewer than `a` is a vector for each matrix."""
    a, b = convert_to_tensor(a), convert_to_tensor(b)
    return solver(a, b[..., None])[..., 0] if b.shape == a.shape[:-1] else solver(a, b)


def solve(a: Any, b: Any) -> Array:
    return _solve_with(linalg.solve, a, b)


def solve_triangular(a: Any, b: Any, lower: bool = False) -> Array:
    return _solve_with(lambda a, b: linalg.solve_triangular(a, b, lower), a, b)


def lstsq(a: Any, b: Any, rcond: Any = None) -> Array:
    a, b = _floats(a), convert_to_tensor(b)
    if a.ndim != 2 or b.ndim not in (1, 2) or a.shape[0] != b.shape[0]:
        raise ValueError(
            f"lstsq: received shapes {a.shape} and {b.shape}, expected (m, n) and (m,) or (m, k)"
        )
    if rcond is not None:
        given = convert_to_tensor(rcond, a.dtype.name)
        rcond = tindra.where(given < 0, tindra.finfo(a.dtype).eps, given)  # LAPACK's convention.
    return tindra.matmul(linalg.pinv(a, rtol=rcond), b)


def pinv(x: Any, rcond: Any = None) -> Array:
    a = _floats(x)
    default = 10 * max(a.shape[-2:], default=0) * tindra.finfo(a.dtype).eps  # That of JAX.
    return linalg.pinv(a, rtol=default if rcond is None else weak(rcond))


def matrix_rank(x: Any, tol: Any = None) -> Array:
    if tol is None:
        return linalg.matrix_rank(convert_to_tensor(x))
    values = linalg.svdvals(convert_to_tensor(x))
    return tindra.sum(values > convert_to_tensor(tol, values.dtype.name)[..., None], axis=-1)


def matrix_power(x: Any, n: int) -> Array:
    return linalg.matrix_power(convert_to_tensor(x), n)


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    values, axes = convert_to_tensor(x), axes_of(axis)
    if ord is None:
        return linalg.vector_norm(values, axis=axes, keepdims=keepdims)
    if axes is None:
        axes = tuple(range(values.ndim))
    if len(axes) == 1 and not isinstance(ord, str):
        return linalg.vector_norm(values, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError(
            f"norm: received the order {ord!r} over the axes {axes}, expected two axes, or one "
            "and a number"
        )
    norms = linalg.matrix_norm(tindra.moveaxis(values, axes, (-2, -1)), ord=ord)
    return tindra.expand_dims(norms, axis=axes) if keepdims else norms


def jvp(fun: Callable[..., Any], primals: Any, tangents: Any, has_aux: bool = False) -> Any:
    arguments = tree.map_structure(convert_to_tensor, tuple(primals))
    values, changes = tindra.jvp(fun, arguments, tree.map_structure(weak, tuple(tangents)))
    return (values[0], changes[0], values[1]) if has_aux else (values, changes)
