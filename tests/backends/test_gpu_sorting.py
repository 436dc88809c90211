"""The GPU's radix sort and the segment sums that rest on it, at sizes that reach each method."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tindra as t

RNG = np.random.default_rng(0)


@pytest.fixture
def gpu(device):
    if device.name == "cpu":
        pytest.skip("these are a GPU's kernels")
    return device


def keys(dtype, *shape):
    """With ties, and for floats with NaN, infinities and both zeros."""
    x = RNG.normal(size=shape) * 10.0 ** RNG.integers(0, 3, shape)
    if np.dtype(dtype).kind != "f":
        return x.astype(np.int64).astype(dtype)
    edges = RNG.choice([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1e-40], shape)
    return np.where(RNG.random(shape) < 0.1, edges, x).astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "shape", "method"),
    [
        ("float32", (7, 100, 3), "count the smaller keys"),
        ("bool", (3, 1024, 2), "sort in one tile"),
        ("float32", (40, 4000, 1), "sort in one tile"),
        ("int8", (2, 5001, 1), "sort by digits"),
        ("float64", (2, 3000, 3), "sort by digits"),
        ("int64", (1, 140_001, 1), "sort by digits"),
        ("float32", (2, 600_001, 1), "sort by digits"),
    ],
)
def test_argsort(gpu, dtype, shape, method):
    x, f = keys(dtype, *shape), t.jit(lambda x: t.argsort(x, axis=1))
    assert method in f.explain(x)
    assert_array_equal(f(x), np.argsort(x, axis=1, kind="stable"))


@pytest.mark.parametrize("shape", [(3, 1025), (2, 9000), (3, 70_001)])
def test_top_k(gpu, shape):
    x = keys("float32", *shape)
    order = shape[1] - 1 - np.argsort(x[:, ::-1], kind="stable")[:, ::-1]
    for k in [1, 50, 512, 1000]:
        f = t.jit(lambda x, k=k: t.top_k(x, k)[1])
        assert k > 512 or "greatest of each tile" in f.explain(x)
        assert_array_equal(f(x), order[:, :k])


def test_a_segment_sum_gathers_its_own_rows(gpu):
    table, weights = RNG.normal(size=(500, 24)), RNG.normal(size=(50_000, 1))
    sources, targets = RNG.integers(-500, 500, 50_000), RNG.integers(0, 300, 50_000)
    targets[:20_000] = 7
    f = t.jit(lambda x, w, i, j: t.segment_sum(x[i] * w, j, 300))
    given = table.astype(np.float32), weights.astype(np.float32), sources, targets
    expected = np.zeros((300, 24))
    np.add.at(expected, targets, table[sources] * weights)
    assert_allclose(f(*given), expected, atol=2e-3)
    assert "to float32(50000, 24)" not in f.explain(*given)
    sources[-1] = 500
    with pytest.raises(IndexError, match="500"):
        f(*given).numpy()
