"""Modes and Laplace approximations, against closed forms and SciPy's optimiser."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import tindra as td
from slow_devices import skip_if_slow
from tindra import distributions as dist
from tindra import mcmc

REAL = {"x": mcmc.real()}


def test_the_jacobian_moves_the_mode(device):
    skip_if_slow(device)
    priors = {
        "rate": dist.Gamma(5.0, 2.0),
        "share": dist.Beta(3.0, 6.0),
        "shares": dist.Dirichlet(np.array([2.0, 3, 5])),
    }

    def log_density(p):
        return sum(prior.log_prob(p[name]) for name, prior in priors.items())

    plain = mcmc.optimise(log_density, priors, device=device)
    assert plain.converged
    assert np.hstack([*plain.values.values()]) == pytest.approx([2, 2 / 7, 1 / 7, 2 / 7, 4 / 7])
    peak = stats.gamma.logpdf(2, 5, 0, 0.5) + stats.beta.logpdf(2 / 7, 3, 6)
    assert plain.log_density == pytest.approx(
        peak + stats.dirichlet.logpdf([1 / 7, 2 / 7, 4 / 7], [2, 3, 5])
    )
    free = mcmc.optimise(log_density, priors, jacobian=True, device=device)
    assert np.hstack([*free.values.values()]) == pytest.approx([2.5, 1 / 3, 0.2, 0.3, 0.5])
    assert free.position[:2] == pytest.approx(np.log([2.5, 0.5]))


@pytest.mark.parametrize("unit", [1e9, 1e15])
def test_a_regression_in_large_units_matches_least_squares(unit):
    x, noise = np.random.default_rng(0).normal(size=(2, 30))
    y = unit * (5 + 2 * x + noise)

    def log_density(p):
        return td.sum(dist.Normal(p["b"][0] * x + p["b"][1], p["scale"]).log_prob(y))

    found = mcmc.optimise(log_density, {"b": mcmc.real(2), "scale": mcmc.positive()}, seed=1)
    assert found.converged
    assert found.values["b"] == pytest.approx(np.polyfit(x, y, 1))


def test_a_curved_valley_takes_no_more_gradients_than_scipy():
    def log_density(p):
        x = p["x"]
        return -td.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    start = np.tile([-1.2, 1], 10)
    found = mcmc.optimise(log_density, {"x": mcmc.real(20)}, initial={"x": start})
    assert found.values["x"] == pytest.approx(np.ones(20))
    options = {"gtol": 1e-8, "ftol": 0}
    theirs = optimize.minimize(
        optimize.rosen, start, jac=optimize.rosen_der, method="L-BFGS-B", options=options
    )
    assert found.gradients < 1.3 * theirs.nfev


def test_laplace_is_exact_for_a_badly_scaled_regression():
    rng = np.random.default_rng(0)
    scales = np.logspace(-4, 4, 30)
    design = (rng.normal(size=(200, 30)) + 2 * rng.normal(size=(200, 1))) * scales
    y = design @ (5 / scales) + rng.normal(size=200)

    def log_density(p):
        prior = dist.Normal(0, 10 / scales).log_prob(p["b"])
        return td.sum(prior) + td.sum(dist.Normal(design @ p["b"], 1).log_prob(y))

    fit = mcmc.laplace(log_density, {"b": mcmc.real(30)}, draws=4000)
    unit = design / scales
    covariance = np.linalg.inv(unit.T @ unit + np.eye(30) / 100)
    assert fit.mode.converged
    assert fit.mode.values["b"] * scales == pytest.approx(covariance @ unit.T @ y)
    assert fit.covariance * np.outer(scales, scales) == pytest.approx(covariance, abs=1e-8)
    evidence = stats.multivariate_normal(np.zeros(200), 100 * unit @ unit.T + np.eye(200)).logpdf(y)
    assert fit.log_evidence == pytest.approx(evidence)
    white = np.linalg.solve(
        np.linalg.cholesky(covariance), ((fit.draws["b"] - fit.mode.position) * scales).T
    )
    assert white @ white.T / 4000 == pytest.approx(np.eye(30), abs=0.08)


def test_laplace_of_a_logistic_regression():
    rng = np.random.default_rng(1)
    design = rng.normal(size=(500, 4))
    y = rng.random(500) < special.expit(design @ [1, -2, 0, 0.5])
    fit = mcmc.laplace(
        lambda p: td.sum(dist.Bernoulli(logits=design @ p["b"]).log_prob(y)), {"b": mcmc.real(4)}
    )
    mode = optimize.root(lambda b: design.T @ (y - special.expit(design @ b)), np.zeros(4)).x
    chances = special.expit(design @ mode)
    assert fit.mode.values["b"] == pytest.approx(mode)
    assert fit.covariance == pytest.approx(
        np.linalg.inv(design.T * (chances * (1 - chances)) @ design)
    )


def test_draws_come_back_constrained_and_follow_the_seed():
    priors = {"scale": dist.LogNormal(1.0, 0.5), "factor": dist.LKJCholesky(3, 4.0)}

    def run(seed):
        return mcmc.laplace(
            lambda p: sum(d.log_prob(p[k]) for k, d in priors.items()), priors, seed=seed
        )

    fit = run(3)
    assert stats.kstest(fit.draws["scale"], stats.lognorm(0.5, 0, np.e).cdf).pvalue > 1e-3
    assert (fit.draws["factor"] ** 2).sum(-1) == pytest.approx(np.ones((1000, 3)))
    assert "factor[2, 1]" in str(fit.summary())
    assert np.array_equal(fit.draws["scale"], run(3).draws["scale"])
    assert not np.array_equal(fit.draws["scale"], run(4).draws["scale"])


def test_a_search_stays_where_the_density_is_finite():
    found = mcmc.optimise(lambda p: td.log(p["x"] - 1.5) - 1e3 * p["x"], REAL)
    assert found.converged
    assert found.values["x"] == pytest.approx(1.501)


def test_a_mode_on_a_bound_is_approached():
    found = mcmc.optimise(lambda p: -p["x"], {"x": mcmc.positive()})
    assert found.converged
    assert 0 < found.values["x"] < 1e-8


def test_a_large_constant_does_not_end_the_search():
    found = mcmc.optimise(lambda p: 1e12 - td.cosh(p["x"] - 7), REAL)
    assert found.converged
    assert found.values["x"] == pytest.approx(7)


def funnel(p):
    return td.sum(dist.Normal(0, p["scale"]).log_prob(p["z"])) - p["scale"]


@pytest.mark.parametrize(
    ("log_density", "parameters", "options", "message"),
    [
        (lambda p: -td.cosh(p["x"] - 50), REAL, {"max_iterations": 2}, "not converge in 2 iter"),
        (lambda p: p["x"], REAL, {}, "for 'x'"),
        (lambda p: td.where(p["x"] < 3, -((p["x"] - 5) ** 2), -np.inf), REAL, {}, "stalled"),
        (funnel, {"scale": mcmc.positive(), "z": mcmc.real(3)}, {}, "without bound|has a maximum"),
    ],
)
def test_a_search_that_finds_no_mode_warns(log_density, parameters, options, message):
    with pytest.warns(mcmc.ConvergenceWarning, match=message):
        assert not mcmc.optimise(log_density, parameters, **options).converged


def parabola(p):
    return -(p["x"] ** 2)


TWO = {"x": mcmc.real(), "y": mcmc.real()}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: mcmc.laplace(parabola, TWO), ValueError, "does not curve down along 'y'"),
        (lambda: mcmc.laplace(lambda p: -((p["x"] + p["y"]) ** 2), TWO), ValueError, "duplicates"),
        (lambda: mcmc.laplace(parabola, REAL, draws=-1), ValueError, "draws = -1"),
        (lambda: mcmc.optimise(lambda p: td.log(p["x"] - 9), REAL), ValueError, "100 starting"),
        (lambda: mcmc.optimise(parabola, {"x": mcmc.real(2)}), ValueError, "optimise: .* scalar"),
        (lambda: mcmc.optimise(lambda p: None, REAL), TypeError, "to return a scalar"),
        (lambda: mcmc.optimise(parabola, {}), ValueError, "no free elements"),
        (lambda: mcmc.optimise(parabola, {"x": 1}), TypeError, "expected a constraint"),
        (lambda: mcmc.optimise(parabola, REAL, initial={"y": 1}), ValueError, "one of 'x'"),
        (lambda: mcmc.optimise(parabola, REAL, initial={"x": [1, 2]}), ValueError, r"shape \(2,\)"),
        (
            lambda: mcmc.optimise(parabola, {"x": mcmc.positive()}, initial={"x": -1}),
            ValueError,
            r"strictly inside positive\(\)",
        ),
        (lambda: mcmc.optimise(parabola, REAL, tolerance=-1), ValueError, "tolerance = -1"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
