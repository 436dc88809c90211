"""Attention and normalisation against their formulas in NumPy, and finite differences."""

import re

import numpy as np
import pytest

import tindra as t
from slow_devices import skip_if_slow

RANDOM = np.random.default_rng(0)


def kept(shape, dropout, seed):
    """Which weights the CPU keeps. With the identity for the values, the output is the weights."""
    batch, heads, queries, keys = shape
    with t.device("cpu"):
        identity = np.broadcast_to(np.eye(keys)[:, None], (batch, keys, 1, keys))
        blank = np.zeros((batch, queries, heads, 1)), np.zeros((batch, keys, 1, 1))
        weights = t.nn.attention(*blank, identity, dropout=dropout, seed=seed)
        return weights.numpy().swapaxes(1, 2) > 0


def reference(q, k, v, bias=0.0, mask=True, scale=None, is_causal=False, dropout=0, seed=None):
    k, v = (np.repeat(x, q.shape[2] // x.shape[2], 2) for x in (k, v))
    products = q.transpose(0, 2, 1, 3) @ k.transpose(0, 2, 3, 1)
    seen = mask & (np.tri(*products.shape[2:], dtype=bool) | (not is_causal))
    scores = np.where(seen, products * (scale or q.shape[3] ** -0.5) + bias, -1e30)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    if dropout:
        weights *= kept(weights.shape, dropout, seed) / (1 - dropout)
    return (weights @ v.transpose(0, 2, 1, 3)).swapaxes(1, 2)


def operands(batch=2, queries=7, keys=9, heads=4, shared=4, width=5, value_width=3):
    shapes = [(queries, heads, width), (keys, shared, width), (keys, shared, value_width)]
    return [RANDOM.normal(size=(batch, *shape)) for shape in shapes]


def check(arrays, dtype="float64", tolerance=1e-7, **options):
    """The output, and each gradient along a random direction. A fourth array is the bias."""

    @t.jit
    def run(*arrays):
        def attend(q, k, v, *bias):
            return t.nn.attention(q, k, v, **options, **({"bias": bias[0]} if bias else {}))

        return t.vjp(attend, arrays, attend(*arrays))

    given = [t.asarray(x, dtype=dtype) for x in arrays]
    arrays = [np.asarray(x, np.float64) for x in given]
    y, gradients = run(*given)
    assert y.dtype == dtype
    np.testing.assert_allclose(np.asarray(y, float), reference(*arrays, **options), atol=tolerance)
    for i, gradient in enumerate(np.asarray(g, float) for g in gradients):
        step = 1e-5 * RANDOM.normal(size=arrays[i].shape)
        up, down = (
            np.sum(reference(*arrays[:i], arrays[i] + h, *arrays[i + 1 :], **options) ** 2) / 2
            for h in (step, -step)
        )
        size = 1e-5 * (np.linalg.norm(gradient) + 1)
        assert abs(np.sum(gradient * step) - (up - down) / 2) < 4 * tolerance * size, i
    return run, given


BLIND = (RANDOM.random((2, 1, 7, 9)) < 0.6) & (np.arange(7) != 3)[:, None]  # Query 3 sees no key.


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mask": BLIND, "dropout": 0.4, "seed": 5},
        {"is_causal": True, "scale": 0.3},
        {"mask": BLIND},
        {"mask": BLIND[0, 0, 0]},
    ],
)
def test_options(device, options):
    skip_if_slow(device)
    check(operands(), **options)


