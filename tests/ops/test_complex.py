"""Complex arrays against NumPy, and their gradients against finite differences."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tindra as t

TOLERANCES = {"complex64": 3e-6, "complex128": 1e-14}
# fmt: off
FUNCTIONS = [
    "abs", "acos", "acosh", "asin", "asinh", "atan", "atanh", "conj", "cos", "cosh", "exp", "expm1",
    "imag", "log", "log10", "log1p", "log2", "negative", "real", "reciprocal", "sign", "sin",
    "sinh", "sqrt", "square", "tan", "tanh",
]
# fmt: on
WITH_CUTS = ["acos", "acosh", "asin", "asinh", "atan", "atanh", "log", "log1p", "sqrt"]


def draw(*shape, dtype="complex128", seed=0):
    real, imag = np.random.default_rng(seed).normal(size=(2, *shape))
    return np.asarray(real + 1j * imag).astype(dtype)


def assert_same(actual, expected, tolerance=1e-13):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def by_differences(f, z, step=1e-6):
    gradient = np.zeros_like(z)
    for at in np.ndindex(z.shape):
        for way in [1, 1j] if np.iscomplexobj(z) else [1]:
            nudge = np.zeros_like(z)
            nudge[at] = step * way
            gradient[at] += way * (float(f(z + nudge)) - float(f(z - nudge))) / (2 * step)
    return gradient


def assert_gradient(f, z):
    """Through a real function of `f`'s result that depends on both of its parts."""

    def loss(z):
        y = f(z)
        return t.sum(t.real(y * t.asarray(draw(*y.shape, seed=7))))

    expected = by_differences(t.jit(loss), z)
    assert_same(t.grad(loss)(t.asarray(z)), expected, 1e-6)
    assert_same(t.jit(t.grad(loss))(z), expected, 1e-6)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_functions(on_cpu, dtype):
    z = np.concatenate([draw(50) * scale for scale in [1e-6, 0.3, 1, 10]]).astype(dtype)
    for name in FUNCTIONS:
        expected = getattr(np, name)(z.astype("clongdouble"))
        actual = getattr(t, name)(z)
        assert actual.dtype == getattr(np, name)(z).dtype, name
        assert_allclose(actual, expected, rtol=TOLERANCES[dtype], atol=1e-18, err_msg=name)


@pytest.mark.parametrize("name", WITH_CUTS)
def test_the_sign_of_a_zero_picks_the_side_of_a_cut(on_cpu, name):
    line = [-3.0, -0.5, 0.5, 3.0]
    z = np.array([complex(*p) for x in line for o in [0.0, -0.0] for p in [(x, o), (o, x)]])
    assert_same(getattr(t, name)(z), getattr(np, name)(z))


def test_nothing_overflows_on_the_way(on_cpu):
    z = np.array([3e38 + 1e38j, -2e38 + 2e38j, 1e-30 - 2e-30j, -1e25 + 1j], "complex64")
    for name in ["abs", "acos", "acosh", "asinh", "log", "sign", "sqrt"]:
        expected = getattr(np, name)(z.astype("complex128"))
        assert_allclose(getattr(t, name)(z), expected, rtol=3e-6, err_msg=name)
    assert_allclose(
        t.asarray(z / 4) / z[:, None][:1], z.astype(complex)[None] / 4 / z[0], atol=1e-6
    )
    assert_allclose(t.exp(88.9 + 0.8j), np.exp(complex(np.complex64(88.9 + 0.8j))), rtol=1e-6)
    assert_allclose(t.tanh(200 + 1j), 1)


