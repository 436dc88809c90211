"""The ways in which the CPU divides work only when it has many threads, against NumPy."""

import pytest

import tindra as t
from processes import run_python

PREAMBLE = """
import numpy as np
random = np.random.default_rng(0)
def assert_near(got, expected):
    np.testing.assert_allclose(got, expected, atol=1e-11 * np.abs(expected).max())
"""


@pytest.fixture(params=[3, 13])
def run(request):
    threads = str(request.param)
    return lambda script: run_python(PREAMBLE + script, t.Device("cpu"), TINDRA_NUM_THREADS=threads)


def test_a_convolution_of_few_places_divides_its_filters(run):
    run("""
x, w = random.normal(size=(1, 9, 7, 80)), random.normal(size=(3, 2, 80, 203))
g, bias = random.normal(size=(1, 4, 6, 203)), random.normal(size=203)
f = lambda x, w: t.nn.conv(x, w, strides=(2, 1)) + bias
y, (_, dw) = t.jit(lambda x, w: t.vjp(f, (x, w), g))(x, w)
patches = np.lib.stride_tricks.sliding_window_view(x, (3, 2), (1, 2))[:, ::2]
assert_near(y, np.einsum("nhwcij,ijcf->nhwf", patches, w) + bias)
assert_near(dw, np.einsum("nhwcij,nhwf->ijcf", patches, g))
""")


def test_a_deep_product_is_cut(run):
    run("""
a, b = random.normal(size=(2, 9001, 37)), random.normal(size=(2, 9001, 21))
assert_near(t.jit(lambda a, b: a.mT @ b)(a, b), a.mT @ b)
""")


@pytest.mark.parametrize("rows", [1, 5])
def test_a_team_shares_the_steps_of_a_recurrence(run, rows):
    run(f"""
shapes = ({rows}, 6, 70), (70, 4 * 150), (150, 4 * 150)
operands = [random.normal(size=shape) / 8 for shape in shapes]
mask = np.arange(6) != np.arange({rows})[:, None]
def loss(xp, x, w, u):
    def step(state, inputs):
        (h, c), (x, kept) = state, inputs
        z = x @ w + h @ u
        i, f, g, o = (xp.tanh(z[:, k * 150 : k * 150 + 150]) for k in range(4))
        c2 = f * c + i * g
        return (xp.where(kept[:, None], o * c2, h), xp.where(kept[:, None], c2, c)), None
    state, inputs = (np.zeros(({rows}, 150)),) * 2, (xp.moveaxis(x, 1, 0), mask.T)
    if xp is t:
        return t.sum(t.scan(step, state, inputs)[0][0])
    for each in zip(*inputs):
        state, _ = step(state, each)
    return state[0].sum()
compiled = t.jit(t.value_and_grad(lambda *all: loss(t, *all), (0, 1, 2)))
assert "backward sweep" in str(compiled.explain(*operands))
value, gradients = compiled(*operands)
assert_near(value, loss(np, *operands))
# A complex step gives a derivative with no cancellation.
ways = [random.normal(size=shape) for shape in shapes]
slope = loss(np, *(x + 1e-30j * way for x, way in zip(operands, ways))).imag * 1e30
assert_near(sum((g.numpy() * way).sum() for g, way in zip(gradients, ways)), slope)
""")
