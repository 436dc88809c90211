"""`tindra.pymc.sample`, and what users do with its result."""

import copy
import warnings

import arviz
import bambi
import numpy as np
import pandas
import pymc as pm
import pymc.dims
import pytest
import xarray
from scipy import stats

import tindra.pymc
from processes import run_python
from tindra import mcmc

X = np.linspace(-1, 1, 12)
Y = 1000 + 2 * X + np.random.default_rng(0).normal(size=12)
SHORT = {"draws": 20, "tune": 20, "compute_convergence_checks": False}


@pytest.fixture(scope="module")
def model():
    with pm.Model(coords={"term": ["level", "slope"], "unit": range(12)}) as model:
        beta = pm.Normal("beta", [1000, 0], 3, dims="term")
        pm.Gamma("spare", 5, 2)
        mean = pm.Deterministic(
            "mean", beta[0] + beta[1] * pm.Data("x", X, dims="unit"), dims="unit"
        )
        pm.Normal("y", mean, 1, observed=Y, dims="unit")
    return model


@pytest.fixture(scope="module")
def tree(model):
    everything = dict.fromkeys(["log_likelihood", "log_prior", "include_transformed"], True)
    with model:
        return tindra.pymc.sample(random_seed=0, progressbar=False, idata_kwargs=everything)


def test_the_posterior_is_the_exact_one(tree):
    design = np.stack([np.ones(12), X], 1)
    covariance = np.linalg.inv(design.T @ design + np.eye(2) / 9)
    beta = tree.posterior.beta.values.reshape(-1, 2)
    np.testing.assert_allclose(beta.mean(0), covariance @ (design.T @ Y + [1000 / 9, 0]), atol=0.04)
    np.testing.assert_allclose(beta.var(0), np.diag(covariance), 0.15)
    np.testing.assert_allclose(tree.posterior["mean"].values.reshape(-1, 12), beta @ design.T)
    np.testing.assert_allclose(np.exp(tree.posterior.spare_log__), tree.posterior.spare)
    assert tree.posterior.spare.mean() == pytest.approx(2.5, abs=0.1)


@pytest.mark.filterwarnings("ignore")
def test_it_is_laid_out_as_pymcs(model):
    options = {**SHORT, "chains": 2, "cores": 1, "model": model, "progressbar": False}
    ours, theirs = tindra.pymc.sample(**options), pm.sample(nuts_sampler="pymc", **options)
    assert set(ours.children) == set(theirs.children)
    for group in ("observed_data", "constant_data"):
        xarray.testing.assert_equal(ours[group].dataset, theirs[group].dataset)
    xarray.testing.assert_equal(ours.posterior.dataset * 0, theirs.posterior.dataset * 0)
    assert set(ours.sample_stats) <= set(theirs.sample_stats)
    assert ours.posterior.attrs["tuning_steps"] == 20


def test_densities_are_pymcs(model, tree):
    few = tree.isel(draw=slice(5))
    logp = model.compile_logp()
    for i in range(3):
        point = {name: few.posterior[name].values[1, i] for name in ("beta", "spare_log__")}
        assert few.sample_stats.lp[1, i] == pytest.approx(logp(point), rel=1e-10)
    theirs = xarray.DataTree.from_dict({"posterior": few.posterior.dataset})
    pm.stats.compute_log_prior(theirs, model=model, progressbar=False)
    pm.compute_log_likelihood(theirs, model=model, progressbar=False)
    for group in ("log_prior", "log_likelihood"):
        xarray.testing.assert_allclose(few[group].to_dataset(), theirs[group].to_dataset())


def test_prediction_and_loo_follow(model, tree):
    design, exact = np.stack([np.ones(12), X], 1), []
    for i, row in enumerate(design):
        others, seen = np.delete(design, i, 0), np.delete(Y, i)
        covariance = np.linalg.inv(others.T @ others + np.eye(2) / 9)
        mean = row @ covariance @ (others.T @ seen + [1000 / 9, 0])
        exact.append(stats.norm.logpdf(Y[i], mean, np.sqrt(1 + row @ covariance @ row)))
    assert arviz.loo(tree).elpd == pytest.approx(sum(exact), abs=0.15)
    few = tree.isel(draw=slice(50))
    drawn = pm.sample_posterior_predictive(few, model=model, random_seed=0, progressbar=False)
    noise = drawn.posterior_predictive.y - few.posterior["mean"]
    assert stats.kstest(noise.values.ravel(), "norm").pvalue > 1e-3


