"""Functions of the draws, and the groups that they make for ArviZ."""

import pickle

import arviz
import numpy as np
import pytest
from scipy import stats

import tindra as td
from processes import run_python
from tindra import distributions as dist
from tindra import mcmc

Y = np.array([0.3, -1.2, 0.8, 2.0, 0.1, -0.4, 1.1, 0.6])


def pointwise(p):
    return dist.Normal(p["mu"], 1).log_prob(Y)


def run(**options):
    def log_density(p):
        return td.sum(pointwise(p)) + td.sum(dist.Exponential(1).log_prob(p["s"]))

    parameters = {"s": mcmc.positive(2), "mu": mcmc.real()}
    return mcmc.sample(log_density, parameters, device="cpu", **options)


@pytest.fixture(scope="module")
def fit():
    return run()


@pytest.mark.parametrize("batch_size", [None, 333])
def test_results_are_those_of_each_draw(fit, device, batch_size):
    def derived(p):
        return {"terms": pointwise(p), "is_larger": p["s"][0] > p["s"][1], "constant": 0.1}

    found = fit.map(derived, batch_size=batch_size, device=device)
    mu, s = fit.draws["mu"], fit.draws["s"]
    assert list(found) == ["terms", "is_larger", "constant"]
    np.testing.assert_allclose(found["terms"], stats.norm.logpdf(Y, mu[..., None]), 1e-13)
    np.testing.assert_array_equal(found["is_larger"], s[..., 0] > s[..., 1], strict=True)
    np.testing.assert_array_equal(found["constant"], np.full((4, 1000), 0.1), strict=True)


def test_each_draw_has_its_own_key(fit):
    def noise(p, key):
        return dist.Normal(p["mu"], 1).sample(key, 3) - p["mu"]

    first = fit.map(noise, seed=1)
    assert len(np.unique(first)) == first.size
    assert stats.kstest(first.ravel(), "norm").pvalue > 1e-3
    np.testing.assert_allclose(fit.map(noise, seed=1, batch_size=7), first, 1e-12)
    np.testing.assert_allclose(fit.resume(10).map(noise, seed=1)[:, :1000], first, 1e-12)
    assert not np.isin(fit.map(noise, seed=0), first).any()


@pytest.mark.filterwarnings("ignore::tindra.mcmc.SamplingWarning")
def test_pickled_empty_and_single_precision_fits(fit):
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(fit)).map(pointwise), fit.map(pointwise)
    )
    assert run(draws=0).map(pointwise).shape == (4, 0, 8)
    assert run(draws=5, dtype="float32").map(lambda p: p["mu"] * td.ones(2)).dtype == np.float32


def test_temporaries_stay_bounded():
    script = """
import numpy as np, tindra as td
from tindra import mcmc
fit = mcmc.sample(lambda p: -p["x"] ** 2, {"x": mcmc.real()}, device="cpu")
grid = np.linspace(0, 1, 20_000)
fit.map(lambda p: td.cumulative_sum(p["x"] * grid)[::5000])
print(td.Device("cpu").statistics().peak_bytes_in_use)
"""
    assert int(run_python(script, td.Device("cpu"))) < 32 << 20  # All at once would take 640 MB.


@pytest.mark.parametrize(
    ("f", "options", "error", "message"),
    [
        (3, {}, TypeError, "expected a function"),
        (lambda p: None, {}, TypeError, "expected an array"),
        (lambda p: (p["mu"], p["s"]), {}, TypeError, "returned a tuple"),
        (lambda p: {1: p["mu"]}, {}, TypeError, "str"),
        (pointwise, {"batch_size": 0}, ValueError, "batch size of 0"),
        (lambda p, key: key, {"seed": "a"}, TypeError, "seed"),
        (lambda p: p["s"][td.astype(p["mu"] * 100, td.int32)], {}, IndexError, "out of"),
    ],
)
def test_bad_input(fit, f, options, error, message):
    with pytest.raises(error, match=message):
        fit.map(f, **options)


def test_loo_is_that_of_leaving_each_out(fit):
    data = fit.to_arviz(
        posterior={"total": fit.map(lambda p: td.sum(p["s"]))},
        log_likelihood={"y": fit.map(pointwise)},
        observed_data={"y": Y},
        dims={"y": ["unit"]},
        coords={"unit": list("abcdefgh")},
    )
    assert list(data.posterior) == ["s", "mu", "total"]
    assert data.observed_data.y.sel(unit="d") == 2
    # With a flat prior, the others predict each one by a normal distribution about their mean.
    exact = stats.norm.logpdf(Y, (Y.sum() - Y) / 7, np.sqrt(1 + 1 / 7))
    np.testing.assert_allclose(arviz.loo(data, pointwise=True).elpd_i, exact, atol=0.06)
    with pytest.raises(TypeError, match="as log_likelihood, expected a dict"):
        fit.to_arviz(log_likelihood=fit.map(pointwise))
