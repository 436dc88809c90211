"""Convolution and pooling against loops over their taps in NumPy."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest

import tindra as t
from slow_devices import is_slow, skip_if_slow

RANDOM = np.random.default_rng(0)


@dataclass
class Case:
    space: tuple
    taps: tuple
    strides: tuple
    dilation: tuple
    padding: tuple  # A pair for each axis.
    channels: int = 3
    filters: int = 5
    groups: int = 1
    batch: int = 2

    @property
    def sliding(self):
        return {"strides": self.strides, "dilation": self.dilation, "padding": self.padding}

    def operands(self):
        x = RANDOM.normal(size=(self.batch, *self.space, self.channels))
        return x, RANDOM.normal(size=(*self.taps, self.channels // self.groups, self.filters))

    def taps_of(self, x, fill=0):
        """For each tap, its position and what it reads at every place."""
        x = np.pad(x, [(0, 0), *np.maximum(self.padding, 0), (0, 0)], constant_values=fill)
        cuts = np.maximum(np.negative(self.padding), 0)
        x = x[:, *(slice(a, n - b) for (a, b), n in zip(cuts, x.shape[1:], strict=False))]
        for tap in itertools.product(*map(range, self.taps)):
            axes = zip(tap, self.taps, self.strides, self.dilation, x.shape[1:], strict=False)
            yield tap, x[:, *(slice(i * d, n - (k - 1 - i) * d, s) for i, k, s, d, n in axes)]

    def convolve(self, x, w):
        """The output, and the function from its cotangent to the operands'."""
        split = lambda a: a.reshape(*a.shape[:-1], self.groups, -1)  # noqa: E731
        by_group = lambda a: split(a.reshape(-1, a.shape[-1])).swapaxes(0, 1)  # noqa: E731
        shape = next(self.taps_of(x))[1].shape[:-1]
        y = sum(by_group(v) @ by_group(w[i]) for i, v in self.taps_of(x))

        def pull_back(g):
            dx, dw = np.zeros(x.size + 1), np.zeros_like(w)
            for (i, v), (_, at) in zip(self.taps_of(x), self.places_of(x), strict=True):
                dw[i] = (by_group(v).mT @ by_group(g)).swapaxes(0, 1).reshape(dw[i].shape)
                dx[at.ravel()] += (by_group(g) @ by_group(w[i]).mT).swapaxes(0, 1).ravel()
            return dx[:-1].reshape(x.shape), dw

        return y.swapaxes(0, 1).reshape(*shape, -1), pull_back

    def places_of(self, x):
        return self.taps_of(np.arange(x.size).reshape(x.shape), -1)

    def pool(self, x, g_of, is_max):
        """The output, and the input's cotangent."""
        values = np.stack([v for _, v in self.taps_of(x, -np.inf)])
        places = np.stack([v for _, v in self.places_of(x)])
        first = np.arange(len(values)).reshape(-1, *[1] * x.ndim) == values.argmax(0)
        shares = first if is_max else (places >= 0) / (places >= 0).sum(0)
        y = (shares * np.where(places >= 0, values, 0)).sum(0)
        dx = np.zeros(x.size + 1)
        np.add.at(dx, places, shares * g_of(y))
        return y, dx[:-1].reshape(x.shape)


def random_case():
    rank = int(RANDOM.integers(1, 4))
    draw = lambda *choices: tuple(RANDOM.choice(choices, rank).tolist())  # noqa: E731
    taps, dilation = draw(1, 2, 3, 3, 5 - rank), draw(1, 1, 1, 2, 3)
    space = tuple(k * d + n for k, d, n in zip(taps, dilation, draw(2, 3, 4, 7), strict=True))
    padding = tuple(zip(draw(0, 0, 1, 2, -1), draw(0, 0, 1, 3, -1), strict=True))
    groups, channels, filters = draw(1, 1, 2, 3)[0], draw(1, 2, 5)[0], draw(1, 3, 17)[0]
    strides = draw(1, 1, 2, 3, 4)
    return Case(
        space, taps, strides, dilation, padding, groups * channels, groups * filters, groups
    )