@pytest.mark.parametrize(
    "seed", [lambda: 3, lambda: [1, 2], lambda: np.random.default_rng(1), np.random.RandomState]
)
def test_seeds(model, seed):
    def run(random_seed):
        return tindra.pymc.sample(model=model, random_seed=random_seed, **SHORT).posterior.beta

    first = seed()
    again = copy.deepcopy(first)
    drawn = run(first)
    assert drawn.equals(run(again))
    assert not drawn.equals(run(None))


def test_only_given_options_reach_the_sampler(model, monkeypatch):
    calls, real = [], mcmc.sample
    monkeypatch.setattr(mcmc, "sample", lambda *a, **k: calls.append(k) or real(*a, **k))
    tindra.pymc.sample(model=model)
    assert set(calls[0]) == {"draws", "seed"}
    tree = tindra.pymc.sample(
        model=model,
        cores=3,
        init="jitter+adapt_full",
        target_accept=0.9,
        nuts={"max_treedepth": 1},
        var_names=["mean"],
        **SHORT,
    )
    expected = {"chains": 3, "warmup": 20, "mass": "dense", "target_acceptance": 0.9}
    assert calls[1].items() >= expected.items()
    assert list(tree.posterior) == ["mean"]
    assert tree.sample_stats.reached_max_treedepth.any()


@pytest.mark.parametrize(
    ("initval", "options", "signs"),
    [
        (-30.0, {}, [-1, -1]),
        (-30.0, {"initvals": {"x": 30.0}}, [1, 1]),
        (30.0, {"init": "adapt_diag"}, [1, 1]),
        (None, {"initvals": [{"x": 30.0}, {"x": -30.0}]}, [1, -1]),
    ],
)
def test_chains_start_where_pymc_would(initval, options, signs):
    with pm.Model():
        pm.NormalMixture("x", [0.5, 0.5], [-30, 30], 1, initval=initval)
        tree = tindra.pymc.sample(chains=2, random_seed=0, **SHORT, **options)
    assert np.sign(tree.posterior.x.mean("draw")).values.tolist() == signs


def test_each_device(model, device):
    options = {"device": device, "random_seed": 0, "idata_kwargs": {"log_likelihood": ["y"]}}
    tree = tindra.pymc.sample(100, tune=100, chains=2, model=model, quiet=True, **options)
    assert tree.posterior["mean"].mean() == pytest.approx(Y.mean(), abs=0.15)
    expected = stats.norm.logpdf(Y, tree.posterior["mean"])
    np.testing.assert_allclose(tree.log_likelihood.y, expected, 1e-9)


def test_a_support_that_random_starts_would_miss():
    with pm.Model():
        pm.Uniform("x", 0, 0.01, shape=5, default_transform=None)
        draws = tindra.pymc.sample(random_seed=0, **SHORT).posterior.x
    assert 0 < draws.min() < draws.max() < 0.01


@pytest.mark.filterwarnings("ignore")
def test_named_dimensions_and_results_of_other_types():
    with pm.Model(coords={"side": ["left", "right"]}):
        x = pymc.dims.HalfNormal("x", dims="side")
        pymc.dims.Deterministic("share", x / x.sum("side"))
        pm.Deterministic("larger", x.values.argmax())
        pm.Normal("nothing", shape=0)
        found = tindra.pymc.sample(**SHORT).posterior
    xarray.testing.assert_allclose(found.share, found.x / found.x.sum("side"))
    np.testing.assert_array_equal(found.larger, found.x.argmax("side"), strict=True)
    assert found.nothing.shape == (4, 20, 0)


def test_new_data_and_missing_values():
    with pm.Model(), warnings.catch_warnings(action="ignore"):
        pm.Normal("y", pm.Data("centre", 0.0), 0.01, observed=[0, np.nan])
        tindra.pymc.sample(**SHORT)
        pm.set_data({"centre": 5.0})
        tree = tindra.pymc.sample(200, tune=200, random_seed=0, dtype="float32")
    np.testing.assert_allclose(tree.posterior.y.mean(["chain", "draw"]), [0, 5], atol=0.01)


