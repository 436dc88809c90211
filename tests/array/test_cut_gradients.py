"""A gradient is never cut in silence, and a branch that is not taken has no effect."""

import math
import pickle

import numpy as np
import pytest

import tindra as td

pytestmark = pytest.mark.usefixtures("on_cpu")

IMPLICIT = [
    np.exp,
    np.sum,
    np.asarray,
    np.from_dlpack,
    math.sin,
    float,
    pickle.dumps,
    lambda x: np.stack([x, x]),
]


@pytest.mark.parametrize("read", IMPLICIT)
def test_an_implicit_read_names_the_way_forward(read):
    def f(x):
        return x + td.sum(read(2 * x))

    for differentiate in td.grad(f), lambda x: td.jvp(f, (x,), (1.0,)):
        with pytest.raises(TypeError, match="stop_gradient"):
            differentiate(0.5)
    v = td.Variable(0.5)
    with pytest.raises(TypeError, match="stop_gradient"):
        td.variable_grad(lambda: f(v.value), v)


def test_explicit_reads_and_constants_go_on_working():
    other, seen = td.asarray(4.0), []

    def f(x):
        y = x * x
        seen.extend([y.item(), y.numpy(), y.tolist(), str(y), f"{y:.1f}", int(y), math.floor(y)])
        seen.extend([float(td.stop_gradient(y)), np.sqrt(other) + 7, float(y > 0) * 9])
        seen.append("%.1f" % y)  # noqa: UP031
        return y

    value, slope = td.value_and_grad(f)(3.0)
    assert seen == [9, 9, 9, "9.0", "9.0", 9, 9, 9, 9, 9, "9.0"]
    assert (float(value), float(slope)) == (9, 6)


def test_a_callback_needs_a_rule_only_where_a_gradient_goes_through_it():
    def sine(x):
        return td.callback(np.sin, "float32", x)

    for transform in td.grad, lambda f: td.jit(td.grad(f)):
        with pytest.raises(NotImplementedError, match="custom_vjp"):
            transform(sine)(1.0)
    assert float(td.grad(lambda x: x * sine(td.stop_gradient(x)))(1.0)) == pytest.approx(np.sin(1))
    assert float(td.grad(lambda x: (x * x, sine(x)), has_aux=True)(1.0)[0]) == 2
    ruled = td.custom_vjp(sine)
    ruled.defvjp(lambda x: (sine(x), x), lambda x, g: (g * td.cos(x),))
    assert float(td.grad(ruled)(1.0)) == pytest.approx(np.cos(1))


def test_an_unconnected_variable_can_be_told_apart():
    used, unused = td.Variable(0.0), td.Variable(td.ones(2))
    _, slopes = td.variable_grad(lambda: used.value**2, [used, unused], unconnected="none")
    assert (float(slopes[0]), slopes[1]) == (0, None)


def test_a_callback_is_called_only_in_the_branch_and_the_turns_that_are_taken(device):
    calls = []

    def noted(x):
        return td.callback(lambda v: calls.append(float(v)) or v + 1, "float32", x)

    branch = td.jit(lambda x: td.cond(x > 0, noted, lambda x: -x, x))
    assert [float(branch(td.asarray(x))) for x in (-2.0, 3.0)] == [2, 4]
    assert td.vmap(branch)(td.asarray([5.0, -1.0])).tolist() == [6, 1]
    assert float(td.while_loop(lambda x: x < 8, noted, 6.0, max_steps=9)) == 8
    assert calls == [3, 5, 6, 7]
