"""Nine posteriors of posteriordb, whose data and reference draws' summaries are read from
$TINDRA_DATA_DIR/posteriordb.

Each function gives a `Posterior`. `POSTERIORS` has them by the names of their folders.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import tindra as td
from tindra import distributions as dist
from tindra import mcmc

POSTERIORS = {}


def by_element(draws):
    """Names each element as the references do, counting from 1."""
    quantities = {}
    for name, x in draws.items():
        if x.ndim == 2:
            quantities[name] = x
        else:
            quantities |= {f"{name}[{i + 1}]": x[..., i] for i in range(x.shape[2])}
    return quantities


class Posterior(NamedTuple):
    log_density: Callable
    parameters: dict
    # From the draws by parameter to the reference's quantities, each of shape (chains, draws).
    quantities: Callable = by_element


def _read(name, file):
    path = Path(os.environ.get("TINDRA_DATA_DIR", "")) / "posteriordb" / name / file
    if not path.exists():
        pytest.skip(f"TINDRA_DATA_DIR has no posteriordb/{name}")
    return json.loads(path.read_text())


def reference(name):
    """Each quantity's mean, sd, q05, q50, q95 and n_draws."""
    return _read(name, "reference.json")["parameters"]


def _posterior(name):
    """Registers a function of the data, as one that reads them itself."""

    def register(model):
        def load():
            data = _read(name, "data.json").items()
            return model({key: np.array(x, float) if np.ndim(x) else x for key, x in data})

        POSTERIORS[name] = load
        return load

    return register


@_posterior("eight_schools-eight_schools_noncentered")
def eight_schools(data):
    def log_density(p):
        theta = p["mu"] + p["tau"] * p["eta"]
        return (
            dist.Normal(0, 5).log_prob(p["mu"])
            + dist.HalfCauchy(5).log_prob(p["tau"])
            + td.sum(dist.Normal(0, 1).log_prob(p["eta"]))
            + td.sum(dist.Normal(theta, data["sigma"]).log_prob(data["y"]))
        )

    def quantities(draws):
        theta = draws["mu"][..., None] + draws["tau"][..., None] * draws["eta"]
        return by_element({"theta": theta, "mu": draws["mu"], "tau": draws["tau"]})

    parameters = {"eta": mcmc.real(data["J"]), "mu": mcmc.real(), "tau": mcmc.positive()}
    return Posterior(log_density, parameters, quantities)


@_posterior("diamonds-diamonds")
def diamonds(data):
    centred = td.asarray(data["X"][:, 1:] - data["X"][:, 1:].mean(0))

    def log_density(p):
        return (
            td.sum(dist.Normal(0, 1).log_prob(p["b"]))
            + dist.StudentT(3, 8, 10).log_prob(p["Intercept"])
            + dist.StudentT(3, 0, 10).log_prob(p["sigma"])
            + td.sum(dist.Normal(p["Intercept"] + centred @ p["b"], p["sigma"]).log_prob(data["Y"]))
        )

    b = mcmc.real(data["K"] - 1)
    return Posterior(log_density, {"b": b, "Intercept": mcmc.real(), "sigma": mcmc.positive()})


@_posterior("garch-garch11")
def garch(data):
    def log_density(p):
        beta1 = (1 - p["alpha1"]) * p["share"]

        def step(variance, y):
            return p["alpha0"] + p["alpha1"] * (y - p["mu"]) ** 2 + beta1 * variance, variance

        _, variances = td.scan(step, td.asarray(data["sigma1"] ** 2, dtype=beta1.dtype), data["y"])
        likelihood = td.sum(dist.Normal(p["mu"], td.sqrt(variances)).log_prob(data["y"]))
        # The prior is flat in beta1, not in its share.
        return likelihood + td.log1p(-p["alpha1"])

    def quantities(draws):
        beta1 = (1 - draws["alpha1"]) * draws["share"]
        return {name: draws[name] for name in ("mu", "alpha0", "alpha1")} | {"beta1": beta1}

    unit = mcmc.interval(0, 1)
    parameters = {"mu": mcmc.real(), "alpha0": mcmc.positive(), "alpha1": unit, "share": unit}
    return Posterior(log_density, parameters, quantities)


