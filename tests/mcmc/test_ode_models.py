"""tindra.ode against SciPy, and inside a log density."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import tindra as td
from tindra import mcmc, ode


def predators(y, p):
    return (p[0] - p[1] * y[1]) * y[0], (p[3] * y[0] - p[2]) * y[1]


@pytest.mark.parametrize("gradient", ["forward", "adjoint"])
def test_lotka_volterra_has_scipys_values_and_differences(on_cpu, gradient):
    times, point = np.arange(21.0), np.array([0.55, 0.028, 0.8, 0.024, 34, 5.9])

    def reference(p):
        path = solve_ivp(
            lambda t, y: predators(y, p), (0, 20), p[4:], "DOP853", times, rtol=1e-12, atol=1e-12
        )
        return np.log(path.y).sum()

    def ours(p):
        path = ode.solve(
            lambda t, y: predators(y, p), (p[4], p[5]), times, rtol=1e-9, gradient=gradient
        )
        return td.sum(td.log(td.stack(path)))

    value, slopes = td.jit(td.value_and_grad(ours))(point)
    assert_allclose(value, reference(point), rtol=1e-8)
    steps = np.diag(1e-5 * point)
    differences = [(reference(point + h) - reference(point - h)) / (2 * h.sum()) for h in steps]
    assert_allclose(slopes, differences, rtol=1e-5)


@pytest.mark.filterwarnings("ignore::tindra.mcmc.SamplingWarning")
@pytest.mark.parametrize("gradient", ["forward", "adjoint"])
def test_a_posterior_is_that_of_the_closed_form(device, gradient):
    """dy/dt = k y^2 from 1 blows up before the last time if k >= 1/2, which the prior allows."""
    times, seen = np.array([0.5, 1.0, 2.0]), np.array([1.2, 1.3, 1.9])

    def log_density(p):
        path = ode.solve(lambda t, y: p["k"] * y * y, 1.0, times, t0=0, gradient=gradient)
        return -0.5 * td.sum(((path - seen) / 0.2) ** 2) - 0.5 * p["k"] ** 2

    fit = mcmc.sample(
        log_density, {"k": mcmc.real()}, chains=2, warmup=150, draws=400, initial={"k": 0.1}
    )
    grid = np.linspace(-1, 0.499, 3000)
    paths = 1 / (1 - grid[:, None] * times)
    weights = np.exp(-0.5 * (((paths - seen) / 0.2) ** 2).sum(1) - 0.5 * grid**2)
    mean = np.average(grid, weights=weights)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=weights))
    draws = fit.draws["k"]
    assert fit.device == str(device)
    assert abs(draws.mean() - mean) < 4 * mcmc.mcse(draws)
    assert draws.std() == pytest.approx(sd, rel=0.25)
