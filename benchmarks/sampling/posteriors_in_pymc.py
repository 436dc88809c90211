"""The posteriors of posterior_data.py in PyMC. Each function adds to the model in context."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from posterior_data import Data

ORDERED = pm.distributions.transforms.ordered


def _scan(step: Any, **options: Any) -> Any:
    return pytensor.scan(step, return_updates=False, **options)


def _observe(distribution: Any, value: Any) -> None:
    pm.Potential("likelihood", pm.logp(distribution, value))


def _kernel(x: Any) -> Any:
    rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
    return alpha**2 * pt.exp(-(np.subtract.outer(x, x) ** 2) / (2 * rho**2))


def eight_schools(data: Data) -> None:
    theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("eta", shape=data["J"])
    pm.Normal("y", theta, data["sigma"], observed=data["y"])


def diamonds(data: Data) -> None:
    centred = data["X"][:, 1:] - data["X"][:, 1:].mean(0)
    mean = pm.StudentT("Intercept", 3, mu=8, sigma=10) + centred @ pm.Normal(
        "b", shape=data["K"] - 1
    )
    pm.Normal("y", mean, pm.HalfStudentT("sigma", 3, sigma=10), observed=data["Y"])


def garch(data: Data) -> None:
    mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Beta("alpha1", 1, 2)
    first = pt.as_tensor(np.float64(data["sigma1"] ** 2))
    later = _scan(
        lambda news, variance, beta1: news + beta1 * variance,
        sequences=alpha0 + alpha1 * (data["y"][:-1] - mu) ** 2,
        outputs_info=first,
        non_sequences=(1 - alpha1) * pm.Uniform("share"),
    )
    _observe(pm.Normal.dist(mu, pt.sqrt(pt.concatenate([first[None], later]))), data["y"])


def gp_regression(data: Data) -> None:
    covariance = _kernel(data["x"]) + pm.HalfNormal("sigma") * np.eye(data["N"])
    pm.MvNormal("y", np.zeros(data["N"]), covariance, observed=data["y"])


def hidden_markov(data: Data) -> None:
    rows = [pm.Dirichlet(name, np.ones(2)) for name in ("theta1", "theta2")]
    mu = pm.Normal("mu", [3, 10], transform=ORDERED, initval=[3, 10])
    emissions = -((data["y"][:, None] - mu) ** 2) / 2
    forward = _scan(
        lambda emission, last, moves: pt.logsumexp(last[:, None] + moves, axis=0) + emission,
        sequences=emissions[1:],
        outputs_info=emissions[0],
        non_sequences=pt.log(pt.stack(rows)),
    )
    pm.Potential("likelihood", pt.logsumexp(forward[-1]))


def kid_iq(data: Data) -> None:
    beta = pm.Flat("beta", shape=2)
    mean = beta[0] + beta[1] * data["mom_iq"]
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=data["kid_score"])


def kilpisjarvi(data: Data) -> None:
    alpha, beta = (pm.Normal(x, data[f"pmu{x}"], data[f"ps{x}"]) for x in ("alpha", "beta"))
    pm.Normal("y", alpha + beta * data["x"], pm.HalfFlat("sigma"), observed=data["y"])


def gaussian_mixture(data: Data) -> None:
    mu = pm.Normal("mu", 0, 2, shape=2, transform=ORDERED, initval=[-1, 1])
    sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
    pm.NormalMixture("y", pt.stack([theta, 1 - theta]), mu, sigma, observed=data["y"])


def correlated_regression(data: Data) -> None:
    mean = data["X"] @ pm.Normal("beta", 0, 10, shape=data["D"])
    pm.Normal("y", mean, pm.HalfNormal("sigma", 10), observed=data["y"])


def latent_gp(data: Data) -> None:
    factor = pt.linalg.cholesky(_kernel(data["x"]) + 1e-10 * np.eye(data["N"]))
    pm.Poisson("k", pt.exp(factor @ pm.Normal("z", shape=data["N"])), observed=data["k"])


def arma(data: Data) -> None:
    y = data["y"]
    mu, phi, theta = (pm.Normal(name, 0, 2) for name in ("mu", "phi", "theta"))
    shocks = _scan(
        lambda innovation, shock, theta: innovation - theta * shock,
        sequences=y[1:] - mu - phi * y[:-1],
        outputs_info=y[0] - mu,
        non_sequences=theta,
    )
    _observe(pm.Normal.dist(0, pm.HalfNormal("sigma", 2)), shocks)


def dose(data: Data) -> None:
    """Numba cannot compile PyMC's solver, so this takes two steps of RK4 to each sample."""
    h = 0.25

    def step(t: Any, level: Any, uptake: Any, half: Any, most: Any) -> Any:
        def slope(t: Any, level: Any) -> Any:
            return 15 * uptake * pt.exp(-uptake * t) - most * level / (half + level)

        a = slope(t, level)
        b = slope(t + h / 2, level + h / 2 * a)
        c = slope(t + h / 2, level + h / 2 * b)
        return level + h / 6 * (a + 2 * b + 2 * c + slope(t + h, level + h * c))

    levels = _scan(
        step,
        sequences=pt.as_tensor(h * np.arange(2 * data["N"])),
        outputs_info=pt.as_tensor(np.float64(0)),
        non_sequences=[pm.HalfCauchy(name, 1) for name in ("uptake", "half", "most")],
    )
    _observe(pm.LogNormal.dist(pt.log(levels[1::2]), pm.HalfCauchy("sigma", 1)), data["y"])


def build(name: str, data: Data) -> Any:
    with pm.Model() as model:
        globals()[name](data)
    return model