def test_warnings_and_the_bar(capsys):
    with pm.Model():
        pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, 3)), shape=5)
        with pytest.warns(mcmc.SamplingWarning) as caught:
            tindra.pymc.sample(200, tune=100, random_seed=0, target_accept=0.5, progressbar=True)
        assert any("target_accept " in str(each.message) for each in caught)
        assert capsys.readouterr().err
        with warnings.catch_warnings(action="error"):
            tindra.pymc.sample(200, tune=100, target_accept=0.5, progressbar=True, quiet=True)
        assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"step": "Metropolis"}, NotImplementedError, "step="),
        ({"return_inferencedata": False}, NotImplementedError, "return_inferencedata="),
        ({"discard_tuned_samples": False}, NotImplementedError, "discard_tuned_samples="),
        ({"init": "advi"}, ValueError, "init='advi'"),
        ({"nuts": {"gamma": 1}}, TypeError, "'gamma'"),
        ({"target_accept": 0.9, "nuts": {"target_accept": 0.8}}, ValueError, "both"),
        ({"target_accept": 2}, ValueError, "target"),
        ({"random_seed": -1}, ValueError, "random_seed=-1"),
        ({"var_names": ["z"]}, ValueError, "'z' in var_names"),
        ({"idata_kwargs": {"prior": 1}}, TypeError, "'prior' in idata_kwargs"),
        ({"idata_kwargs": {"log_likelihood": ["beta"]}}, ValueError, "'beta' in log_likelihood"),
        ({"initvals": {"z": 1}}, ValueError, "initial value for 'z'"),
        ({"initvals": {"spare": -1}}, ValueError, "initial value of 'spare'"),
        ({"initvals": {"beta": [1, 2, 3]}}, ValueError, "'beta'"),
        ({"initvals": [{}], "chains": 2}, ValueError, "1 initvals for 2 chains"),
        ({"model": "y ~ x"}, TypeError, "expected a PyMC model"),
    ],
)
def test_bad_options(model, options, error, message):
    with pytest.raises(error, match=message):
        tindra.pymc.sample(**{"model": model, **options})


def test_bad_models():
    with pm.Model():
        with pytest.raises(ValueError, match="no free variables"):
            tindra.pymc.sample()
        pm.Normal("y", pm.Poisson("count", 3), observed=1)
        with pytest.raises(ValueError, match="discrete 'count'"):
            tindra.pymc.sample()
    with pm.Model():
        pm.Poisson("y", pm.Exponential("rate", 1), observed=[1, -1])
        with pytest.raises(ValueError, match="log density of 'y' is -inf"):
            tindra.pymc.sample()


@pytest.mark.filterwarnings("ignore")
def test_bambi():
    rng = np.random.default_rng(0)
    x, group = rng.normal(10, 1, 60), rng.choice(list("abc"), 60)
    data = pandas.DataFrame({"x": x, "g": group, "y": rng.normal(3 + 2 * x, 0.1)})
    model = bambi.Model("y ~ x + (1 | g)", data)
    ours = tindra.pymc.sample(300, model=model, chains=2, random_seed=0)
    theirs = model.fit(2, 0, chains=2, cores=1, progressbar=False, compute_convergence_checks=False)
    assert {name: x.dims for name, x in ours.posterior.items()} == {
        name: x.dims for name, x in theirs.posterior.items()
    }
    # Bambi samples with centred predictors, and then takes that out of the intercept.
    assert ours.posterior.Intercept.median() == pytest.approx(3, abs=0.4)
    model.predict(ours)
    np.testing.assert_allclose(ours.posterior.mu.mean(["chain", "draw"]), 3 + 2 * x, atol=0.1)


def test_nothing_is_compiled_or_loaded_early():
    script = """
import sys, tindra
assert "pymc" not in sys.modules
import pymc as pm, pytensor, tindra.pymc
from pytensor.link.c.basic import CLinker
CLinker.__init__ = None
with pm.Model():
    factor, _, _ = pm.LKJCholeskyCov("factor", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
    pm.MvNormal("x", 0, chol=factor, initval="prior")
    pm.GARCH11("y", pm.HalfNormal("omega"), 0.2, 0.2, 1.0, observed=[0.1, 0.5, -1])
    tindra.pymc.sample(10, tune=10, quiet=True, idata_kwargs={"log_likelihood": True})
print("numba" in sys.modules)
"""
    assert run_python(script, tindra.Device("cpu")) == "False\n"
