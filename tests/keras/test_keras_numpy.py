"""`keras.ops.numpy` against NumPy: compiled, in float64, with gradients and at the edges."""

import inspect

import keras
import numpy as np
import pytest
from keras import ops
from keras_support import assert_same

import keras_tindra.src.ops as backend
import tindra

pytestmark = pytest.mark.usefixtures("device")

rng = np.random.default_rng(0)
M, N, V, W = (rng.normal(size=shape) for shape in [(3, 4), (3, 4), 5, 2])
HOLED = np.where([[0, 1, 0, 0], [0, 0, 0, 0], [1, 0, 0, 1]], np.nan, M)

# A function of `keras.ops` or NumPy, and the arrays to compile it for and differentiate it by.
SMOOTH = {
    "average": (lambda xp, x, w: xp.average(x, axis=1, weights=w), M, abs(N[0])),
    "cbrt": (lambda xp, x: xp.cbrt(x), M * 50),
    "corrcoef": (lambda xp, x: xp.corrcoef(x), M),
    "correlate full": (lambda xp, a, b: xp.correlate(a, b, "full"), V, W),
    "correlate same": (lambda xp, a, b: xp.correlate(a, b, "same"), V, M[0]),
    "correlate same, swapped": (lambda xp, a, b: xp.correlate(a, b, "same"), W, V),
    "correlate valid, swapped": (lambda xp, a, b: xp.correlate(a, b, "valid"), W, V),
    "cross": (lambda xp, a, b: xp.cross(a, b, axis=0), M, N),
    "diagflat": (lambda xp, x: xp.diagflat(x, -1), W),
    "dstack": (lambda xp, a, b: xp.dstack([a, b]), M, N),
    "exp2": (lambda xp, x: xp.exp2(x), M),
    "fmax": (lambda xp, a, b: xp.fmax(a, b), HOLED, N),
    "fmin": (lambda xp, a, b: xp.fmin(a, b), N, HOLED),
    "geomspace": (lambda xp, a, b: xp.geomspace(a, b, 4, axis=1), -abs(W), -abs(V[:2])),
    "heaviside": (lambda xp, a, b: xp.heaviside(a, b), M, N),
    "kron": (lambda xp, a, b: xp.kron(a, b), W, M),
    "linspace": (lambda xp, a, b: xp.linspace(a, b, 4, endpoint=False), W, V[:2]),
    "logaddexp2": (lambda xp, a, b: xp.logaddexp2(a, b), M, N),
    "logspace": (lambda xp, a, b: xp.logspace(a, b, 3, base=2), W, V[:2]),
    "median": (lambda xp, x: xp.median(x, axis=1, keepdims=True), M),
    "nancumprod": (lambda xp, x: xp.nancumprod(x, axis=1), HOLED),
    "nanmax": (lambda xp, x: xp.nanmax(x, axis=0), HOLED),
    "nanmean": (lambda xp, x: xp.nanmean(x, axis=1), HOLED),
    "nanpercentile": (lambda xp, x: xp.nanpercentile(x, [10, 65], axis=1), HOLED),
    "nanstd": (lambda xp, x: xp.nanstd(x, axis=1), HOLED),
    "rot90": (lambda xp, x: xp.rot90(x, -1), M),
    "sinc": (lambda xp, x: xp.sinc(x), np.array([0, 1e-9, 0.0099, 0.0101, -2.3])),
    "trapezoid": (lambda xp, y, x: xp.trapezoid(y, x, axis=0), M, V[:3]),
    "vander": (lambda xp, x: xp.vander(x, 4), np.array([0, -1.5, 2])),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_values_and_gradients_in_a_compiled_function(name):
    function, *arrays = SMOOTH[name]
    expected = function(np, *arrays)
    weights = rng.normal(size=expected.shape)

    def score(xs):
        value = function(ops, *xs)
        return tindra.sum(value * weights), value

    gradients, value = tindra.jit(tindra.grad(score, has_aux=True))(arrays)
    assert value.dtype == "float64"
    assert_same(value, expected, 1e-13)
    directions = [rng.normal(size=x.shape) for x in arrays]
    ahead, behind = (
        function(np, *(x + step * d for x, d in zip(arrays, directions, strict=True)))
        for step in (1e-6, -1e-6)
    )
    slope = sum(np.vdot(g, d) for g, d in zip(gradients, directions, strict=True))
    assert slope == pytest.approx(np.vdot(ahead - behind, weights) / 2e-6, rel=1e-6, abs=1e-7)


def ints(*values):
    return np.array(values, "int32")


EXACT = {
    "digitize": (lambda xp, x, bins: xp.digitize(x, bins), ints(-1, 2, 3, 9), ints(0, 2, 5)),
    "digitize down": (lambda xp, x, bins: xp.digitize(x, bins), ints(-1, 2, 3, 9), ints(5, 2, 0)),
    "histogram": (lambda xp, x: xp.histogram(x, 4), np.float32([0, 1, 1, 2.5, 8])),
    "histogram of one": (lambda xp, x: xp.histogram(x, 2), np.float32([3, 3])),
    "histogram range": (
        lambda xp, x: xp.histogram(x, 2, (0, 4)),
        np.float32([-1, 2, 4, 5, np.nan]),
    ),
    "isin": (lambda xp, a, b: xp.isin(a, b), np.float32([1, np.nan, 9]), np.float32([np.nan, 1])),
    "isin nothing": (lambda xp, a, b: xp.isin(a, b, invert=True), ints(1, 2), ints()),
    "lcm": (lambda xp, a, b: xp.lcm(a, b), ints(0, -4, 2**30, 0), ints(5, 6, 2**29, 0)),
    "roll": (lambda xp, x, n: xp.roll(x, n, (0, 1)), np.float32(M), ints(-4, 6)),
    "roll flat": (lambda xp, x, n: xp.roll(x, n), np.float32(M), np.int32(5)),
    "roll twice": (lambda xp, x: xp.roll(x, (1, 2)), np.float32(M)),
    "round": (lambda xp, x: xp.round(x, -1), ints(15, 25, -15, -26, 2**30 + 1)),
    "unravel_index": (lambda xp, x: xp.unravel_index(x, (2, 3, 4)), ints(0, 13, 23)),
}


@pytest.mark.parametrize("name", EXACT)
def test_counting_and_picking_in_a_compiled_function(name):
    function, *arrays = EXACT[name]
    assert_same(tindra.jit(lambda *xs: function(ops, *xs))(*arrays), function(np, *arrays))


@pytest.mark.opencl
def test_unique_rows_compile_with_a_size():
    rows = rng.integers(0, 2, (40, 3)).astype("int32")
    flags = {"return_index": True, "return_inverse": True, "return_counts": True, "axis": 0}
    found = tindra.jit(lambda x: ops.unique(x, size=10, fill_value=-1, **flags))(rows)
    values, indices, inverse, counts = np.unique(rows, **flags)
    assert len(values) == 8
    assert_same(found[0], np.vstack([values, np.full((2, 3), -1)]))
    assert_same((found[1][:8], *found[2:]), (indices, inverse, np.append(counts, [0, 0])))


def test_bincount_compiles_with_a_length():
    count = tindra.jit(lambda x, w: ops.bincount(x, w, minlength=3))
    ids, weights = ints([0, 2, 2], [1, 1, 0]), np.float32([[1, 2, 3], [4, 5, 6]])
    assert count(ids, weights).tolist() == [[1, 0, 5], [6, 9, 0]]
    with pytest.raises(IndexError, match="bincount"):
        count(ids + 1, weights).tolist()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (ops.unique, "unique: .* no size"),
        (ops.bincount, "bincount: .* no minlength"),
        (ops.nonzero, "nonzero: .*traced"),
        (lambda x: ops.arange(x[0]), "arange: .*traced"),
        (lambda x: ops.repeat(x, x), "repeat: .*traced"),
        (lambda x: ops.slice(x, x[:1], [-1]), "slice: .*traced"),
    ],
)
def test_values_that_decide_a_shape_cannot_be_traced(function, message):
    with pytest.raises(TypeError, match=message):
        tindra.jit(function)(ints(1, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.quantile(V, [0.5, 1.5]), "quantile: .* from 0 to 1"),
        (lambda: ops.percentile(V, 50, method="mean"), "quantile: .*mean"),
        (lambda: ops.average(M, axis=0, weights=V), r"average: .*\(5,\)"),
        (lambda: ops.cross(V, V), "cross: .* 2 or 3"),
        (lambda: ops.correlate(V, W, "half"), "correlate: .*'half'"),
        (lambda: ops.dsplit(M, 2), r"dsplit: .*\(3, 4\)"),
        (lambda: ops.view(np.zeros(3, "int8"), "int16"), r"int8\(3,?\)"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("length", [0, 1, 2, 7])
def test_windows(length):
    for name in "bartlett", "blackman", "hamming", "hanning":
        assert_same(getattr(ops, name)(length), getattr(np, name)(length), 1e-6)
    assert_same(ops.kaiser(length, 14.0), np.kaiser(length, 14.0), 1e-6)


def test_integers_become_floatx_and_never_64_bits_unasked():
    signed, unsigned = ops.array([-1]), ops.array([2**31], "uint32")
    assert (ops.add(signed, unsigned).dtype, ops.less(signed, unsigned).item()) == ("int32", True)
    assert ops.add(ops.cast(signed, "int64"), unsigned).item() == 2**31 - 1
    keras.config.set_floatx("float64")
    try:
        results = ops.exp(signed), ops.divide(signed, 3), ops.multiply(signed, 0.1)
    finally:
        keras.config.set_floatx("float32")
    assert [x.item() for x in results] == pytest.approx([np.exp(-1), -1 / 3, -0.1], rel=1e-15)


def test_16_bit_statistics_are_rounded_once():
    x = np.float16(rng.normal(300, 40, 3000))
    for name in "mean", "std", "nanmean", "nanvar", "median":
        found = getattr(ops, name)(ops.array(x, "float16"))
        assert found.dtype == "float16"
        assert float(found) == np.float16(getattr(np, name)(np.float64(x)))


def test_vectorize_leaves_excluded_arguments_whole():
    def polynomial(x, coefficients, scale=1):
        return scale * sum(c * x**k for k, c in enumerate(coefficients))

    everywhere = ops.vectorize(polynomial, excluded={1})
    assert_same(everywhere(M, [1, 0, 2], scale=N[0]), N[0] * (1 + 2 * M**2), 1e-5)


def test_parameters_have_the_names_and_defaults_of_keras():
    def parameters(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    for namespace in "numpy", "core":
        ours, theirs = getattr(backend, namespace), getattr(keras.src.ops, namespace)
        for name, function in vars(theirs).items():
            exported = inspect.isfunction(function) and hasattr(function, "_api_export_path")
            if not exported or function.__module__ != theirs.__name__:
                continue
            if name not in ("amax", "amin", "dtype", "get_item", "saturate_cast"):
                assert parameters(getattr(ours, name)) == parameters(function), name


@pytest.mark.parametrize(
    "call",
    [
        lambda: ops.array([1j]),
        lambda: ops.cast(ops.ones(1), "complex64"),
        lambda: ops.cast(ops.ones(1), "float8_e5m2"),
    ],
)
def test_types_that_tindra_lacks_are_refused(call):
    with pytest.raises(TypeError, match="no complex, float8, sparse"):
        call()