@pytest.mark.parametrize("shape", [(2, 4, 7, 9), (1, 4, 1, 9), (7, 9)])
def test_bias_and_shared_heads(device, shape):
    skip_if_slow(device, unless=len(shape) == 2)
    check([*operands(shared=2), RANDOM.normal(size=shape)], mask=BLIND)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float32", 2e-5), ("float16", 6e-3), ("bfloat16", 5e-2)]
)
def test_types(device, dtype, tolerance):
    skip_if_slow(device)
    check(operands(3, 200, 260, 2, 2, 64, 64), dtype, tolerance, is_causal=True)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((2, 70, 150, 2, 2, 8, 24), {}),
        ((1, 130, 65, 3, 1, 128, 128), {"is_causal": True}),
        ((2, 64, 128, 2, 2, 48, 16), {"bias": RANDOM.normal(size=(2, 64, 128))}),
        (
            (2, 99, 99, 1, 1, 32, 32),
            {"mask": RANDOM.random((2, 1, 99, 99)) < 0.5, "is_causal": True},
        ),
        ((3, 5, 70, 2, 2, 16, 16), {"mask": RANDOM.random((3, 1, 5, 1)) < 0.6}),
        ((2, 133, 71, 3, 3, 64, 64), {"dropout": 0.3, "seed": 1}),
        ((1, 70, 333, 6, 2, 80, 104), {"is_causal": True, "dropout": 0.2, "seed": 4}),
        ((1, 333, 70, 4, 2, 64, 64), {"is_causal": True, "scale": -0.2}),
        ((2, 40, 196, 2, 1, 24, 88), {"dropout": 0.1, "seed": 2, "mask": RANDOM.random(196) < 0.7}),
    ],
)
def test_the_edges_of_fused_kernels(device, dtype, sizes, options):
    skip_if_slow(device)
    tolerance = {"float16": 6e-3, "bfloat16": 5e-2, "float32": 5e-6, "float64": 1e-7}[dtype]
    check(operands(*sizes), dtype, tolerance, **options)


@pytest.mark.parametrize("bias_shape", [(30, 1, 1, 1100), (30, 1, 1200, 1)])
def test_many_scores_go_in_blocks(device, bias_shape):
    skip_if_slow(device)
    arrays = [*operands(30, 1200, 1100, 1, 1, 2, 2), RANDOM.normal(size=bias_shape)]
    run, last_row = check([x[-1:] for x in arrays], "float32", 1e-4, is_causal=True)
    given = [t.asarray(x, dtype="float32") for x in arrays]
    assert "loop of" in run.explain(*given)
    (y, gradients), (expected_y, expected) = run(*given), run(*last_row)
    for got, wanted in zip((y, *gradients), (expected_y, *expected), strict=True):
        np.testing.assert_allclose(got[-1:], wanted, atol=1e-4)


def test_dropout_in_blocks_of_queries(on_cpu):
    # A gradient for the bias takes it away from the CPU's own kernel.
    arrays = [*operands(30, 1200, 1000, 1, 1, 2, 2), RANDOM.normal(size=1000)]
    options = {"dropout": 0.5, "seed": 3}

    def loss(q, k, v, bias):
        return t.sum(t.nn.attention(q, k, v, bias=bias, **options) ** 2)

    blocks = t.jit(t.grad(loss, argnums=(0, 1, 2, 3)))
    assert "loop of" in blocks.explain(*arrays)
    for got, expected in zip(
        blocks(*arrays), t.grad(loss, argnums=(0, 1, 2))(*arrays), strict=False
    ):
        np.testing.assert_allclose(got, expected, atol=1e-9)


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_weights_are_dropped_as_if_independently(rate):
    z = (kept((2, 2, 300, 400), rate, seed=7) - (1 - rate)) / np.sqrt(rate * (1 - rate))
    corners = z[..., ::2, ::2] * z[..., ::2, 1::2] * z[..., 1::2, ::2] * z[..., 1::2, 1::2]
    for terms in (z, z[0] * z[1], z[:, 0] * z[:, 1], corners):
        assert abs(terms.mean()) < 4 / np.sqrt(terms.size)
    # Queries, and keys, are as correlated with each other as chance would have them.
    for rows in (z.reshape(-1, 400), z.reshape(-1, 400).T):
        pairs = np.corrcoef(rows)[np.triu_indices(len(rows), 1)] * np.sqrt(rows.shape[1])
        assert 0.97 < pairs.std() < 1.03
        assert np.mean(np.abs(pairs) > 6) < 1e-4


