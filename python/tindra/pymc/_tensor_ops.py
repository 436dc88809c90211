"""PyTensor's operations on shapes, its reductions and its checks."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import tindra as td
from tindra.pymc._graph import folded, missing, name_in, translates
from tindra.pymc._scalar_ops import choice
from tindra.pymc._values import Stopped, array, extents, is_constant, known


@translates(
    *("DeepCopyOp", "TypeCastingOp", "CpuContiguous", "Print", "SpecifyAssumptions"),
    *("ScalarFromTensor", "TensorFromScalar"),
)
def _unchanged(node: Any, x: Any, *rest: Any) -> Any:
    return x


@translates("ZeroGrad", "DisconnectedGrad")
def _constant_to_gradients(node: Any, x: td.Array) -> td.Array:
    return td.stop_gradient(x)


@translates("SpecifyShape")
def _specify_shape(node: Any, x: Any, *shape: Any) -> Any:
    wanted = tuple(each if each is None else int(known(each, "a shape")) for each in shape)
    if any(extent not in (None, found) for extent, found in zip(wanted, x.shape, strict=True)):
        raise ValueError(f"tindra.pymc: {node.inputs[0]} has shape {x.shape}, expected {wanted}")
    return x


@translates("Shape")
def _shape(node: Any, x: Any) -> Any:
    if isinstance(x, Stopped):
        return td.concat([x.length[None], td.asarray(x.rows.shape[1:], dtype="int64")])
    return np.array(x.shape, "int64")


@translates("Shape_i")
def _extent(node: Any, x: Any) -> Any:
    if isinstance(x, Stopped):
        return x.length if node.op.i == 0 else np.array(x.rows.shape[node.op.i], "int64")
    return np.array(x.shape[node.op.i], "int64")


@translates("DimShuffle")
def _dim_shuffle(node: Any, x: td.Array) -> td.Array:
    order = node.op.new_order
    kept = [axis for axis in order if axis != "x"]
    dropped = [axis for axis in range(x.ndim) if axis not in kept]
    shape = [1 if axis == "x" else x.shape[axis] for axis in order]
    return td.reshape(td.permute_dims(x, kept + dropped), shape)


@translates("Reshape")
def _reshape(node: Any, x: Any, shape: Any) -> td.Array:
    return td.reshape(array(x), extents(shape, "the shape of a Reshape"))


@translates("JoinDims")
def _join_dims(node: Any, x: td.Array) -> td.Array:
    first, end = node.op.start_axis, node.op.start_axis + node.op.n_axes
    return td.reshape(x, (*x.shape[:first], math.prod(x.shape[first:end]), *x.shape[end:]))


@translates("SplitDims")
def _split_dims(node: Any, x: Any, shape: Any) -> td.Array:
    axis, middle = node.op.axis, extents(shape, "the shape of a SplitDims")
    return td.reshape(array(x), (*x.shape[:axis], *middle, *x.shape[axis + 1 :]))


@translates("Alloc")
def _alloc(node: Any, x: Any, *shape: Any) -> td.Array:
    return td.broadcast_to(array(x), extents(shape, "the shape of an Alloc"))


@translates("AllocEmpty", folds=False)
def _alloc_empty(node: Any, *shape: Any) -> Any:
    return np.zeros(extents(shape, "the shape of an AllocEmpty"), node.op.dtype)


@translates("ARange")
def _arange(node: Any, *bounds: Any) -> Any:
    start, stop, step = (known(each, "the length of an ARange") for each in bounds)
    return np.arange(start, stop, step, dtype=node.op.dtype)


@translates("MakeVector")
def _make_vector(node: Any, *items: Any) -> td.Array:
    return td.stack([array(each, node.op.dtype) for each in items])


@translates("Join")
def _join(node: Any, *pieces: Any) -> td.Array:
    dtype = node.outputs[0].type.dtype
    return td.concat([array(each, dtype) for each in pieces], axis=node.op.axis)


@translates("Split")
def _split(node: Any, x: Any, sizes: Any) -> list[td.Array]:
    ends = np.cumsum(extents(sizes, "the sizes of a Split")).tolist()
    if ends[-1] != x.shape[node.op.axis]:
        raise ValueError(f"tindra.pymc: a Split into {sizes} received shape {x.shape}")
    return list(td.split(array(x), ends[:-1], axis=node.op.axis))


@translates("Repeat")
def _repeat(node: Any, x: Any, counts: Any) -> td.Array:
    axis = node.op.axis
    sources = np.repeat(np.arange(x.shape[axis]), known(counts, "the counts of a Repeat"))
    return td.take(array(x), array(sources), axis=axis)


# fmt: off
_REDUCTIONS: dict[str, Callable[..., td.Array]] = {
    "Add": td.sum, "Mul": td.prod, "Maximum": td.max, "Minimum": td.min,
    "AND": td.all, "OR": td.any,
    "MulWithoutZeros": lambda x, axis: td.prod(td.where(x == 0, 1, x), axis=axis),
}
# fmt: on


@translates("CAReduce", "Sum")
def _reduce(node: Any, x: Any) -> Any:
    name, axis = name_in(_REDUCTIONS, node.op.scalar_op), node.op.axis
    dtype = node.outputs[0].type.dtype
    if name is None or (name in ("AND", "OR") and dtype != "bool"):
        raise missing(node.op)
    if isinstance(x, Stopped):
        counts = td.arange(x.rows.shape[0]) < x.length
        rows = td.where(td.reshape(counts, (-1, *[1] * (x.rows.ndim - 1))), x.rows, 0)
        total = td.sum(array(rows, dtype), axis=axis)
        return total if axis is None or 0 in axis else Stopped(total, x.length)
    if x.size == 0:
        return folded(node, [np.zeros(x.shape, node.inputs[0].type.dtype)])
    return _REDUCTIONS[name](array(x, dtype), axis=axis)


@translates("Argmax")
def _argmax(node: Any, x: td.Array) -> td.Array:
    reduced = list(range(x.ndim) if node.op.axis is None else node.op.axis)
    kept = [axis for axis in range(x.ndim) if axis not in reduced]
    lines = td.reshape(td.permute_dims(x, kept + reduced), [*(x.shape[i] for i in kept), -1])
    return td.argmax(lines, axis=-1)


@translates("CumOp")
def _cumulative(node: Any, x: td.Array) -> td.Array:
    total = td.cumulative_sum if node.op.mode == "add" else td.cumulative_prod
    return total(td.reshape(x, (-1,)) if node.op.axis is None else x, axis=node.op.axis)


@translates("SortOp")
def _sort(node: Any, x: td.Array) -> td.Array:
    return td.sort(x, axis=node.op.axis)


@translates("ArgSortOp")
def _argsort(node: Any, x: td.Array) -> td.Array:
    return td.argsort(x, axis=node.op.axis)


@translates("SearchsortedOp")
def _searchsorted(node: Any, x: Any, values: Any, sorter: Any = None) -> td.Array:
    order = None if sorter is None else array(sorter)
    return td.searchsorted(array(x), array(values), side=node.op.side, sorter=order)


@translates("Convolve1d")
def _convolve(node: Any, x: Any, kernel: Any, is_full: Any) -> td.Array:
    dtype = node.outputs[0].type.dtype
    short, long = sorted((array(x, dtype), array(kernel, dtype)), key=len)
    if known(is_full, "the mode of a convolution"):
        return td.correlate(long, td.flip(short), "full")
    return td.correlate(long, td.flip(short), "valid")


@translates("RFFTOp")
def _rfft(node: Any, x: Any, shape: Any) -> td.Array:
    sizes = extents(shape, "the shape of a Fourier transform")
    spectrum = td.fft.rfftn(array(x), s=sizes, axes=range(-len(sizes), 0))
    return td.stack([td.real(spectrum), td.imag(spectrum)], axis=-1)


@translates("IRFFTOp")
def _irfft(node: Any, pairs: Any, shape: Any) -> td.Array:
    sizes = extents(shape, "the shape of a Fourier transform")
    spectrum = array(pairs)[..., 0] + 1j * array(pairs)[..., 1]
    return td.fft.irfftn(spectrum, s=sizes, axes=range(-len(sizes), 0), norm="forward")


@translates("SplineWrapper")
def _spline(node: Any, x: td.Array) -> td.Array:
    spline = node.op.spline
    knots = spline.get_knots()
    if len(spline.get_coeffs()) != len(knots) or spline.ext != 1:
        raise missing(node.op)  # `pm.Interpolated` is linear, and 0 beyond its knots.
    heights = spline(knots)
    piece = td.searchsorted(array(knots[1:-1]), x, side="right")
    slope = array(np.diff(heights) / np.diff(knots))[piece]
    line = array(heights)[piece] + slope * (x - array(knots)[piece])
    return td.where((x >= knots[0]) & (x <= knots[-1]), line, 0)


@translates("CheckAndRaise", folds=False)
def _check(node: Any, x: Any, *conditions: Any) -> Any:
    """Invalid parameters have no probability. Other checks that fail on the device give NaN."""
    dtype = node.outputs[0].type.dtype
    is_bound = getattr(node.op, "can_be_replaced_by_ninf", False)
    for holds in conditions:
        if is_constant(holds) and holds:
            continue
        if is_constant(holds) and not is_bound:
            raise node.op.exc_type(node.op.msg)
        if np.dtype(dtype).kind == "f":
            x = choice(holds, x, -np.inf if is_bound else np.nan, dtype)
    return x


@translates("RandomVariable", "SymbolicRandomVariable", folds=False)
def _random(node: Any, *inputs: Any) -> None:
    raise NotImplementedError(
        f"tindra.pymc: the model draws from {type(node.op).__name__} while it is evaluated, as a "
        "Minibatch, a Simulator or a `.dist()` outside a distribution does. NUTS cannot sample that"
    )