@_posterior("gp_pois_regr-gp_regr")
def gp_regression(data):
    squared_distances = np.subtract.outer(data["x"], data["x"]) ** 2

    def log_density(p):
        kernel = p["alpha"] ** 2 * td.exp(-squared_distances / (2 * p["rho"] ** 2))
        covariance = kernel + p["sigma"] * np.eye(data["N"])
        return (
            dist.Gamma(25, 4).log_prob(p["rho"])
            + dist.HalfNormal(2).log_prob(p["alpha"])
            + dist.HalfNormal(1).log_prob(p["sigma"])
            + dist.MultivariateNormal(0, covariance).log_prob(data["y"])
        )

    return Posterior(log_density, dict.fromkeys(("rho", "alpha", "sigma"), mcmc.positive()))


@_posterior("hmm_example-hmm_example")
def hidden_markov(data):
    def log_density(p):
        transitions = td.log(td.stack([p["theta1"], p["theta2"]]))
        emissions = dist.Normal(p["mu"], 1).log_prob(data["y"][:, None])

        def step(forward, emission):
            return td.logsumexp(forward[:, None] + transitions, axis=0) + emission, None

        forward, _ = td.scan(step, emissions[0], emissions[1:])
        return td.sum(dist.Normal([3, 10], 1).log_prob(p["mu"])) + td.logsumexp(forward)

    row = mcmc.simplex(2)
    return Posterior(log_density, {"theta1": row, "theta2": row, "mu": mcmc.positive_ordered(2)})


@_posterior("kidiq-kidscore_momiq")
def kid_iq(data):
    def log_density(p):
        mean = p["beta"][0] + p["beta"][1] * data["mom_iq"]
        likelihood = td.sum(dist.Normal(mean, p["sigma"]).log_prob(data["kid_score"]))
        return dist.HalfCauchy(2.5).log_prob(p["sigma"]) + likelihood

    return Posterior(log_density, {"beta": mcmc.real(2), "sigma": mcmc.positive()})


@_posterior("kilpisjarvi_mod-kilpisjarvi")
def kilpisjarvi(data):
    def log_density(p):
        mean = p["alpha"] + p["beta"] * data["x"]
        return (
            dist.Normal(data["pmualpha"], data["psalpha"]).log_prob(p["alpha"])
            + dist.Normal(data["pmubeta"], data["psbeta"]).log_prob(p["beta"])
            + td.sum(dist.Normal(mean, p["sigma"]).log_prob(data["y"]))
        )

    parameters = {"alpha": mcmc.real(), "beta": mcmc.real(), "sigma": mcmc.positive()}
    return Posterior(log_density, parameters)


@_posterior("low_dim_gauss_mix-low_dim_gauss_mix")
def gaussian_mixture(data):
    def log_density(p):
        first, second = (dist.Normal(p["mu"][k], p["sigma"][k]).log_prob(data["y"]) for k in (0, 1))
        return (
            td.sum(dist.Normal(0, 2).log_prob(p["mu"]) + dist.HalfNormal(2).log_prob(p["sigma"]))
            + dist.Beta(5, 5).log_prob(p["theta"])
            + td.sum(td.logaddexp(td.log(p["theta"]) + first, td.log1p(-p["theta"]) + second))
        )

    parameters = {"mu": mcmc.ordered(2), "sigma": mcmc.positive(2), "theta": mcmc.interval(0, 1)}
    return Posterior(log_density, parameters)


@_posterior("sblrc-blr")
def correlated_regression(data):
    x = td.asarray(data["X"])

    def log_density(p):
        return (
            td.sum(dist.Normal(0, 10).log_prob(p["beta"]))
            + dist.HalfNormal(10).log_prob(p["sigma"])
            + td.sum(dist.Normal(x @ p["beta"], p["sigma"]).log_prob(data["y"]))
        )

    return Posterior(log_density, {"beta": mcmc.real(data["D"]), "sigma": mcmc.positive()})
