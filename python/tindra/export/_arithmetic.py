"""Builds the nodes that compute. What depends only on constants is computed now, by Tindra."""

import functools
from collections.abc import Sequence

import numpy as np

import tindra
from tindra.export._nodes import Node, constant, make
from tindra.export._sizes import Extent, Factor, Ramp, Shape, count, fixed
from tindra.export._views import broadcast, compact, concat, gather, reshape, stored, with_rank

_COMPARISONS = {"equal", "not_equal", "less", "less_equal"}
_OF_FLOATS = {"divide", "sqrt", "exp", "log", "tanh"}
_FOLDED = _COMPARISONS | {"add", "subtract", "multiply", "negative", "maximum", "minimum", "where"}
_FOLDED |= {"logical_and", "logical_or", "logical_not", "abs", "fmod"}
_LOGIC = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "not_equal",
    "maximum": "logical_or",
    "minimum": "logical_and",
}
_ROWS_WORTH_A_PRODUCT = 16
_MOST_FOLDED = 1 << 16  # An outer product of constants that is larger than this stays a node.


def _common_shape(arrays: Sequence[Node]) -> Shape:
    axes = zip(*(x.shape for x in arrays), strict=True)
    return tuple(next((n for n in extents if n != 1), 1) for extents in axes)


def _are_gates(a: Node, b: Node) -> bool:
    """Whether both are the same quarter, or more, of two arrays. One sum then serves all gates."""
    if not (a.op == b.op == "slice" and a.options == b.options and a.shape == b.shape):
        return False
    whole, widths = a.inputs[0].shape, fixed([a.shape[-1], a.inputs[0].shape[-1]])
    is_columns = whole == b.inputs[0].shape and whole[:-1] == a.shape[:-1]
    return is_columns and widths is not None and 4 * widths[0] >= widths[1]


def apply(op: str, /, *operands: Node | float, **options: bool) -> Node:
    """An element-wise operation, which broadcasts. A number takes the last array's type."""
    dtype = [x for x in operands if isinstance(x, Node)][-1].dtype
    arrays = [x if isinstance(x, Node) else constant(x, dtype) for x in operands]
    arrays = [with_rank(x, max(y.rank for y in arrays)) for x in arrays]
    if dtype == "bool":
        op = _LOGIC.get(op, op)
        if op == "where":
            condition, a, b = arrays
            otherwise = apply("logical_and", apply("logical_not", condition), b)
            return apply("logical_or", apply("logical_and", condition, a), otherwise)
        if op in ("less", "less_equal"):
            return apply(op, *(cast(x, "int32") for x in arrays))
    if op == "add" and _are_gates(*arrays):
        whole = apply(op, *(x.inputs[0] for x in arrays))
        return make("slice", [whole], arrays[0].shape, **arrays[0].options)
    small = [compact(x) for x in arrays]
    shape = _common_shape(small)
    is_folded = op in _FOLDED or (op in _OF_FLOATS and dtype.startswith("float"))
    if is_folded and all(x.is_constant for x in small):
        largest = max(_MOST_FOLDED, *(x.value.size for x in small))
        if np.prod(fixed(shape) or ()) <= largest:
            y = getattr(tindra, op)(*(tindra.asarray(x.value) for x in small))
            return broadcast(constant(np.array(y)), _common_shape(arrays))
    dtype = "bool" if op in _COMPARISONS else dtype
    return broadcast(make(op, small, shape, dtype, **options), _common_shape(arrays))


def cast(x: Node, dtype: str) -> Node:
    if x.dtype == dtype:
        return x
    if x.op == "broadcast":
        return broadcast(cast(compact(x), dtype), x.shape)
    if x.is_constant:
        return constant(np.array(tindra.astype(tindra.asarray(x.value), dtype)))
    return apply("not_equal", x, 0) if dtype == "bool" else make("cast", [x], x.shape, dtype)


def number(x: Extent, dtype: str) -> Node:
    """An extent as a scalar, which is computed from the inputs' shapes."""

    def factor(f: Factor) -> Node:
        if isinstance(f, int):
            return Node("open_axis", (), (), dtype, {"number": f})
        if isinstance(f, Ramp):
            return apply("maximum", number(f.size - f.limit, dtype), 0)
        return apply("divide", number(f.numerator, dtype), f.divisor)

    if isinstance(x, int):
        return constant(x, dtype)
    terms = [
        functools.reduce(
            functools.partial(apply, "multiply"),
            [*map(factor, product), *([] if product and a == 1 else [constant(a, dtype)])],
        )
        for product, a in x.terms
    ]
    return functools.reduce(functools.partial(apply, "add"), terms)


def vector(extents: Sequence[Extent], dtype: str) -> Node:
    if fixed(extents) is not None:
        return constant(extents, dtype)
    return concat([reshape(number(x, dtype), [1]) for x in extents], 0)


def iota(length: Extent, dtype: str = "int64") -> Node:
    if isinstance(length, int) and length <= _MOST_FOLDED:
        return constant(np.arange(length), dtype)
    return cast(make("range", [number(length, "int32")], [length]), dtype)


def reduce(by: str, x: Node, axes: Sequence[int]) -> Node:
    """`by` is "mean" or an element-wise operation. The axes are kept."""
    axes = tuple(axis for axis in sorted(axes) if x.shape[axis] != 1)
    if not axes:
        return x
    if x.dtype == "bool":
        return cast(reduce(by, cast(x, "int32"), axes), "bool")
    if x.dtype == "uint64" and by in ("add", "multiply"):  # Runtimes lack it, and it wraps alike.
        return cast(reduce(by, cast(x, "int64"), axes), x.dtype)
    shape = [1 if i in axes else n for i, n in enumerate(x.shape)]
    return make("reduce", [x], shape, by=by, axes=axes)


def reduce_middle(by: str, x: Node) -> Node:
    """Along the second of three axes, as axes of the array that was reshaped to them, if it can."""
    outer, length, inner = x.shape
    source = x.inputs[0] if x.op == "reshape" else x
    for first in range(source.rank):
        for end in range(first + 1, source.rank + 1):
            if (count(source.shape[:first]), count(source.shape[first:end])) == (outer, length):
                return reshape(reduce(by, source, range(first, end)), [outer, inner])
    return reshape(reduce(by, x, [1]), [outer, inner])


def matmul(a: Node, b: Node) -> Node:
    """Of two stacks of matrices. A product with one constant matrix is a `dense`."""
    shape = (*a.shape[:-1], b.shape[-1])
    if count(b.shape[:-2]) == 1 and stored(b).is_constant and b.is_float:
        rows = reshape(a, (count(a.shape[:-1]), a.shape[-1]))
        matrix = reshape(stored(b), b.shape[-2:])
        is_step = rows.op == "gather" and rows.inputs[1].rank == 0
        is_tall = isinstance(rows.shape[0], int) and rows.shape[0] >= _ROWS_WORTH_A_PRODUCT
        if is_step and rows.inputs[0].depth < rows.depth and not is_tall:
            steps, step = rows.inputs  # One product serves all of a loop's iterations.
            products = make("dense", [steps, matrix], (*steps.shape[:-1], shape[-1]))
            return reshape(gather(products, step), shape)
        return reshape(make("dense", [rows, matrix], (rows.shape[0], shape[-1])), shape)
    return make("matmul", [a, b], shape)


def argsort(x: Node) -> Node:
    """Along the last axis, ascending. Equal elements keep their order."""
    return make("argsort", [cast(x, "int32") if x.dtype == "bool" else x], x.shape, "int64")