def test_each_seed_of_a_stack_drops_its_own_weights(on_cpu):
    q, k, v = operands()
    outputs = t.vmap(lambda seed: t.nn.attention(q, k, v, dropout=0.5, seed=seed))(t.arange(3))
    for seed, y in enumerate(outputs.numpy()):
        np.testing.assert_allclose(y, reference(q, k, v, dropout=0.5, seed=seed), atol=1e-12)
    assert not t.nn.attention(q, k, v, dropout=1, seed=0).numpy().any()


@pytest.mark.parametrize("options", [{"is_causal": True}, {"dropout": 0.1, "seed": 0}])
def test_memory_is_linear_in_the_length(on_cpu, options):
    gradient = t.jit(t.grad(lambda x: t.sum(t.nn.attention(x, x, x, **options))))
    headline = gradient.explain(t.zeros((1, 200_000, 2, 8))).splitlines()[0]
    size, unit = re.search(r"peak memory ([\d.]+) (\w+)", headline).groups()
    assert unit == "MiB" or float(size) < 1  # Its scores alone would take 300 GiB.


def test_vmap_and_second_derivatives(on_cpu):
    (q, k, v), bias = operands(), RANDOM.normal(size=(4, 7, 9))
    gradients = t.grad(
        lambda q, b: t.sum(t.nn.attention(q, k, v, bias=b, mask=BLIND) ** 2), argnums=(0, 1)
    )
    stacks = t.vmap(gradients, (0, None))(np.stack([q, q + 1e-6 * q**2, q - 1e-6 * q**2]), bias)
    values, tangents = t.jvp(lambda q: gradients(q, bias), (q,), (q**2,))
    for stack, value, tangent in zip(map(np.asarray, stacks), values, tangents, strict=True):
        np.testing.assert_allclose(stack[0], value, atol=1e-12)
        np.testing.assert_allclose((stack[1] - stack[2]) / 2e-6, tangent, atol=1e-6)


def test_errors():
    q, k, v = operands()
    with pytest.raises(ValueError, match=r"attention: received a query of shape \(2, 7, 4, 5\)"):
        t.nn.attention(q, k[:, :, :3], v[:, :, :3])
    with pytest.raises(ValueError, match=r"broadcasts to \(2, 4, 7, 9\)"):
        t.nn.attention(q, k, v, mask=np.ones((9, 7), bool))
    with pytest.raises(ValueError, match="expected a seed too"):
        t.nn.attention(q, k, v, dropout=0.1)
    with pytest.raises(ValueError, match="expected a rate from 0 to 1"):
        t.nn.attention(q, k, v, dropout=1.5, seed=0)


def test_normalisation_and_its_derivatives(on_cpu):
    x, scale, direction = (
        RANDOM.normal(1e3, size=(6, 5)),
        RANDOM.normal(size=5),
        RANDOM.random((6, 5)),
    )

    def ours(x):
        return t.nn.normalize(x, *t.nn.moments(x, axis=0), scale=scale, offset=2.0, epsilon=0.1)

    def plain(x):
        return (x - t.mean(x, axis=0)) / t.sqrt(t.var(x, axis=0) + 0.1) * scale + 2

    np.testing.assert_allclose(ours(x), (x - x.mean(0)) / np.sqrt(x.var(0) + 0.1) * scale + 2)
    got, expected = (
        t.jvp(t.grad(lambda x, f=f: t.sum(f(x) ** 3)), (x,), (direction,)) for f in (ours, plain)
    )
    np.testing.assert_allclose(got, expected, atol=1e-8)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_causal_query_whose_past_is_all_padding_stays_finite(device, dtype):
    q, k, v = (np.asarray(t.asarray(x, dtype=dtype)) for x in operands(1, 200, 200, 2, 2, 16, 16))
    bias = np.where(np.arange(200) < 130, -np.inf, 0).astype(np.float32)
    y = t.nn.attention(q, k, v, bias=bias, is_causal=True)
    expected = reference(*(x.astype(float) for x in (q, k, v)), bias, is_causal=True)
    np.testing.assert_allclose(np.asarray(y, float), expected, atol=0.03)
