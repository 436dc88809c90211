"""float32 on tensor cores, which must be as accurate as on plain arithmetic."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import tindra as t

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def tensor_cores(device):
    square = t.zeros((512, 512))
    if not device.name.startswith("cuda") or "split" not in t.explain(t.matmul, square, square):
        pytest.skip(f"{device.name} does not split float32 for tensor cores")


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def on_tensor_cores(f, *arrays):
    compiled, operands = t.jit(f), [t.asarray(x) for x in arrays]
    assert "on tensor cores" in compiled.explain(*operands)
    return compiled(*operands)


def error(got, a, b):
    a, b = a.astype(np.float64), b.astype(np.float64)
    return (abs(got - a @ b) / (abs(a) @ abs(b))).max()


KINDS = {
    "normal": lambda a, b: (a, b),
    "positive": lambda a, b: (abs(a), abs(b)),
    "widely scaled": lambda a, b: [np.ldexp(x, RNG.integers(-30, 30, x.shape)) for x in (a, b)],
    "subnormal": lambda a, b: (a * np.float32(1e-42), b * np.float32(1e20)),
    "huge": lambda a, b: (a * np.float32(1e33), b),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("side", "depth"), [(2560, 16), (1024, 128), (512, 1000), (96, 20000)])
def test_the_error_is_at_most_twice_that_of_plain_float32(kind, side, depth):
    a, b = KINDS[kind](normal(side, depth), normal(depth, side))
    got = on_tensor_cores(t.matmul, a, b).numpy()
    # Strips are too small for tensor cores.
    plain = np.concatenate([(t.asarray(strip) @ b).numpy() for strip in np.split(a, side // 32)])
    assert error(got, a, b) <= 2 * error(plain, a, b)


@pytest.mark.parametrize("turned", ["", "a", "b", "ab"])
@pytest.mark.parametrize(
    ("batch", "m", "k", "n"), [(1, 516, 452, 460), (3, 333, 301, 335), (1, 13, 9001, 900)]
)
def test_every_layout_and_edge_with_an_epilogue(turned, batch, m, k, n):
    a, b, bias = normal(batch, m, k), normal(batch, k, n), normal(n)

    def f(x, y, bias):
        return t.tanh((x.mT if "a" in turned else x) @ (y.mT if "b" in turned else y) / 64 + bias)

    stored = [x.swapaxes(1, 2).copy() if name in turned else x for name, x in [("a", a), ("b", b)]]
    expected = np.tanh(a.astype(np.float64) @ b / 64 + bias)
    assert_allclose(on_tensor_cores(f, *stored, bias).numpy(), expected, atol=2e-6)


def test_a_product_with_an_identity_is_exact_for_any_finite_bits():
    x = RNG.integers(0, 2**32, (512, 512), dtype=np.uint32).view(np.float32)
    x[~np.isfinite(x)] = np.finfo(np.float32).max
    x[:256][abs(x[:256]) > 1e20] = 1e-44  # These rows do not overflow when they are scaled.
    eye = np.eye(512, dtype=np.float32)
    assert_array_equal(on_tensor_cores(t.matmul, x, eye).numpy(), x)
    assert_array_equal(on_tensor_cores(t.matmul, eye, x.T.copy()).numpy(), x.T)


def test_infinities_and_nan_go_where_they_do_in_plain_arithmetic():
    a, b = normal(512, 512), normal(512, 512)
    a[3, 5], a[7, 9], a[7, 10], a[200, 1], b[400, 77] = np.inf, np.inf, -np.inf, np.nan, -np.inf
    b[5, :9] = 0
    with np.errstate(invalid="ignore"):
        expected = sum(a[:, i, None].astype(np.float64) * b[i] for i in range(512))
    assert_allclose(on_tensor_cores(t.matmul, a, b).numpy(), expected, atol=1e-4)


def test_the_bits_repeat():
    a, b = normal(200, 30000), normal(30000, 100)
    first = on_tensor_cores(t.matmul, a, b).numpy()
    for _ in range(3):
        assert_array_equal(on_tensor_cores(t.matmul, a, b).numpy(), first)


@pytest.mark.parametrize(
    ("channels", "filters", "groups", "stride"), [(32, 48, 1, 1), (15, 70, 1, 2), (64, 64, 2, 1)]
)
def test_a_convolution_and_its_gradients(channels, filters, groups, stride):
    x, w = normal(48, 31, 33, channels), normal(3, 3, channels // groups, filters)

    def reference(x, w):
        padded = np.pad(x.astype(np.float64), [(0, 0), (1, 1), (1, 1), (0, 0)])
        patches = sliding_window_view(padded, (3, 3), (1, 2))[:, ::stride, ::stride]
        parts = zip(np.split(patches, groups, 3), np.split(w, groups, 3), strict=True)
        return np.concatenate([np.tensordot(p, k, ([4, 5, 3], [0, 1, 2])) for p, k in parts], -1)

    expected = reference(x, w)
    g = normal(*expected.shape)
    y, (dx, dw) = on_tensor_cores(
        lambda x, w, g: t.vjp(lambda x, w: t.nn.conv(x, w, strides=stride, padding=1), (x, w), g),
        *(x, w, g),
    )
    assert_allclose(y.numpy(), expected, atol=3e-5)
    # The convolution is linear in each, so a gradient gives its value in any direction.
    u, v = normal(*x.shape), normal(*w.shape)
    for gradient, direction, moved in [(dx, u, reference(u, w)), (dw, v, reference(x, v))]:
        along = (gradient.numpy().astype(np.float64) * direction).sum()
        assert abs(along - (moved * g).sum()) < 2e-6 * np.linalg.norm(moved * g)


@pytest.mark.parametrize(
    ("cell", "rows", "units", "is_masked"),
    [("lstm", 70, 200, True), ("gru", 200, 250, True), ("lstm", 3000, 192, False)],
)
def test_recurrences_by_teams_agree_with_float64_on_the_cpu(cell, rows, units, is_masked):
    width = units * (4 if cell == "lstm" else 3)
    bias = normal(width) if cell == "lstm" else normal(2, width)
    arrays = [normal(rows, 7, 16), normal(16, width) / 4, normal(units, width) / 16, bias]
    mask = RNG.random((rows, 7)) < 0.7 if is_masked else None

    def gradients(*arrays):
        def loss(arrays):
            layer = getattr(t.nn, cell)
            ways = (layer(*arrays, mask=mask, go_backwards=way) for way in (False, True))
            return sum(t.sum(t.square(sequence)) + t.sum(last) for last, sequence, _ in ways)

        return t.grad(loss)(arrays)

    assert "teams of blocks" in t.explain(gradients, *map(t.asarray, arrays))
    got = on_tensor_cores(gradients, *arrays)
    with t.device("cpu"):
        wide = [x.numpy() for x in gradients(*(t.asarray(x, dtype=t.float64) for x in arrays))]
    for mine, expected in zip(got, wide, strict=True):
        assert_allclose(mine.numpy(), expected, atol=3e-6 * abs(expected).max())


def test_an_infinite_state_saturates_its_gates():
    x, kernel, recurrent = normal(2, 1, 4), normal(4, 1024), normal(256, 1024)
    h, c = normal(2, 256) / 16, normal(2, 256)
    h[0, 3] = np.inf
    got = on_tensor_cores(
        lambda x, k, r, h, c: t.nn.lstm(x, k, r, initial_state=[h, c])[0],
        *(x, kernel, recurrent, h, c),
    )
    i, f, g, o = np.split(x[:, 0] @ kernel + h.astype(np.float64) @ recurrent, 4, axis=1)
    i, f, o = (0.5 + 0.5 * np.tanh(z / 2) for z in (i, f, o))
    assert_allclose(got.numpy(), o * np.tanh(f * c + i * np.tanh(g)), atol=1e-5)


@pytest.mark.parametrize("is_positive", [False, True])
def test_attention_is_as_accurate_as_on_plain_arithmetic(is_positive):
    q, k, v, g = (abs(x) if is_positive else x for x in normal(4, 2, 1000, 3, 64))

    def formula(q, k, v, g):
        q, k, v, g = (x.swapaxes(1, 2) for x in (q, k, v, g))
        scores = q @ k.mT / 8
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        weights /= weights.sum(-1, keepdims=True)
        y = weights @ v
        pulled = weights * (g @ v.mT - (g * y).sum(-1, keepdims=True)) / 8
        return [x.swapaxes(1, 2) for x in (y, pulled @ k, pulled.mT @ q, weights.mT @ g)]

    def fused(q, k, v, g):
        y, gradients = t.vjp(t.nn.attention, (q, k, v), g)
        return y, *gradients

    exact = formula(*(x.astype(np.float64) for x in (q, k, v, g)))
    with t.device("cpu"):
        plain = [x.numpy() for x in fused(*map(t.asarray, (q, k, v, g)))]
    for got, on_cpu, expected in zip(on_tensor_cores(fused, q, k, v, g), plain, exact, strict=True):
        assert np.linalg.norm(got.numpy() - expected) <= 2 * np.linalg.norm(on_cpu - expected)