CASES = [
    Case((9, 8), (3, 3), (1, 1), (1, 1), ((1, 1), (1, 1))),
    Case((12, 11), (3, 2), (2, 3), (1, 2), ((0, 1), (2, 0)), 4, 6, 2),
    Case((9, 9), (3, 3), (2, 2), (1, 1), ((1, 1), (1, 1)), 4, 4, 4),
    Case((8, 9), (1, 1), (2, 2), (1, 1), ((0, 0), (0, 0))),
    Case((8, 8), (4, 4), (4, 4), (1, 1), ((0, 0), (0, 0))),
    Case((13, 13), (5, 5), (1, 2), (1, 1), ((2, 2), (2, 2)), 3, 6, 3),
    Case((6,), (6,), (1,), (1,), ((0, 0),)),
    Case((20, 21), (3, 3), (1, 1), (1, 1), ((0, 0), (0, 0)), 70, 130, batch=3),
    *(random_case() for _ in range(40)),
]
# Large enough for a vendor's library.
LARGE = [
    Case((30, 31), (3, 3), (1, 1), (1, 1), ((1, 1), (1, 1)), 64, 96, batch=24),
    Case((64, 64), (7, 7), (2, 2), (1, 1), ((2, 3), (2, 3)), 3, 128, batch=64),
    Case((9, 16, 16), (2, 3, 3), (1, 2, 1), (2, 1, 1), ((0, 0), (0, 1), (1, 1)), 128, 128, 2, 10),
    Case((900,), (5,), (1,), (2,), ((8, 0),), 128, 128, batch=16),
    Case((40, 41), (3, 4), (2, 3), (1, 1), ((0, 1), (5, -2)), 96, 128, batch=32),
    Case((33, 32), (3, 3), (1, 1), (2, 2), ((2, 2), (2, 2)), 130, 70, batch=12),
    Case((57, 58), (5, 5), (2, 2), (1, 1), ((0, 0), (0, 0)), 32, 64, batch=28),
]
TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 2e-2}


def assert_near(got, expected, dtype, case=None):
    assert (got.shape, got.dtype) == (expected.shape, dtype), case
    error = np.abs(np.asarray(got, np.float64) - expected).max(initial=0)
    assert error <= TOLERANCES[dtype] * max(np.abs(expected).max(initial=0), 1e-30), case


def check_convolution(case, dtype):
    x, w = (a.astype(t.asarray(0, dtype=dtype).dtype).astype(float) for a in case.operands())
    expected, pull_back = case.convolve(x, w)
    g = RANDOM.integers(-4, 5, expected.shape) / 4

    @t.jit
    def run(x, w, g):
        y, gradients = t.vjp(lambda x, w: t.nn.conv(x, w, **case.sliding), (x, w), g)
        return y, *gradients

    results = run(*(t.asarray(a, dtype=dtype) for a in (x, w, g)))
    for got, wanted in zip(results, (expected, *pull_back(g)), strict=True):
        assert_near(got, wanted, dtype, case)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_convolution_and_its_gradients(device, dtype):
    few = {"float32": CASES[:3], "bfloat16": CASES[1:2]}.get(dtype, [])
    for case in few if is_slow(device) else CASES if dtype == "float32" else CASES[:14]:
        check_convolution(case, dtype)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("case", LARGE)
def test_large_convolutions(device, case, dtype):
    if "NVIDIA" not in device.description:
        pytest.skip("only NVIDIA's library treats them differently")
    check_convolution(case, dtype)


def test_conv_transpose_is_the_gradient_of_conv(on_cpu):
    for case in CASES[:14]:
        x, w = case.operands()
        y, pull_back = case.convolve(x, w)
        got = t.nn.conv_transpose(y, w, case.space, groups=case.groups, **case.sliding)
        assert_near(got, pull_back(y)[0], "float64", case)


@pytest.mark.parametrize("is_max", [True, False])
def test_pooling_and_its_gradient(device, is_max):
    halving = Case((9, 8), (2, 2), (2, 2), (1, 1), ((0, 0), (0, 0)))
    pool = t.nn.max_pool if is_max else t.nn.average_pool
    for case in [halving, CASES[2]] if is_slow(device) else [halving, *CASES]:
        x = np.round(case.operands()[0] * 2)  # With many ties.
        if not np.stack([at >= 0 for _, at in case.places_of(x)]).any(0).all():
            continue  # A window of nothing but padding.
        expected = case.pool(x, np.cos, is_max)

        @t.jit
        def run(x, case=case):
            pooled = lambda x: pool(x, case.taps, **case.sliding)  # noqa: E731
            return pooled(x), t.grad(lambda x: t.sum(t.sin(pooled(x))))(x)

        for got, wanted in zip(run(t.asarray(x, dtype="float32")), expected, strict=True):
            assert_near(got, wanted, "float32", case)


