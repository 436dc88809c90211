"""float16 and bfloat16 against NumPy and ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

import tindra as t
from slow_devices import skip_if_slow

RANDOM = np.random.default_rng(0)

pytestmark = pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])


def wide(x):
    return np.asarray(x).astype(np.float64)


def assert_rounded(got, exact, half, units=1):
    assert np.asarray(got).dtype == half
    limits = ml_dtypes.finfo(half)
    allowed = units * float(limits.eps) * np.maximum(np.abs(exact), float(limits.smallest_normal))
    assert np.all(np.abs(wide(got) - exact) <= allowed)


@np.errstate(all="ignore")
def test_every_conversion_rounds_as_numpy_does(device, half):
    every = np.arange(1 << 16, dtype=np.uint16).view(half)
    numbers = every.astype(np.float32)
    ties = (numbers[:-1] + np.diff(numbers) / 2).view(np.int32)
    singles = np.concatenate(
        [ties - 1, ties, ties + 1, RANDOM.integers(-(2**31), 2**31, 9999, np.int32)]
    )
    singles = np.append(singles.view(np.float32), np.float32([65519.9, 65520, 3.4e38]))
    widened, narrowed = t.jit(lambda a, b: (t.astype(a, "float32"), t.astype(b, half)))(
        every, singles
    )
    np.testing.assert_array_equal(widened, numbers)
    np.testing.assert_array_equal(wide(narrowed), wide(singles.astype(half)))


def test_each_operation_rounds_its_result(device, half):
    a, b = RANDOM.normal(size=(2, 1000)).astype(half)
    got = t.jit(lambda a, b: t.where(a < b, a * b + a, t.maximum(a, b) / b - 1))(a, b)
    np.testing.assert_array_equal(wide(got), wide(np.where(a < b, a * b + a, a / b - half(1))))


def test_long_functions_round_once(on_cpu, half):
    x = RANDOM.uniform(0.05, 0.95, (30, 50)).astype(half)
    exact = wide(x)
    for name in ["tan", "asin", "acos", "sinh", "cosh", "asinh", "atanh", "log2", "log10", "exp"]:
        assert_rounded(getattr(t, name)(x), getattr(np, name)(exact), half)
    assert_rounded(t.nn.softmax(x), np.exp(exact) / np.exp(exact).sum(-1, keepdims=True), half)
    assert_rounded(t.logsumexp(x), np.log(np.exp(exact).sum()), half)
    assert_rounded(t.std(x, axis=0), exact.std(0), half)


def test_sums_are_kept_in_float32(device, half):
    x = np.full(70_000, 3, half)
    total, mean, running, bins = t.jit(
        lambda x: (
            t.sum(x[:9000]),
            t.mean(x),
            t.cumulative_sum(x[:9000])[-1],
            t.segment_sum(x[:9000], t.zeros(9000, dtype="int32"), 1)[0],
        )
    )(x)
    assert [float(v) for v in (total, running, bins, mean)] == [float(half(27_000))] * 3 + [3]


@pytest.mark.parametrize("shape", [(5, 33, 7), (1, 300, 9), (264, 520, 136), (301, 257, 263)])
def test_products_and_their_gradients(device, half, shape):
    skip_if_slow(device, unless=shape == (5, 33, 7))
    m, k, n = shape
    a, b, g = (RANDOM.uniform(0, 1, size).astype(half) for size in [(m, k), (k, n), (m, n)])

    @t.jit
    def run(a, b, g):
        y, gradients = t.vjp(t.matmul, (a, b), g)
        return y, *gradients

    expected = wide(a) @ wide(b), wide(g) @ wide(b).T, wide(a).T @ wide(g)
    for got, exact in zip(run(a, b, g), expected, strict=True):
        assert_rounded(got, exact, half)


@pytest.mark.parametrize("units", [20, 256])
def test_a_recurrence_is_fused_and_keeps_float32_between_steps(device, half, units):
    skip_if_slow(device, unless=units == 20 and half is np.float16)
    shapes = (16, 40, 24), (24, 4 * units), (units, 4 * units), (4 * units,)
    arrays = [
        (RANDOM.normal(size=s) / np.sqrt(s[0] if len(s) == 2 else 1)).astype(half) for s in shapes
    ]
    mask = RANDOM.random((16, 40)) < 0.8

    def loss(*arrays):
        sequence = t.nn.lstm(*arrays, mask=mask)[1]
        return t.sum(t.astype(sequence, "float32") ** 2), sequence

    run = t.jit(t.value_and_grad(loss, (0, 1, 2, 3), has_aux=True))
    assert "fused recurrence" in run.explain(*arrays)
    (_, sequence), gradients = run(*arrays)
    with t.device("cpu"):
        (_, exact), exact_gradients = run(*map(wide, arrays))
    for got, expected in zip((sequence, *gradients), (exact, *exact_gradients), strict=True):
        assert got.dtype.name == np.dtype(half).name
        allowed = 4 * float(ml_dtypes.finfo(half).eps) * np.abs(expected).max()
        np.testing.assert_allclose(wide(got), expected, atol=allowed)


def test_promotion_and_limits(half):
    x, limits = t.ones(2, dtype=half), ml_dtypes.finfo(half)
    other = "bfloat16" if half is np.float16 else "float16"
    assert (x * 2.5).dtype == (x + t.arange(2)).dtype == x.dtype
    assert (x + t.ones(2, dtype=other)).dtype == (x + t.ones(2)).dtype == t.float32
    ours = t.finfo(x)
    assert (ours.eps, ours.max, ours.smallest_normal) == (
        limits.eps,
        limits.max,
        limits.smallest_normal,
    )
    assert float(t.nextafter(x, 2)[0]) == 1 + ours.eps
    with pytest.raises(TypeError, match="expected float32 or float64"):
        t.default_float(half)


def test_sorting_factorising_and_drawing(on_cpu, half):
    x = RANDOM.normal(size=(4, 4)).astype(half) + 4 * np.eye(4, dtype=half)
    np.testing.assert_array_equal(wide(t.sort(x)), np.sort(wide(x)))
    np.testing.assert_allclose(wide(t.linalg.inv(x)), np.linalg.inv(wide(x)), atol=0.01)
    draws = wide(t.random.uniform(0, (100_000,), dtype=half))
    assert 0 <= draws.min() <= draws.max() < 1
    assert abs(draws.mean() - 0.5) < 0.01
    assert abs(wide(t.random.normal(0, (100_000,), dtype=half)).std() - 1) < 0.01
    assert t.from_dlpack(t.asarray(x)).tolist() == x.tolist()
