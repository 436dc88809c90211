"""What warm-up decides when no option is given: the start, the mass matrix's form and the step."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import truncnorm

import tindra as td
from posterior_references import load
from sampling_support import quietly
from slow_devices import is_slow
from tindra import distributions as dist
from tindra import mcmc


def spiked(size, precisions):
    """A normal with these precisions in a few directions, in mixed units, and its covariance."""
    rng = np.random.default_rng(size)
    axes = np.linalg.qr(rng.normal(size=(size, len(precisions))))[0]
    units, extra = np.geomspace(0.01, 100, size), np.array(precisions) - 1

    def log_density(p):
        x = p["x"] / units
        return -(td.sum(x**2) + td.sum(extra * (x @ axes) ** 2)) / 2

    covariance = np.linalg.inv(np.eye(size) + axes * extra @ axes.T) * np.outer(units, units)
    return log_density, {"x": mcmc.real(size)}, covariance


def spread(inverse_mass, covariance):
    """The longest direction over the shortest, as the sampler sees them."""
    scales = np.linalg.eigvals(np.linalg.solve(inverse_mass, covariance)).real
    return np.sqrt(scales.max() / scales.min())


@pytest.mark.parametrize("size", [6, 40, 150], ids=["small", "dense", "low rank"])
def test_correlations_are_undone(device, size):
    log_density, parameters, covariance = spiked(size, [1e3, 1e-2, 30])
    fit = quietly(log_density, parameters, chains=2, draws=500)
    assert spread(np.diag(np.diag(covariance)), covariance) > 100
    assert max(spread(each, covariance) for each in fit.inverse_mass) < 4
    whitened = fit.draws["x"] @ np.linalg.inv(np.linalg.cholesky(covariance)).T
    assert_allclose(whitened.std((0, 1)), 1, atol=0.2)
    assert abs(whitened.mean((0, 1))).max() < 0.2


def test_one_long_direction_is_found_though_trajectories_are_short():
    log_density, parameters, covariance = spiked(50, [1 / 30])
    fit = quietly(log_density, parameters, draws=10, device="cpu")
    assert max(spread(each, covariance) for each in fit.inverse_mass) < 1.5


@pytest.mark.parametrize("size", [5, 40, 300])
def test_independent_elements_keep_a_diagonal(size):
    fit = quietly(
        lambda p: td.sum(dist.Gamma(2, 1).log_prob(p["x"])),
        {"x": mcmc.positive(size)},
        draws=10,
        device="cpu",
    )
    assert fit.inverse_mass.shape == (4, size)


@pytest.mark.parametrize("options", [{"mass": "diagonal"}, {"estimator": "draws"}])
def test_a_diagonal_that_is_asked_for_stays(options):
    log_density, parameters, _ = spiked(6, [100])
    assert (
        quietly(log_density, parameters, draws=10, device="cpu", **options).inverse_mass.ndim == 2
    )


@pytest.mark.parametrize("size", [4, 150])
def test_a_chosen_matrix_can_be_given_back(size):
    log_density, parameters, _ = spiked(size, [1e3])
    first = quietly(log_density, parameters, draws=200, device="cpu")
    tuning = {"step_size": first.step_size, "inverse_mass": first.inverse_mass}
    initial = {"x": first.draws["x"][:, -1]}
    second = quietly(
        log_density, parameters, warmup=0, draws=200, initial=initial, device="cpu", **tuning
    )
    assert_allclose(second.inverse_mass, first.inverse_mass, rtol=1e-6, atol=1e-9)
    acceptances = [fit.stats["acceptance_rate"].mean() for fit in (first, second)]
    assert acceptances[0] == pytest.approx(acceptances[1], abs=0.04)


@pytest.mark.parametrize("estimator", ["gradients", "draws"])
@pytest.mark.parametrize("initial", [None, {"mu": 0.5, "phi": 0.5, "theta": -1.5, "sigma": 1.0}])
def test_no_chain_freezes_where_shocks_explode(device, estimator, initial):
    if is_slow(device) and (initial or estimator == "draws"):
        pytest.skip("slow on PoCL; TINDRA_TEST_ALL=1 runs it")
    options = {"chains": 4 if is_slow(device) else 32, "warmup": 150, "draws": 20}
    fit = quietly(*load("arma"), estimator=estimator, initial=initial, **options)
    assert_allclose(fit.draws["sigma"].mean(1), 0.17, atol=0.03)


def two_modes(log_odds):
    return lambda p: td.logaddexp(-50 * (p["x"] - 1.5) ** 2 + log_odds, -50 * (p["x"] + 1.5) ** 2)


def test_a_mode_with_no_mass_holds_few_chains_and_a_lesser_one_keeps_its_own():
    options = {"chains": 200, "warmup": 30, "draws": 1, "device": "cpu"}
    shares = [
        (quietly(two_modes(odds), {"x": mcmc.real()}, **options).draws["x"] < 0).mean()
        for odds in (2.0, 60.0)
    ]
    # The lesser mode's basin is 45% of the range, so all three starts fall in it 9% of the time.
    assert shares[0] == pytest.approx(0.5, abs=0.12)
    assert shares[1] < 0.17


def test_a_given_start_keeps_its_mode():
    options = {"chains": 40, "warmup": 30, "draws": 1, "device": "cpu"}
    fit = quietly(two_modes(60.0), {"x": mcmc.real()}, initial={"x": -1.4}, **options)
    assert (fit.draws["x"] < 0).mean() > 0.8  # A long step may cross by chance.


def test_a_chain_that_is_stuck_starts_again():
    def log_density(p):  # A crack that is narrower than float64's spacing, in a far lower plain.
        return td.logaddexp(-(p["x"] ** 2) * 200, -100 - ((p["x"] - 1) * 1e17) ** 2)

    fit = quietly(log_density, {"x": mcmc.real()}, initial={"x": 1.0}, device="cpu")
    assert_allclose(fit.draws["x"].std(1), 0.05, rtol=0.2)


def test_a_target_that_is_given_is_met_and_the_default_is_raised_only_where_needed():
    def acceptance(name, **options):
        return quietly(*load(name), device="cpu", **options).stats["acceptance_rate"].mean()

    assert acceptance("latent_gp") > 0.88
    assert acceptance("latent_gp", target_acceptance=0.6) < 0.8
    assert acceptance("arma") < 0.87


def test_a_jump_in_the_density_does_not_collapse_the_step():
    def log_density(p):
        return td.sum(-(p["x"] ** 2) / 2 - td.where(p["x"] > 1.5, 20.0, 0.0))

    fit = quietly(log_density, {"x": mcmc.real(2)}, device="cpu")
    assert fit.stats["n_steps"].mean() < 40
    assert fit.draws["x"].mean() == pytest.approx(truncnorm(-np.inf, 1.5).mean(), abs=0.1)


@pytest.mark.parametrize(("dtype", "decades"), [("float32", 3), ("float64", 8)])
def test_no_element_freezes_far_from_zero(dtype, decades):
    scales = np.logspace(-decades, decades, 9).astype(dtype)
    options = {"dtype": dtype, "chains": 32, "draws": 200, "device": "cpu"}
    fit = quietly(
        lambda p: -td.sum((p["x"] / scales - 50) ** 2) / 2, {"x": mcmc.real(9)}, **options
    )
    assert_allclose(fit.draws["x"].std(1) / scales, 1, atol=0.35)
