"""The sampler's draws against distributions that are known exactly."""

import numpy as np
import pytest
from scipy import stats

import tindra as td
from sampling_support import quietly, standard_normal
from slow_devices import is_slow
from tindra import distributions as dist
from tindra import mcmc

LEVEL = 1e-4

COVARIANCE = np.array([[4, 1.9, 0], [1.9, 1, 0.01], [0, 0.01, 0.01]])
PRECISION = np.linalg.inv(COVARIANCE)


def correlated(p):
    return -p["x"] @ PRECISION @ p["x"] / 2


SKEWED = {"x": mcmc.real(3), "g": mcmc.positive(), "b": mcmc.interval(0, 1)}


@pytest.mark.parametrize(
    "options",
    [{"max_depth": 3}, {"max_depth": 10}, {"method": "hmc", "steps": 3}, {"method": "metropolis"}],
    ids=str,
)
def test_iterations_keep_exact_draws_exact(device, options):
    """The step is so coarse that a wrong weight or stopping rule would show at once."""
    chains = 600 if is_slow(device) else 20_000
    rng = np.random.default_rng(0)
    initial = {"g": rng.gamma(1.5, 0.5, chains), "z": rng.normal(size=(chains, 2))}
    fit = quietly(
        lambda p: dist.Gamma(1.5, 2).log_prob(p["g"]) - td.sum(p["z"] ** 2) / 2,
        {"g": mcmc.positive(), "z": mcmc.real(2)},
        chains=chains,
        warmup=0,
        draws=1,
        thin=8,
        initial=initial,
        step_size=1,
        inverse_mass=[1, 0.1, 2],
        **options,
    )
    g, z = fit.draws["g"][:, 0], fit.draws["z"][:, 0]
    assert np.mean(~np.isclose(g, initial["g"])) > 0.9
    assert 0.3 < fit.stats["acceptance_rate"].mean() < 0.85
    assert stats.kstest(g, stats.gamma(1.5, scale=0.5).cdf).pvalue > LEVEL
    assert stats.kstest(z.ravel(), "norm").pvalue > LEVEL
    assert stats.kstest(np.sum(z**2, axis=1), stats.chi2(2).cdf).pvalue > LEVEL


def count_steps(q, step, scales, rng, checks_seams):
    """The length of one trajectory on independent normals, by recursion over lists of points."""

    def leapfrog(q, r, h):
        r = r - h / 2 * q / scales**2
        q = q + h * r
        return q, r - h / 2 * q / scales**2

    def turns(points):
        total = sum(r for _, r in points)
        return total @ points[0][1] <= 0 or total @ points[-1][1] <= 0

    def halves_turn(a, b):
        return turns(a + b) or (checks_seams and (turns(a + b[:1]) or turns(a[-1:] + b)))

    def grow(point, h, depth):
        if depth == 0:
            return [leapfrog(*point, h)], False
        first, has_turned = grow(point, h, depth - 1)
        if has_turned:
            return first, True
        second, has_turned = grow(first[-1], h, depth - 1)
        return first + second, has_turned or halves_turn(first, second)

    points = [(q, rng.normal(size=q.shape))]
    for depth in range(7):
        h = step * rng.choice([-1, 1])
        old = points if h > 0 else points[::-1]
        new, has_turned = grow(old[-1], h, depth)
        if has_turned or halves_turn(old, new):
            return len(old) + len(new) - 1
        points = old + new if h > 0 else (old + new)[::-1]
    return len(points) - 1


@pytest.mark.parametrize(("scales", "step"), [([1, 0.3, 2], 0.25), ([1] * 30, 0.85)])
def test_trees_end_where_a_recursive_sampler_ends_them(scales, step):
    scales, rng = np.array(scales), np.random.default_rng(1)
    starts = rng.normal(size=(1500, len(scales))) * scales
    fit = quietly(
        lambda p: -td.sum((p["x"] / scales) ** 2) / 2,
        {"x": mcmc.real(len(scales))},
        chains=len(starts),
        warmup=0,
        draws=1,
        initial={"x": starts},
        step_size=step,
        max_depth=7,
        device="cpu",
    )
    ours = fit.stats["n_steps"][:, 0]
    np.testing.assert_array_equal(fit.stats["tree_depth"][:, 0], np.floor(np.log2(ours)) + 1)

    def agreement(checks_seams, count):
        theirs = [count_steps(q, step, scales, rng, checks_seams) for q in starts[:count]]
        return stats.ks_2samp(ours, theirs, method="asymp").pvalue

    assert agreement(True, 1500) > LEVEL
    if len(scales) == 30:
        # Seven steps are just past a whole period, which hides the turn from the ends alone.
        assert agreement(False, 200) < LEVEL


