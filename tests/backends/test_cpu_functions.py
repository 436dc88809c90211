"""The CPU's vector forms of functions that are otherwise done an element at a time."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tindra as t

RNG = np.random.default_rng(0)
EDGES = np.array([0, -0.0, 1, -1, 1e-45, -1e-39, 3e38, -3e38, np.inf, -np.inf, np.nan], np.float32)


def assert_rounded(got, exact):
    """Within a little more than half a unit in the last place, and with the same signs of zero."""
    got, rounded = got.numpy(), exact.astype(np.float32)
    is_number = ~np.isnan(exact)
    assert_array_equal(np.isnan(got), ~is_number)
    assert_array_equal(np.signbit(got[is_number]), np.signbit(exact[is_number]))
    assert np.all((abs(got - exact) <= 0.57 * np.spacing(abs(rounded)).astype(float))[is_number])


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_sines(on_cpu, name):
    spread = RNG.normal(size=50_000) * 10.0 ** RNG.uniform(-6, 5, 50_000)
    zeros = np.arange(-330_000, 330_000) * (np.pi / 2)
    for x in [spread, zeros, spread * 1e4, EDGES, np.repeat(EDGES[:6], 16)]:
        with np.errstate(invalid="ignore"):
            exact = getattr(np, name)(x.astype(np.float32).astype(float))
        assert_rounded(getattr(t, name)(t.asarray(x.astype(np.float32))), exact)


def test_angles(on_cpu):
    near = RNG.normal(size=(2, 50_000))
    for pair in [near, near * 10.0 ** RNG.uniform(-30, 30, near.shape), np.meshgrid(EDGES, EDGES)]:
        y, x = np.asarray(pair, np.float32)
        assert_rounded(t.atan2(y, x), np.arctan2(y.astype(float), x.astype(float)))


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize("bits", [4, 30, 31, 32])
def test_integer_quotients(on_cpu, dtype, bits):
    low = -(2**bits) if np.issubdtype(dtype, np.signedinteger) else 0
    a, b = RNG.integers(low, 2**bits, (2, 3000))
    a[:2], b = (low, 2**bits - 1), b >> RNG.integers(0, bits, 3000)
    a, b = a.astype(dtype), b.astype(dtype)
    with np.errstate(all="ignore"):
        assert_array_equal(t.asarray(a) // b, a // b)
        assert_array_equal(t.asarray(a) % b, a % b)


@pytest.mark.parametrize("shape", [(3000, 700), (53, 40_000), (240_000, 9), (2, 1_100_000)])
def test_rows_that_go_through_several_reductions_together(on_cpu, shape):
    x = RNG.normal(size=shape).astype(np.float32)

    def f(xp, x):
        weights = xp.exp(x - xp.max(x, axis=1, keepdims=True))
        shares = weights / xp.sum(weights, axis=1, keepdims=True)
        return shares, xp.sum(shares * x, axis=1), xp.sum(shares, axis=0), shares[::-1] + 1

    for got, exact in zip(t.jit(lambda x: f(t, x))(x), f(np, x.astype(float)), strict=True):
        np.testing.assert_allclose(got, exact, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("exponent", [3.0, [3.0] * 4, [3.0, 3.0, 3.0, 2.5], [0.0] * 4])
def test_a_captured_exponent_of_one_number_is_that_number(device, exponent):
    x, c = np.arange(8, dtype=np.float32).reshape(2, 4), np.asarray(exponent, np.float32)
    f = t.jit(lambda x: x**c)
    np.testing.assert_allclose(f(x), x**c, rtol=1e-6)
    assert ("pow" in f.explain(x)) != np.all(c == 3)


@pytest.mark.parametrize("width", [513, 1024, 1700])
def test_what_is_the_same_along_a_long_row(on_cpu, width):
    x, scales = RNG.normal(size=(70, width)), RNG.normal(size=(70, 1))
    rows = RNG.permutation(70)

    def f(xp, x, scales, rows):
        spread = xp.broadcast_to(-scales, x.shape)
        return x[rows] * scales + x, spread, xp.sum(x * scales, axis=0), xp.sum(x[rows] - scales)

    found = t.jit(lambda *given: f(t, *given))(x, scales, rows)
    for got, exact in zip(found, f(np, x, scales, rows), strict=True):
        np.testing.assert_allclose(got, exact, atol=1e-9)
