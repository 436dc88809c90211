"""PyMC and Bambi models on simulated data, which the benchmark times and the tests compare."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy.signal import lfilter
from scipy.special import expit

Builder = Callable[[np.random.Generator], Any]
MODELS: dict[str, Builder] = {}


def _listed(builder: Builder) -> Builder:
    MODELS[builder.__name__] = builder
    return builder


def build(name: str) -> Any:
    """The PyMC model. A builder either fills the model in context, or returns Bambi's."""
    builder = large_logistic if name == "large_logistic" else MODELS[name]
    with pm.Model() as model:
        formula = builder(np.random.default_rng(1))
    if formula is None:
        return model
    formula.build()
    return formula.backend.model


@_listed
def schools(rng: np.random.Generator) -> None:
    errors = rng.uniform(9, 18, 8)
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
    pm.Normal("y", theta, errors, observed=rng.normal(5, errors))


@_listed
def varying_intercepts(rng: np.random.Generator) -> None:
    county, floor = rng.integers(80, size=900), rng.integers(2, size=900)
    y = rng.normal(rng.normal(1.5, 0.4, 80)[county] - 0.6 * floor, 0.7)
    pm.modelcontext(None).add_coord("county", [f"c{i}" for i in range(80)])
    offsets = pm.ZeroSumNormal("offsets", pm.Exponential("spread", 1), dims="county")
    mean = pm.Normal("base", 0, 5) + offsets[pm.Data("index", county)]
    mean += pm.Normal("slope", 0, 2) * pm.Data("floor", floor)
    pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=y)


@_listed
def correlated_slopes(rng: np.random.Generator) -> None:
    group, x = rng.integers(25, size=400), rng.normal(size=400)
    truth = rng.multivariate_normal([1, -1], [[1, 0.4], [0.4, 0.5]], 25)[group]
    factor, _, _ = pm.LKJCholeskyCov("factor", n=2, eta=2, sd_dist=pm.Exponential.dist(1, size=2))
    effects = pm.MvNormal("effects", pm.Normal("mean", 0, 3, shape=2), chol=factor, shape=(25, 2))
    y = rng.normal(truth[:, 0] + truth[:, 1] * x, 0.5)
    pm.Normal("y", effects[group, 0] + effects[group, 1] * x, pm.HalfNormal("sigma"), observed=y)


@_listed
def item_response(rng: np.random.Generator) -> None:
    right = rng.random((100, 15)) < expit(rng.normal(size=(100, 1)) - rng.normal(size=15))
    gap = pm.Normal("ability", shape=100)[:, None] - pm.Normal("difficulty", 0, 2, shape=15)
    pm.Bernoulli("y", logit_p=pm.LogNormal("sharpness", 0, 0.4, shape=15) * gap, observed=right)


@_listed
def logistic(rng: np.random.Generator) -> None:
    x = rng.normal(size=(2000, 10))
    y = rng.random(2000) < expit(x @ rng.normal(0, 0.5, 10))
    eta = pm.Normal("a", 0, 2) + pm.math.dot(x, pm.Normal("b", shape=10))
    pm.Bernoulli("y", pm.math.sigmoid(eta), observed=y)


@_listed
def robust_regression(rng: np.random.Generator) -> None:
    x = rng.normal(size=(500, 4))
    y = x @ [1, 0, -2, 0.5] + rng.standard_t(3, 500)
    mean = pm.Normal("a", 0, 5) + x @ pm.Laplace("b", 0, 1, shape=4)
    pm.StudentT("y", pm.Gamma("nu", 2, 0.1), mu=mean, sigma=pm.HalfStudentT("s", 3), observed=y)


@_listed
def negative_binomial(rng: np.random.Generator) -> None:
    x, exposure = rng.normal(size=(600, 3)), rng.uniform(1, 5, 600)
    y = rng.poisson(exposure * np.exp(x @ [0.3, -0.2, 0.5]) * rng.gamma(4, 0.25, 600))
    rate = exposure * pt.exp(pm.Normal("a") + x @ pm.Normal("b", shape=3))
    pm.NegativeBinomial("y", mu=rate, alpha=pm.Exponential("alpha", 0.2), observed=y)