def test_special_values(on_cpu):
    inf, nan = np.inf, np.nan
    for name, given, expected in [
        ("abs", complex(nan, -inf), inf),
        ("exp", complex(inf, 0), complex(inf, 0)),
        ("exp", complex(-inf, inf), 0j),
        ("cosh", complex(inf, 0), complex(inf, 0)),
        ("tanh", complex(inf, inf), 1 + 0j),
        ("log", 0j, complex(-inf, 0)),
        ("log", complex(-inf, 1), complex(inf, np.pi)),
        ("sqrt", 0j, 0j),
        ("sqrt", complex(-inf, 1), complex(0, inf)),
        ("sqrt", complex(nan, inf), complex(inf, inf)),
        ("sign", 0j, 0j),
        ("reciprocal", complex(inf, 1), 0j),
    ]:
        assert getattr(t, name)(np.array(given)).item() == expected, (name, given)
    z = np.array([0, 1j, complex(inf, nan), complex(1, nan), complex(1, -inf), 2.5 - 3.5j])
    for name in ["isfinite", "isinf", "isnan", "round", "any", "all", "count_nonzero"]:
        assert_array_equal(getattr(t, name)(z), getattr(np, name)(z), err_msg=name)
    assert (t.zeros(3, dtype=complex) ** t.asarray([0, 2, 1 + 1j])).tolist() == [1, 0, 0]


def test_operators_take_real_and_complex_operands(device):
    z, w = draw(3, 3, dtype="complex64"), draw(3, dtype="complex64", seed=1)
    names = ["add", "sub", "mul", "truediv", "pow", "eq", "ne"]
    others = [w, abs(w), z, 2 - 1j, -3, 0.5]

    def compute(z, *others):
        return [getattr(operator, n)(*p) for n in names for b in others for p in [(z, b), (b, z)]]

    arrays = [t.asarray(x) if isinstance(x, np.ndarray) else x for x in [z, *others]]
    actuals = compute(*arrays)
    t.evaluate(*actuals)
    for actual, expected in zip(actuals, compute(z, *others), strict=True):
        assert_same(actual, expected, 1e-5)


def test_types_promote(on_cpu):
    assert t.result_type(t.float64, t.complex64) == t.result_type(t.float64, 1j) == t.complex128
    for other in [t.bool, t.int64, t.bfloat16, t.float32, 1.0, 1j]:
        assert t.result_type(t.complex64, other) == t.complex64
    assert (t.arange(2) * 1j).dtype == t.asarray([1, 2j]).dtype == t.complex64
    assert (t.ones(2) * np.ones(2, "complex128")).dtype == t.complex64
    assert (t.ones((), dtype="float64") * 0.1j).item() == 0.1j
    with t.default_float("float64"):
        assert t.asarray(1j).dtype == t.zeros(1, dtype=complex).dtype == t.complex128
    assert t.finfo(t.complex64) == t.finfo(t.float32)
    assert_same(t.linspace(1, 2 + 4j, 5), np.linspace(1, 2 + 4j, 5, dtype="complex64"))


MOVES_AND_TOTALS = {
    "sum": lambda xp, z: xp.sum(z, axis=0),
    "mean": lambda xp, z: xp.mean(z, axis=(0, 2), keepdims=True),
    "prod": lambda xp, z: xp.prod(z, axis=(0, 1)),
    "empty prod": lambda xp, z: xp.prod(z[:, :0], axis=1, keepdims=True),
    "cumulative_sum": lambda xp, z: xp.cumulative_sum(z, axis=1, include_initial=True),
    "cumulative_prod": lambda xp, z: xp.cumulative_prod(z, axis=1, include_initial=True),
    "diff": lambda xp, z: xp.diff(z, axis=1),
    "matmul": lambda xp, z: z @ z[0].T @ z.real,
    "vecdot": lambda xp, z: xp.vecdot(z, z[0]),
    "einsum": lambda xp, z: xp.einsum("ijk,ilk->jl", z, z),
    "trace": lambda xp, z: xp.linalg.trace(xp.linalg.matrix_power(z[:, :2], 3)),
    "vector_norm": lambda xp, z: xp.linalg.vector_norm(z, axis=1),
    "matrix_norm": lambda xp, z: xp.linalg.matrix_norm(z, ord=1),
    "views": lambda xp, z: xp.concat([xp.flip(z, axis=1), xp.roll(z, 1)[:, ::2]], axis=1).mT,
    "take": lambda xp, z: xp.take(z, xp.asarray([2, 0, 2]), axis=1),
    "where": lambda xp, z: xp.where(z.real > 0, xp.tril(z), 1j),
    "pow": lambda xp, z: z ** z[0] / z**-3,
}


