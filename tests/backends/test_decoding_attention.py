"""Attention of a few queries to a cache, against NumPy in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def expected(q, k, v, mask=True, bias=0.0, is_causal=False):
    k, v = (np.repeat(x.astype(float), q.shape[2] // k.shape[2], 2) for x in (k, v))
    scores = np.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(q.shape[3]) + bias
    seen = mask & (np.tri(*scores.shape[2:], dtype=bool) | (not is_causal))
    scores = np.where(seen, scores, -1e300)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return np.einsum("bhqk,bkhd->bqhd", weights / weights.sum(-1, keepdims=True), v)


KEYS = np.arange(200)
OPTIONS = {
    "plain": {},
    "causal": {"is_causal": True},
    "a prefix": {"mask": np.reshape([1, 131], (2, 1, 1, 1)) > KEYS},
    "a window": {"mask": (KEYS > 70) & (KEYS < 90)},
    "by head": {"mask": RNG.random((2, 10, 3, 200)) < 0.01},
    "by query": {"mask": np.reshape([True, False, True], (3, 1))},
    "nothing": {"mask": KEYS > 2, "is_causal": True},
    "a bias": {"bias": np.where(KEYS < 128, -np.inf, normal(10, 1, 200)), "mask": KEYS < 150},
}


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("key_heads", [2, 10])
def test_masks_and_groups(device, key_heads, name):
    q, k, v = normal(2, 3, 10, 20), normal(2, 200, key_heads, 20), normal(2, 200, key_heads, 9)
    options = OPTIONS[name]
    assert_allclose(t.nn.attention(q, k, v, **options), expected(q, k, v, **options), atol=2e-6)


@pytest.mark.parametrize("dtype", [t.float32, t.float16, t.bfloat16])
def test_a_layer_of_a_cache_is_read_in_place_though_its_heads_are_repeated(device, dtype):
    q, cache = (
        t.astype(t.asarray(normal(*s)), dtype) for s in [(2, 1, 6, 16), (2, 3, 2, 200, 2, 16)]
    )

    @t.jit
    def f(q, cache, length):
        k, v = (t.repeat(cache[:, 1][:, i], 3, axis=2) for i in range(2))
        return t.nn.attention(q, k, v, mask=t.arange(200) < length)

    wide = [t.astype(x, t.float32).numpy() for x in (q, cache[:, 1, 0], cache[:, 1, 1])]
    got = t.astype(f(q, cache, t.asarray(77)), t.float32)
    assert_allclose(got, expected(*wide, KEYS < 77), atol=max(2e-6, float(t.finfo(dtype).eps)))
    if device.name == "cpu":
        kernels = f.explain(q, cache, t.asarray(77)).split("Kernels")[1].splitlines()
        assert all(line.endswith("(1,)") for line in kernels if "copy" in line)


def test_tiled_heads_are_not_taken_for_groups(on_cpu):
    q, k = normal(1, 1, 6, 8), normal(1, 5, 2, 8)
    got = t.jit(lambda q, k: t.nn.attention(q, *[t.tile(k, (1, 1, 3, 1))] * 2))(q, k)
    assert_allclose(got, expected(q, *[np.tile(k, (1, 1, 3, 1))] * 2), atol=2e-6)


def test_its_statistics_serve_the_gradient(device):
    q, k, way = normal(1, 2, 4, 8), normal(1, 200, 2, 8), RNG.normal(size=(1, 200, 2, 8)) * 1e-6

    def loss(k):
        return t.sum(t.nn.attention(q, *[t.repeat(k, 2, axis=2)] * 2, mask=KEYS < 99) ** 2)

    ends = [np.sum(expected(q, k + d, k + d, KEYS < 99) ** 2) for d in (way, -way)]
    assert_allclose(np.sum(t.grad(loss)(k).numpy() * way), (ends[0] - ends[1]) / 2, rtol=1e-3)


def test_a_long_cache_is_read_in_parts_and_only_where_it_is_filled(device):
    q, k, v = normal(2, 1, 8, 32), normal(2, 3000, 2, 32), normal(2, 3000, 2, 32)
    mask = np.arange(3000) < np.reshape([5, 1777], (2, 1, 1, 1))
    wanted = expected(q, k, v, mask)
    k[:, 1777:] = v[:, 1777:] = np.nan
    assert_allclose(t.nn.attention(q, k, v, mask=mask), wanted, atol=2e-6)


def test_a_reversed_cache(device):
    q, k = normal(2, 1, 4, 16), normal(2, 50, 2, 16)
    got = t.jit(lambda q, k: t.nn.attention(q, k[:, ::-1], k[::-1, ::-1]))(q, k)
    assert_allclose(got, expected(q, k[:, ::-1], k[::-1, ::-1]), atol=2e-6)