@_listed
def zero_inflated(rng: np.random.Generator) -> None:
    x = rng.normal(size=500)
    y = rng.poisson(np.exp(1 + 0.4 * x)) * (rng.random(500) < 0.7)
    rate = pt.exp(pm.Normal("a", 0, 2) + pm.Normal("b") * x)
    pm.ZeroInflatedPoisson("y", pm.Beta("psi", 2, 2), rate, observed=y)


@_listed
def softmax_choice(rng: np.random.Generator) -> None:
    x = rng.normal(size=(500, 4))
    y = np.argmax(x @ rng.normal(size=(4, 3)) + rng.gumbel(size=(500, 3)), axis=1)
    utility = x @ pm.ZeroSumNormal("b", 2, shape=(4, 3))
    pm.Categorical("y", pm.math.softmax(utility, axis=1), observed=y)


@_listed
def normal_mixture(rng: np.random.Generator) -> None:
    y = rng.normal(rng.choice([-5, 0, 6], 500, p=[0.3, 0.5, 0.2]), 1)
    ordered = pm.distributions.transforms.ordered
    means = pm.Normal("means", 0, 5, shape=3, transform=ordered, initval=[-4, 0, 4])
    weights, scales = pm.Dirichlet("w", np.full(3, 3.0)), pm.LogNormal("scales", 0, 0.5, shape=3)
    pm.NormalMixture("y", weights, means, scales, observed=y)


def _curve(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
    x = np.sort(rng.uniform(0, 10, n))
    return x[:, None], np.sin(x) + 0.3 * np.cos(2.5 * x)


def _matern() -> Any:
    return pm.HalfNormal("height", 2) ** 2 * pm.gp.cov.Matern52(1, pm.InverseGamma("length", 5, 6))


@_listed
def marginal_gp(rng: np.random.Generator) -> None:
    x, f = _curve(rng, 60)
    process = pm.gp.Marginal(cov_func=_matern())
    process.marginal_likelihood("y", x, rng.normal(f, 0.3), sigma=pm.HalfNormal("sigma"))


@_listed
def latent_gp(rng: np.random.Generator) -> None:
    x, f = _curve(rng, 25)
    rate = pt.exp(pm.gp.Latent(cov_func=_matern()).prior("f", x))
    pm.Poisson("y", rate, observed=rng.poisson(np.exp(f)))


@_listed
def hilbert_gp(rng: np.random.Generator) -> None:
    x, f = _curve(rng, 200)
    mean = pm.gp.HSGP(m=[20], c=1.5, cov_func=_matern()).prior("f", x)
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=rng.normal(f, 1))


@_listed
def autoregression(rng: np.random.Generator) -> None:
    y = lfilter([1], [1, -0.6, 0.25], rng.normal(0.2, 0.5, 400))
    rho, start = pm.Normal("rho", 0, 0.5, shape=3), pm.Normal.dist(0, 2)
    pm.AR("y", rho, pm.HalfNormal("sigma"), constant=True, init_dist=start, observed=y)


@_listed
def volatility(rng: np.random.Generator) -> None:
    y = rng.normal(0, np.exp(np.cumsum(rng.normal(0, 0.2, 150))))
    step = pm.Gamma("step", 8, 40)
    level = pm.GaussianRandomWalk("level", 0, step, init_dist=pm.Normal.dist(), shape=150)
    pm.Normal("y", 0, pt.exp(level), observed=y)


@_listed
def garch(rng: np.random.Generator) -> None:
    y, variance = np.zeros(200), 1.0
    for i in range(200):
        y[i] = rng.normal(0, variance**0.5)
        variance = 0.3 + 0.3 * y[i] ** 2 + 0.4 * variance
    alpha = pm.Uniform("alpha", 0, 1)
    beta = pm.Uniform("beta", 0, 1 - alpha)
    pm.GARCH11("y", pm.HalfNormal("omega"), alpha, beta, 1.0, observed=y)


