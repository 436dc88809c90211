"""tindra.ode against closed forms. tests/mcmc/test_ode_models.py has SciPy and the sampler."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as td
from tindra import ode

TIMES = np.array([0.5, 1.0, 1.0, 2.5, 6.0])
WEIGHTS = np.array([1.0, -2.0, 0.5, 3.0, 1.5])
BOTH_WAYS = pytest.mark.parametrize("gradient", ["forward", "adjoint"])


def logistic(y0, rate, capacity, times, t0, **options):
    return ode.solve(lambda t, y: rate * y * (1 - y / capacity), y0, times, t0=t0, **options)


def exact_logistic(y0, rate, capacity, times, t0):
    return capacity / (1 + (capacity / y0 - 1) * td.exp(-rate * (times - t0)))


def doubles(*values):
    return tuple(td.asarray(value, dtype="float64") for value in values)


def weighted(f, **options):
    return lambda *args: td.sum(f(*args, **options) * WEIGHTS)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-10)])
def test_the_error_follows_the_tolerances(device, dtype, tolerance):
    times = np.linspace(0, 6, 5)
    y0 = td.asarray([0.0, 1.0], dtype=dtype)
    path = ode.solve(
        lambda t, y: td.stack([y[1], -y[0]]), y0, times, rtol=tolerance / 10, atol=tolerance / 10
    )
    assert path.dtype == dtype
    assert_allclose(path, np.stack([np.sin(times), np.cos(times)], 1), atol=tolerance, rtol=0)


def test_a_nested_state_that_depends_on_time_and_runs_backwards(on_cpu):
    times = np.array([2.0, 1.0, -1.0])
    path = ode.solve(
        lambda t, y: {"clock": 1, "waves": [td.cos(t) * y["waves"][0]]},
        {"waves": [np.ones((2, 3))], "clock": 0},
        times,
    )
    assert_allclose(path["clock"], times - 2, atol=1e-12)
    expected = np.exp(np.sin(times) - np.sin(2))[:, None, None] * np.ones((2, 3))
    assert_allclose(path["waves"][0], expected, rtol=1e-5)
    assert ode.solve(lambda t, y: y, 3, [1.0]).tolist() == [3.0]


@BOTH_WAYS
def test_gradients_for_the_start_the_parameters_and_the_times(device, gradient):
    args = doubles(0.2, 1.3, 4.0, TIMES, 0.1)
    found = td.jit(td.grad(weighted(logistic, gradient=gradient), range(5)))(*args)
    for ours, exact in zip(found, td.grad(weighted(exact_logistic), range(5))(*args), strict=True):
        assert_allclose(ours, exact, rtol=2e-5, atol=1e-5)


@BOTH_WAYS
def test_vmap_inside_and_outside_grad_and_jvp(on_cpu, gradient):
    def results(f, **options):
        def one(rate, capacity):
            return weighted(f, **options)(np.float64(0.2), rate, capacity, TIMES, 0.0)

        rates, capacity = doubles([0.1, 1.0, 9.0], 4.0)
        many = td.vmap(one, (0, None))
        return (
            *td.grad(lambda *args: td.sum(many(*args)), (0, 1))(rates, capacity),
            td.vmap(td.grad(one), (0, None))(rates, capacity),
            *td.jvp(many, (rates, capacity), (rates, capacity)),
        )

    for ours, exact in zip(
        results(logistic, gradient=gradient), results(exact_logistic), strict=True
    ):
        assert_allclose(ours, exact, rtol=2e-5, atol=1e-5)


def test_second_derivatives(on_cpu):
    def curvature(f):
        slope = td.grad(lambda p: td.sum(f(p[0], p[1], p[2], TIMES, 0.0) ** 2))
        return td.vmap(lambda v: td.jvp(slope, doubles([0.2, 1.3, 4.0]), (v,))[1])(np.eye(3))

    assert_allclose(curvature(logistic), curvature(exact_logistic), rtol=1e-4)


@BOTH_WAYS
def test_the_derivative_is_accurate_where_the_state_stands_still(on_cpu, gradient):
    def last(y0):
        return 1e-12 * ode.solve(lambda t, y: -y, y0, [0, 5], gradient=gradient)[-1]

    assert_allclose(td.grad(last)(*doubles(0.0)), 1e-12 * np.exp(-5), rtol=2e-5)


@BOTH_WAYS
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_state_that_starts_at_the_edge_of_the_slopes_domain(on_cpu, gradient, dtype):
    def level(inflow):
        zero = td.zeros((), dtype=dtype)
        return ode.solve(lambda _, y: inflow - y**1.5, zero, [0, 40], gradient=gradient)[-1]

    for inflow in 0.3, 1.0, 8.0:  # The level settles at inflow^(2/3).
        found = td.grad(level)(td.asarray(inflow, dtype=dtype))
        assert float(found) == pytest.approx(2 / 3 * inflow ** (-1 / 3), rel=1e-3)


def test_the_adjoint_of_a_fast_decay_over_more_steps_than_it_keeps(on_cpu):
    def solved(k):
        def slope(t, y):
            return k * (td.sin(t) - y)

        return ode.solve(slope, np.float64(1), [0, 30], gradient="adjoint", rtol=1e-8)[-1]

    def exact(k):
        return k * (k * np.sin(30) - np.cos(30)) / (k * k + 1)

    assert_allclose(td.grad(solved)(*doubles(20.0)), td.grad(exact)(*doubles(20.0)), rtol=1e-4)


def test_many_parameters_in_a_variable(on_cpu):
    rates = np.linspace(0.1, 2, 2000)
    variable = td.Variable(td.asarray(rates))
    _, found = td.variable_grad(
        lambda: td.sum(ode.solve(lambda t, y: -variable.value * y, np.ones(2000), [0, 2])), variable
    )
    assert_allclose(found, -2 * np.exp(-2 * rates), rtol=2e-5)


def test_max_step_size_finds_a_short_pulse(on_cpu):
    def pulse(t, y):
        return td.exp(-(((t - 70) / 0.1) ** 2))

    total = ode.solve(pulse, np.float64(0), [0, 100], max_step_size=0.2)[-1]
    assert_allclose(total, 0.1 * np.sqrt(np.pi), rtol=1e-5)


@pytest.mark.parametrize(
    ("slope", "options"),
    [
        (lambda t, y: y * y, {"max_steps": 2**62}),
        (lambda t, y: td.sqrt(1 - t), {"max_steps": 2**62}),
        (lambda t, y: td.where(t < 1, 0, -1e6 * y), {"max_steps": 200}),
    ],
    ids=["a pole", "an undefined slope", "stiffness"],
)
def test_what_cannot_be_reached_is_nan(on_cpu, slope, options):
    path = ode.solve(slope, np.float64(1), [0, 0.5, 2, 3], **options)
    assert np.isnan(path).tolist() == [False, False, True, True]


@BOTH_WAYS
def test_a_failure_spoils_only_its_own_instance(on_cpu, gradient):
    def last(y0):
        return ode.solve(lambda t, y: y * y, y0, [0, 1], gradient=gradient)[-1]

    values, slopes = td.vmap(td.value_and_grad(last))(np.array([0.5, 2.0, np.nan]))
    assert_allclose(values, [1, np.nan, np.nan], rtol=1e-5)
    assert_allclose(slopes, [4, np.nan, np.nan], rtol=1e-5)


def test_traced_times_are_nan_from_where_they_turn_back(on_cpu):
    path = td.jit(lambda times: ode.solve(lambda t, y: -y, 1.0, times))(np.array([0, 2, 1, 3.0]))
    assert_allclose(path, [1, np.exp(-2), np.nan, np.nan], rtol=1e-5)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"times": [0, 2, 1]}, ValueError, "turn back at position 2"),
        ({"times": [0, 1], "t0": 0.5}, ValueError, "turn back at position 1"),
        ({"times": 1.0}, ValueError, "expected a vector"),
        ({"t0": [0.0]}, ValueError, "expected a scalar"),
        ({"rtol": -1.0}, ValueError, "rtol=-1"),
        ({"atol": 0.0}, ValueError, "atol=0"),
        ({"max_steps": 0}, ValueError, "max_steps=0"),
        ({"max_step_size": 0.0}, ValueError, "max_step_size=0"),
        ({"gradient": "reverse"}, ValueError, "adjoint"),
        ({"y0": []}, ValueError, "no elements"),
        ({"y0": np.float16(1)}, TypeError, "float16"),
        ({"f": lambda t, y: td.stack([y, y])}, ValueError, r"shape \(2,?\)"),
        ({"f": lambda t, y: (y, y)}, TypeError, "not nested as y0"),
        ({"f": lambda t, y: td.astype(y, "float64")}, TypeError, "float64 for a state of float32"),
    ],
)
def test_bad_arguments(on_cpu, changes, error, message):
    given = {"f": lambda t, y: -y, "y0": 1.0, "times": [0, 1]} | changes
    with pytest.raises(error, match=message):
        ode.solve(given.pop("f"), given.pop("y0"), given.pop("times"), **given)