@pytest.mark.parametrize("mass", ["diagonal", "dense"])
@pytest.mark.parametrize(
    "options",
    [{}, {"estimator": "draws"}, {"method": "hmc", "steps": 16}, {"dtype": "float32"}],
    ids=str,
)
def test_adapted_samplers_match_the_moments(device, mass, options):
    if is_slow(device) and (options or mass == "diagonal"):
        pytest.skip("slow on PoCL")
    precision = PRECISION.astype(options.get("dtype", "float64"))
    size = {"chains": 2, "warmup": 200, "draws": 400} if is_slow(device) else {"draws": 2000}

    def log_density(p):
        marginals = dist.Gamma(1.5, 2).log_prob(p["g"]) + dist.Beta(2, 5).log_prob(p["b"])
        return marginals - p["x"] @ precision @ p["x"] / 2

    fit = quietly(log_density, SKEWED, mass=mass, **size, **options)
    assert fit.draws["x"].dtype == precision.dtype
    assert not any("float32" in text for text in fit.warnings)
    table = fit.summary()
    means = [0, 0, 0, 0.75, 2 / 7]
    sds = [*np.sqrt(np.diag(COVARIANCE)), stats.gamma(1.5).std() / 2, stats.beta(2, 5).std()]
    assert np.all(np.abs(table["mean"] - means) < 4.5 * table["mcse_mean"])
    assert np.all(np.abs(table["sd"] - sds) < 4.5 * table["mcse_sd"])
    assert 0.72 < fit.stats["acceptance_rate"].mean() < 0.97


def test_metropolis_needs_no_gradient():
    def staircase(p):
        return td.log(1 + td.floor(3 * p["x"]))

    fit = quietly(staircase, {"x": mcmc.interval(0, 1)}, method="metropolis", thin=20)
    counts = np.bincount((3 * fit.draws["x"]).astype(int).ravel())
    np.testing.assert_allclose(counts / counts.sum(), [1 / 6, 2 / 6, 3 / 6], atol=0.04)
    assert not fit.stats["diverging"].any()


def test_gradients_give_a_normal_its_exact_covariance(device):
    options = {"chains": 2, "warmup": 60, "draws": 1, "max_depth": 5}
    dense = quietly(correlated, {"x": mcmc.real(3)}, mass="dense", **options)
    np.testing.assert_allclose(dense.inverse_mass, [COVARIANCE] * 2, rtol=1e-2, atol=1e-3)
    scales = np.array([1e-4, 1, 1e5])
    apart = quietly(lambda p: -td.sum((p["x"] / scales) ** 2) / 2, {"x": mcmc.real(3)}, **options)
    np.testing.assert_allclose(apart.inverse_mass, [scales**2] * 2, rtol=1e-6)


def test_draws_estimate_the_covariance():
    fit = quietly(correlated, {"x": mcmc.real(3)}, mass="dense", estimator="draws", warmup=4000)
    sds = np.sqrt(np.diag(COVARIANCE))
    assert np.abs((fit.inverse_mass - COVARIANCE) / np.outer(sds, sds)).max() < 0.2


@pytest.mark.parametrize("target", [0.6, 0.95])
def test_the_step_meets_its_target(target):
    fit = quietly(standard_normal, {"x": mcmc.real(50)}, target_acceptance=target)
    assert fit.stats["acceptance_rate"].mean() == pytest.approx(target, abs=0.04)
    np.testing.assert_array_equal(fit.stats["step_size"].T, [fit.step_size] * 1000)


def test_simulation_based_calibration_gives_uniform_ranks():
    """Talts et al. (2018): a truth from the prior ranks uniformly among its posterior's draws."""
    rng, errors = np.random.default_rng(2), np.array([0.5, 1, 1, 2, 2, 4])
    parameters = {"mu": mcmc.real(), "tau": mcmc.positive(), "z": mcmc.real(6)}
    ranks = []
    for seed in range(500):
        mu, tau, z = rng.normal(0, 2), abs(rng.normal()), rng.normal(size=6)
        y = rng.normal(mu + tau * z, errors)

        def log_density(p, y=y):
            prior = dist.Normal(0, 2).log_prob(p["mu"]) + dist.HalfNormal(1).log_prob(p["tau"])
            each = dist.Normal(p["mu"] + p["tau"] * p["z"], errors).log_prob(y)
            return prior + td.sum(each - p["z"] ** 2 / 2)

        def quantities(mu, tau, z, y=y):
            theta = np.asarray(mu)[..., None] + np.asarray(tau)[..., None] * z
            return np.array(
                [mu, tau, z[..., 0], theta[..., 5], np.sum(((y - theta) / errors) ** 2, -1)]
            )

        options = {"chains": 1, "warmup": 200, "draws": 19, "thin": 10, "target_acceptance": 0.9}
        draws = quietly(log_density, parameters, seed=seed, device="cpu", **options).draws
        drawn = quantities(*(x[0] for x in draws.values()))
        ranks.append(np.sum(drawn < quantities(mu, tau, z)[:, None], axis=1))
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column, minlength=20)).pvalue > 1e-3