@_listed
def exponential_smoothing(rng: np.random.Generator) -> None:
    y = np.cumsum(rng.normal(0, 0.5, 150)) + rng.normal(size=150)
    first = pm.Normal("first", 0, 3)
    levels = pytensor.scan(
        lambda seen, level, gain: level + gain * (seen - level),
        sequences=[pt.as_tensor(y[:-1])],
        outputs_info=[first],
        non_sequences=[pm.Beta("gain", 2, 2)],
        return_updates=False,
    )
    pm.Normal("y", pt.concatenate([first[None], levels]), pm.HalfNormal("sigma", 2), observed=y)


@_listed
def weibull_survival(rng: np.random.Generator) -> None:
    x, ends = rng.normal(size=(400, 2)), rng.uniform(1, 4, 400)
    times = np.exp(0.5 + x @ [0.4, -0.3]) * rng.weibull(1.5, 400)
    scale = pt.exp(pm.Normal("a") + x @ pm.Normal("b", shape=2))
    lifetime = pm.Weibull.dist(pm.Gamma("shape", 3, 2), scale)
    pm.Censored("y", lifetime, lower=None, upper=ends, observed=np.minimum(times, ends))


@_listed
def tobit(rng: np.random.Generator) -> None:
    x = rng.normal(size=300)
    latent = pm.Normal.dist(pm.Normal("a", 0, 2) + pm.Normal("b", 0, 2) * x, pm.HalfNormal("s", 2))
    pm.Censored("y", latent, lower=0, upper=None, observed=np.maximum(rng.normal(0.5 + x), 0))


@_listed
def ordinal(rng: np.random.Generator) -> None:
    x = rng.normal(size=(500, 2))
    y = np.digitize(x @ [1, -0.5] + rng.logistic(size=500), [-1.5, 0, 1, 2.5])
    ordered = pm.distributions.transforms.ordered
    cuts = pm.Normal("cuts", 0, 3, shape=4, transform=ordered, initval=[-2, -1, 1, 2])
    pm.OrderedLogistic("y", x @ pm.Normal("b", shape=2), cuts, compute_p=False, observed=y)


def _bambi(rng: np.random.Generator, formula: str, family: str) -> Any:
    import bambi

    n = 400
    group, x, z = rng.integers(20, size=n), rng.normal(size=n), rng.uniform(-2, 2, n)
    eta = rng.normal(0, 0.6, 20)[group] + rng.normal(0.5, 0.3, 20)[group] * x + 0.5 * np.sin(2 * z)
    columns = {
        "group": group.astype(str),
        "kind": rng.choice(list("abc"), n),
        "x": x,
        "z": z,
        "score": rng.normal(eta),
        "count": rng.poisson(np.exp(eta)),
        "cost": rng.gamma(3, np.exp(0.5 * eta) / 3),
    }
    return bambi.Model(formula, pandas.DataFrame(columns), family=family, link=_LINKS.get(family))


_LINKS = {"gamma": "log"}


@_listed
def bambi_mixed(rng: np.random.Generator) -> Any:
    return _bambi(rng, "score ~ x + kind + (x | group)", "gaussian")


@_listed
def bambi_poisson(rng: np.random.Generator) -> Any:
    return _bambi(rng, "count ~ x * kind + (1 | group)", "poisson")


@_listed
def bambi_splines(rng: np.random.Generator) -> Any:
    model = _bambi(rng, "cost ~ x + bs(z, df=6)", "gamma")
    model.set_alias({"bs(z, df=6)": "spline"})  # nutpie fails on a name with a comma.
    return model


def large_logistic(rng: np.random.Generator) -> None:
    """100,000 rows, 20 predictors and 200 groups, for a GPU."""
    x, group = rng.normal(size=(100_000, 20)), rng.integers(200, size=100_000)
    y = rng.random(100_000) < expit(x @ rng.normal(0, 0.3, 20) + rng.normal(-0.5, 0.5, 200)[group])
    intercepts = pm.Normal("intercepts", pm.Normal("mean"), pm.HalfNormal("spread"), shape=200)
    pm.Bernoulli("y", logit_p=intercepts[group] + x @ pm.Normal("b", shape=20), observed=y)