def test_windows(on_cpu):
    for case in CASES:
        x = case.operands()[0]
        expected = np.stack([v for _, v in case.taps_of(x)], -2)
        got = t.nn.windows(x, case.taps, **case.sliding)
        assert got.shape == (*expected.shape[:-2], *case.taps, case.channels)
        np.testing.assert_array_equal(np.reshape(got, expected.shape), expected)


@pytest.mark.parametrize(
    ("rule", "pair"), [("same", (1, 2)), ("causal", (4, 0)), ("valid", (0, 0)), (2, (2, 2))]
)
def test_padding_rules(on_cpu, rule, pair):
    case = Case((8,), (3,), (2,), (2,), (pair,))
    x, w = case.operands()
    got = t.nn.conv(x, w, strides=2, dilation=2, padding=rule)
    assert_near(got, case.convolve(x, w)[0], "float64")


@pytest.mark.parametrize("axes", [(0, None), (None, 0), (0, 0)])
def test_vmap_of_the_gradients(device, axes):
    skip_if_slow(device)
    case = CASES[1]
    xs, ws = map(np.stack, zip(*(case.operands() for _ in range(3)), strict=True))
    gradients = t.grad(lambda x, w: t.sum(t.nn.conv(x, w, **case.sliding) ** 2) / 2, (0, 1))
    got = t.vmap(gradients, axes)(
        *(a if i == 0 else a[0] for a, i in zip((xs, ws), axes, strict=True))
    )
    for i in range(3):
        y, pull_back = case.convolve(
            xs[0 if axes[0] is None else i], ws[0 if axes[1] is None else i]
        )
        for stack, expected in zip(got, pull_back(y), strict=True):
            assert_near(stack[i], expected, "float64")


def test_second_derivatives(on_cpu):
    case = CASES[1]
    (x, w), (dx, dw) = case.operands(), case.operands()

    def loss(x, w):
        y = t.tanh(t.nn.conv(x, w, **case.sliding) / 4)
        return t.sum(t.nn.max_pool(y, 2, strides=1) * t.nn.average_pool(y, 2, strides=1))

    gradients = t.grad(loss, (0, 1))
    up, down = (gradients(x + h * dx, w + h * dw) for h in (1e-6, -1e-6))
    for got, a, b in zip(t.jvp(gradients, (x, w), (dx, dw))[1], up, down, strict=True):
        np.testing.assert_allclose(got, (np.asarray(a) - np.asarray(b)) / 2e-6, atol=1e-6)


def test_an_empty_batch(on_cpu):
    x, w = t.zeros((0, 5, 3)), t.ones((2, 3, 4))
    assert t.nn.max_pool(t.nn.conv(x, w), 2).shape == (0, 2, 4)
    assert not np.any(t.grad(lambda w: t.sum(t.nn.conv(x, w)))(w))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: t.nn.conv(x[0, 0], x[0, 0]), "one to three spatial axes"),
        (lambda x: t.nn.conv(x, t.ones((3, 4, 2))), "as many axes"),
        (lambda x: t.nn.conv(x, t.ones((3, 3, 3, 2))), "received 4 channels"),
        (lambda x: t.nn.conv(x, t.ones((3, 3, 2, 3))), "groups that divide"),
        (lambda x: t.nn.conv(x, t.ones((7, 3, 4, 2))), "spans 7"),
        (lambda x: t.nn.conv(x, t.ones((3, 3, 4, 2)), strides=0), r"strides \(0,\)"),
        (lambda x: t.nn.conv(x, t.ones((3, 3, 4, 2)), padding="full"), "same"),
        (lambda x: t.nn.conv_transpose(x, t.ones((3, 3, 2, 4)), (9, 9)), r"expected \(7, 7\)"),
        (lambda x: t.nn.max_pool(x, (2, 2, 2)), "each of 2 spatial axes"),
    ],
)
def test_errors(call, words):
    with pytest.raises(ValueError, match=words):
        call(t.ones((1, 6, 6, 4)))
