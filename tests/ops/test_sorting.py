"""Sorting and top_k against NumPy's stable sort, at lengths that reach each method."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tindra as t

RNG = np.random.default_rng(0)
TYPES = ["bool", "int8", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"]


def any_bits(dtype, *shape):
    """With ties, and for floats with NaNs of both signs, infinities and both zeros."""
    if dtype == "bool":
        return RNG.random(shape) < 0.5
    size = np.prod(shape)
    x = np.frombuffer(RNG.bytes(size * np.dtype(dtype).itemsize), dtype).copy()
    is_float = x.dtype.kind == "f"
    edges = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan] if is_float else [0, np.iinfo(dtype).max]
    x[RNG.integers(0, size, size // 8)] = RNG.choice(np.array(edges, dtype), size // 8)
    return x.reshape(shape)


def descending(x):
    return x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")[..., ::-1]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    "shape", [(5, 64, 1), (2, 65, 3), (3, 700, 2), (2, 40000, 1), (1, 300001, 1)]
)
def test_every_type_and_length(on_cpu, dtype, shape):
    x = any_bits(dtype, *shape)
    assert_array_equal(t.argsort(t.asarray(x), axis=1), np.argsort(x, axis=1, kind="stable"))


@pytest.mark.parametrize("spread", [0, 1, 3000, 1e9])
def test_keys_that_crowd_together(on_cpu, spread):
    x = np.round(RNG.normal(size=200_000) * spread).astype(np.int64) - 5
    x[77] = -(2**62) if spread > 1 else x[77]
    assert_array_equal(t.argsort(t.asarray(x), descending=True), descending(x))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("k", [0, 1, 7, 900, 1300, 5000])
def test_top_k(on_cpu, dtype, k):
    x = any_bits(dtype, 4, 5000)
    x[1], x[2], x[3] = (
        np.sort(x[1]),
        np.sort(x[2])[::-1],
        np.where(x[3] == x[3], x[3], x.dtype.type(1)),
    )
    values, indices = t.top_k(t.asarray(x), k)
    assert_array_equal(indices, descending(x)[:, :k])
    assert_array_equal(values, np.take_along_axis(x, descending(x)[:, :k], 1))


def test_top_k_under_vmap_and_grad(device):
    x = RNG.normal(size=(3, 2, 300)).astype(np.float32)
    slopes = t.vmap(t.grad(lambda x: t.sum(t.top_k(x, 4)[0] ** 2)))(t.asarray(x))
    assert_array_equal(slopes, np.where(x >= np.sort(x)[..., -4:-3], 2 * x, 0))
