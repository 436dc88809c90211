"""Products of a few vectors with a matrix, which have kernels of their own."""

import numpy as np
import pytest

import tindra as td

rng = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_thin_products(device, dtype):
    """A few vectors on either side, of a matrix that is stored either way, or captured."""
    sizes = [(1, 37, 1), (1, 5, 700), (3, 9000, 70), (4, 19, 2100), (7, 130, 33)]
    pairs = [(rng.normal(size=(m, k)), rng.normal(size=(k, n))) for m, k, n in sizes]
    if dtype == "float32":
        pairs = pairs[2:4]
    stacks = rng.normal(size=(3, 2, 50)), rng.normal(size=(3, 50, 21))
    narrow = rng.normal(size=(400, 3))
    captured = td.asarray(narrow, dtype=dtype)

    def products(pairs, turned, stacks, narrow):
        results = [stacks[0] @ stacks[1], narrow.T @ (narrow @ stacks[0][0, 0, :3])]
        for (a, b), (at, bt) in zip(pairs, turned, strict=True):
            results += [a @ b, at.T @ bt.T, bt @ at, (b.T @ a.T)[1:] + 1]
        return results

    def cast(pair):
        return [np.ascontiguousarray(x, dtype) for x in pair]

    turned = [(a.T, b.T) for a, b in pairs]
    arguments = list(map(cast, pairs)), list(map(cast, turned)), cast(stacks)
    f = td.jit(lambda *given: products(*given, captured))
    assert "thin matmul" in f.explain(*arguments)
    for ours, theirs in zip(f(*arguments), products(pairs, turned, stacks, narrow), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3 if dtype == "float32" else 1e-10)


@pytest.mark.parametrize(
    ("dtype", "m", "k", "n"),
    [
        ("float32", 1, 260, 1028),
        ("float32", 13, 256, 1028),
        ("bfloat16", 1, 20_000, 24),
        ("bfloat16", 3, 136, 1032),
        ("float16", 8, 64, 520),
    ],
)
def test_aligned_matrices_are_read_in_runs(device, dtype, m, k, n):
    a, b = (td.astype(td.asarray(rng.normal(size=s)), dtype) for s in [(m, k), (k, n)])
    x, w = (td.astype(each, "float64").numpy() for each in (a, b))
    f = td.jit(lambda a, b, turned: (a @ b, a @ turned.T))
    bound = max(td.finfo(a.dtype).eps, 1e-5) * abs(x @ w) + 1e-6 * (abs(x) @ abs(w))
    for got in f(a, b, td.asarray(b.T)):
        assert np.all(abs(td.astype(got, "float64").numpy() - x @ w) <= bound)
