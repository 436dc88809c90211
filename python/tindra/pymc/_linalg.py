"""PyTensor's linear algebra, dense and sparse. `Blockwise` adds the batches."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

import tindra as td
from tindra import linalg
from tindra.pymc._graph import missing, translates
from tindra.pymc._values import array, known


def _on_arrays(*names: str) -> Callable[[Callable[..., Any]], object]:
    """Registers a rule that takes the operation, and arrays of its result's type."""

    def register(rule: Callable[..., Any]) -> object:
        @translates(*names)
        def convert(node: Any, *inputs: Any) -> Any:
            result = rule(node.op, *(array(each, node.outputs[0].type.dtype) for each in inputs))
            return list(result) if isinstance(result, tuple) else result

        return rule

    return register


def _lower(op: Any, x: td.Array) -> td.Array:
    """`x` with the triangle that the operation reads as its lower one."""
    return x if op.lower else x.mT


@_on_arrays("Dot", "BatchedDot")
def _dot(op: Any, a: td.Array, b: td.Array) -> td.Array:
    return a @ b


@_on_arrays("Cholesky")
def _cholesky(op: Any, x: td.Array) -> td.Array:
    return _lower(op, linalg.cholesky(_lower(op, x)))


@_on_arrays("SolveTriangular")
def _solve_triangular(op: Any, a: td.Array, b: td.Array) -> td.Array:
    return linalg.solve_triangular(a, b, lower=op.lower, unit_diagonal=op.unit_diagonal)


@_on_arrays("CholeskySolve")
def _cholesky_solve(op: Any, factor: td.Array, b: td.Array) -> td.Array:
    return linalg.cho_solve(_lower(op, factor), b)


@_on_arrays("Solve")
def _solve(op: Any, a: td.Array, b: td.Array) -> td.Array:
    if op.assume_a == "pos":
        return linalg.cho_solve(linalg.cholesky(_lower(op, a)), b)
    if op.assume_a in ("sym", "her"):
        a = td.tril(_lower(op, a)) + td.tril(_lower(op, a), k=-1).mT
    return linalg.solve(td.triu(td.tril(a, k=1), k=-1) if op.assume_a == "tridiagonal" else a, b)


@_on_arrays("Eigh", "Eigvalsh")
def _eigh(op: Any, a: td.Array, b: td.Array | None = None) -> Any:
    if b is not None:
        raise missing(op)
    solver = linalg.eigh if type(op).__name__ == "Eigh" else linalg.eigvalsh
    return solver(_lower(op, a))


@_on_arrays("SVD")
def _svd(op: Any, x: td.Array) -> Any:
    return linalg.svd(x, full_matrices=op.full_matrices) if op.compute_uv else linalg.svdvals(x)


@_on_arrays("QR")
def _qr(op: Any, x: td.Array) -> Any:
    if op.pivoting or op.mode == "raw":
        raise missing(op)
    q, r = linalg.qr(x, mode="reduced" if op.mode == "economic" else "complete")
    return r if op.mode == "r" else (q, r)


@_on_arrays("BlockDiagonal")
def _block_diagonal(op: Any, *blocks: td.Array) -> td.Array:
    edges = np.cumsum([0, *(block.shape[1] for block in blocks)]).tolist()
    sides = zip(blocks, edges, edges[1:], strict=False)
    return td.concat([td.pad(x, ((0, 0), (left, edges[-1] - right))) for x, left, right in sides])


@_on_arrays("SolveSylvester")
def _sylvester(op: Any, a: td.Array, b: td.Array, c: td.Array) -> td.Array:
    system = td.kron(a, td.eye(len(b))) + td.kron(td.eye(len(a)), b.mT)
    return td.reshape(linalg.solve(system, td.reshape(c, (-1,))), c.shape)


@translates("PivotToPermutations")
def _permutation(node: Any, pivots: td.Array) -> td.Array:
    rows = td.arange(len(pivots), dtype=pivots.dtype)

    def swap(order: td.Array, pair: tuple[td.Array, td.Array]) -> tuple[td.Array, None]:
        a, b = pair
        return td.where(rows == a, order[b], td.where(rows == b, order[a], order)), None

    order: td.Array = td.scan(swap, rows, (rows, pivots))[0]
    return order if node.op.inverse else td.argsort(order)


# A sparse matrix that depends on a parameter is held as a dense one.
_PLAIN: dict[tuple[str, ...], Callable[..., Any]] = {
    ("MatrixInverse",): lambda op, x: linalg.inv(x),
    ("MatrixPinv",): lambda op, x: linalg.pinv(x),
    ("Det",): lambda op, x: linalg.det(x),
    ("SLogDet",): lambda op, x: linalg.slogdet(x),
    ("LUFactor",): lambda op, x: linalg.lu_factor(x),
    ("Expm",): lambda op, x: linalg.expm(x),
    ("sparse.DenseFromSparse", "sparse.SparseFromDense", "sparse.Cast"): lambda op, x: x,
    ("sparse.Transpose",): lambda op, x: x.mT,
    ("sparse.SpSum",): lambda op, x: td.sum(x, axis=op.axis),
    ("sparse.AddSparseDense", "sparse.AddSparseSparse"): lambda op, a, b: a + b,
    ("sparse.MultiplySparseDense", "sparse.MultiplySparseSparse"): lambda op, a, b: a * b,
    ("sparse.MultiplySparseDenseVector",): lambda op, a, b: a * b,
}
for _names, _rule in _PLAIN.items():
    _on_arrays(*_names)(_rule)


@translates("sparse.CSM")
def _compressed(node: Any, data: Any, *structure: Any) -> td.Array:
    minor, starts, shape = (known(each, "the pattern of a sparse matrix") for each in structure)
    major = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    where = (major, minor) if node.op.format == "csr" else (minor, major)
    return td.scatter_nd(array(np.stack(where, -1)), array(data), shape.tolist())


def _sparse_times(matrix: Any, x: td.Array) -> td.Array:
    entries = matrix.tocsr().tocoo()
    weights = array(entries.data.reshape(-1, *[1] * (x.ndim - 1)), x.dtype)
    return td.segment_sum(weights * x[array(entries.col)], array(entries.row), matrix.shape[0])


@translates("sparse.Dot", "sparse.StructuredDot", "sparse.TrueDot")
def _sparse_dot(node: Any, a: Any, b: Any) -> td.Array:
    dtype = node.outputs[0].type.dtype
    if scipy.sparse.issparse(a):
        return _sparse_times(a, array(b, dtype))
    if scipy.sparse.issparse(b):
        return td.moveaxis(_sparse_times(b.T, td.moveaxis(array(a, dtype), -1, 0)), 0, -1)
    return array(a, dtype) @ array(b, dtype)