def test_moves_and_totals(device):
    z = draw(2, 3, 2, dtype="complex64")
    actuals = t.jit(lambda z: [f(t, z) for f in MOVES_AND_TOTALS.values()])(z)
    for actual, f in zip(actuals, MOVES_AND_TOTALS.values(), strict=True):
        assert_same(actual, f(np, z), 2e-5)


def test_unique(on_cpu):
    z = np.array([1 + 2j, 1 - 1j, 3j, 1 + 2j, 1 - 1j, 1 + 2j])
    values, counts = t.unique_counts(z)
    assert (values.tolist(), counts.tolist()) == ([3j, 1 - 1j, 1 + 2j], [1, 2, 3])


def test_a_gradient_points_uphill(on_cpu):
    assert_allclose(t.grad(lambda z: abs(z) ** 2)(t.asarray(3 + 4j)), 6 + 8j, rtol=1e-6)
    assert t.grad(t.imag)(t.asarray(3 + 4j)).item() == 1j


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_of_functions(on_cpu, name):
    on_axes = [0.5, 0.5j] + ([] if name in WITH_CUTS or "log" in name else [-2, 2j])
    z = np.append(draw(4), [] if name == "acosh" else on_axes)
    f = getattr(t, name)
    assert_gradient(f, z)
    assert_gradient(t.grad(lambda z: t.sum(t.real((1 + 2j) * f(z)))), z)


@pytest.mark.parametrize("name", MOVES_AND_TOTALS)
def test_gradients_of_moves_and_totals(on_cpu, name):
    assert_gradient(lambda z: MOVES_AND_TOTALS[name](t, z), draw(2, 3, 2))


def test_a_real_argument_gets_a_real_gradient(on_cpu):
    assert_gradient(lambda x: t.exp(1j * x) * x, draw(3).real.copy())


def orbit(xs):
    def step(carry, x):
        count, z = carry
        return (count + 1, z * x + xs[0]), abs(z) + 1j * count

    (_, last), rows = t.scan(step, (t.asarray(0), xs[0]), xs)
    return last + rows


def plain_orbit(xs):
    z, rows = xs[0], []
    for count, x in enumerate(xs):
        rows.append(abs(z) + np.complex64(1j * count))
        z = z * x + xs[0]
    return z + np.array(rows)


def test_loops_and_batches(device):
    xs = draw(3, 4, 2, dtype="complex64")
    assert_same(t.vmap(orbit)(xs), np.array([plain_orbit(x) for x in xs]), 1e-5)
    last = t.while_loop(lambda z: abs(z) < 10, lambda z: z * (1 + 1j), t.asarray(1j))
    assert last.item() == 1j * (1 + 1j) ** 7


def test_derivatives_of_control_flow(on_cpu):
    z = draw(3, 2)
    assert_gradient(orbit, z)
    assert_gradient(t.remat(lambda z: t.exp(z) * z), z)
    assert_gradient(lambda z: t.cond(z[0, 0].real > 0, t.sin, t.cos, z), z)
    assert_gradient(lambda z: t.scatter(z, [t.asarray([1, 1])], z[:2] ** 2, combine="add"), z)
    _, (tangent,) = t.jvp(lambda z: [t.sin(z)], (t.asarray(z),), (t.asarray(z * 2j),))
    assert_same(tangent, np.cos(z) * z * 2j)
    doubled = t.custom_vjp(lambda z: z + 1j)
    doubled.defvjp(lambda z: (z + 1j, None), lambda _, g: (2j * g,))
    assert_same(t.grad(lambda z: t.sum(doubled(z).real))(t.asarray(z)), np.full((3, 2), 2j))


def test_variables_and_callbacks(device):
    z = draw(4, dtype="complex64")
    state = t.Variable(z)

    @t.jit
    def turn(angle):
        state.assign(state.value * t.exp(1j * angle))
        return t.callback(np.conj, state.value, state.value)

    turn(0.5)
    assert_same(turn(0.25), np.conj(z * np.complex64(np.exp(0.75j))), 1e-6)
    _, (gradient,) = t.variable_grad(lambda: t.sum(abs(state.value) ** 2), [state])
    assert_same(gradient, 2 * state.numpy(), 1e-5)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_memory_is_interleaved(on_cpu, dtype):
    z = draw(3, 4, dtype=dtype)
    assert_array_equal(np.from_dlpack(-t.from_dlpack(z[::2, ::-1])), -z[::2, ::-1], strict=True)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("less", lambda z: z < 1),
        ("max", t.max),
        ("floor", t.floor),
        ("erf", t.erf),
        ("var", t.var),
        ("sort", t.sort),
        ("softmax", t.nn.softmax),
        ("remainder", lambda z: z % 2),
        ("astype", lambda z: t.astype(z, t.float32)),
        ("asarray", lambda z: t.asarray(z.numpy(), dtype=t.float32)),
        ("full", lambda z: t.full(2, 1j, dtype=t.float32)),
        ("cholesky", t.linalg.cholesky),
        ("solve", lambda z: t.linalg.solve(z.real, z)),
        ("svd", t.linalg.svd),
        ("rfft", t.fft.rfft),
        ("grad", t.grad(t.sum)),
    ],
)
def test_what_is_only_for_real_numbers_says_so(on_cpu, name, call):
    with pytest.raises(TypeError, match=f"^{name}: .*complex64, expected a real"):
        call(t.asarray(draw(2, 2, dtype="complex64")))


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_transforms_along_an_axis(on_cpu, name, norm):
    z = draw(6, 3, 5)
    x = z.real if name in ("rfft", "ihfft") else z
    for options in [{}, {"axis": 0}, {"n": 4}, {"n": 9, "axis": 1}]:
        expected = getattr(np.fft, name)(x, norm=norm, **options)
        assert_same(getattr(t.fft, name)(x, norm=norm, **options), expected)
    assert_gradient(lambda x: getattr(t.fft, name)(x, norm=norm), x[0, :2].copy())


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_transforms_along_several_axes(device, name):
    z = draw(4, 3, 5, dtype="complex64")
    x = z.real if name == "rfftn" else z
    for options in [{}, {"axes": (2, 0), "norm": "ortho"}, {"s": (-1, 6), "axes": (0, 1)}]:
        assert_same(getattr(t.fft, name)(x, **options), getattr(np.fft, name)(x, **options), 2e-5)


@pytest.mark.parametrize("n", [1, 6, 7])
def test_frequencies(on_cpu, n):
    for name in ["fftfreq", "rfftfreq"]:
        assert_same(getattr(t.fft, name)(n, d=0.1, dtype="float64"), getattr(np.fft, name)(n, 0.1))
    z = draw(n, 3)
    for name in ["fftshift", "ifftshift"]:
        for axes in [None, 0]:
            assert_same(getattr(t.fft, name)(z, axes=axes), getattr(np.fft, name)(z, axes))


def test_bad_transforms(on_cpu):
    for message, call in [
        ("fft: received a length of 0", lambda: t.fft.fft(t.ones(3), n=0)),
        ("irfft: received a length of 0", lambda: t.fft.irfft(t.ones(1))),
        ("ifft: received 'both'", lambda: t.fft.ifft(t.ones(3), norm="both")),
        ("fftn: received lengths", lambda: t.fft.fftn(t.ones(3), s=(2, 2))),
        ("rfftn: received no axis", lambda: t.fft.rfftn(t.ones(()))),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
