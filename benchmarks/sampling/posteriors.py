"""The posteriors of posterior_data.py in Tindra."""

import numpy as np

import tindra as td
from posterior_data import Data
from tindra import distributions as dist
from tindra import linalg, mcmc, ode
from tindra_models import Model, Point


def eight_schools(data: Data) -> Model:
    def log_density(p: Point) -> td.Array:
        theta = p["mu"] + p["tau"] * p["eta"]
        return (
            dist.Normal(0, 5).log_prob(p["mu"])
            + dist.HalfCauchy(5).log_prob(p["tau"])
            + td.sum(dist.Normal(0, 1).log_prob(p["eta"]))
            + td.sum(dist.Normal(theta, data["sigma"]).log_prob(data["y"]))
        )

    parameters = {"eta": mcmc.real(data["J"]), "mu": mcmc.real(), "tau": mcmc.positive()}
    return log_density, parameters


def diamonds(data: Data) -> Model:
    centred = td.asarray(data["X"][:, 1:] - data["X"][:, 1:].mean(0))

    def log_density(p: Point) -> td.Array:
        return (
            td.sum(dist.Normal(0, 1).log_prob(p["b"]))
            + dist.StudentT(3, 8, 10).log_prob(p["Intercept"])
            + dist.StudentT(3, 0, 10).log_prob(p["sigma"])
            + td.sum(dist.Normal(p["Intercept"] + centred @ p["b"], p["sigma"]).log_prob(data["Y"]))
        )

    b = mcmc.real(data["K"] - 1)
    return log_density, {"b": b, "Intercept": mcmc.real(), "sigma": mcmc.positive()}


def garch(data: Data) -> Model:
    def log_density(p: Point) -> td.Array:
        beta1 = (1 - p["alpha1"]) * p["share"]

        def step(variance: td.Array, y: td.Array) -> tuple[td.Array, td.Array]:
            return p["alpha0"] + p["alpha1"] * (y - p["mu"]) ** 2 + beta1 * variance, variance

        _, variances = td.scan(step, td.asarray(data["sigma1"] ** 2, dtype=beta1.dtype), data["y"])
        likelihood = td.sum(dist.Normal(p["mu"], td.sqrt(variances)).log_prob(data["y"]))
        # The prior is flat in beta1, not in its share.
        return likelihood + td.log1p(-p["alpha1"])

    unit = mcmc.interval(0, 1)
    parameters = {"mu": mcmc.real(), "alpha0": mcmc.positive(), "alpha1": unit, "share": unit}
    return log_density, parameters


def gp_regression(data: Data) -> Model:
    squared_distances = np.subtract.outer(data["x"], data["x"]) ** 2

    def log_density(p: Point) -> td.Array:
        kernel = p["alpha"] ** 2 * td.exp(-squared_distances / (2 * p["rho"] ** 2))
        covariance = kernel + p["sigma"] * np.eye(data["N"])
        return (
            dist.Gamma(25, 4).log_prob(p["rho"])
            + dist.HalfNormal(2).log_prob(p["alpha"])
            + dist.HalfNormal(1).log_prob(p["sigma"])
            + dist.MultivariateNormal(0, covariance).log_prob(data["y"])
        )

    return log_density, dict.fromkeys(("rho", "alpha", "sigma"), mcmc.positive())


def hidden_markov(data: Data) -> Model:
    def log_density(p: Point) -> td.Array:
        transitions = td.log(td.stack([p["theta1"], p["theta2"]]))
        emissions = dist.Normal(p["mu"], 1).log_prob(data["y"][:, None])

        def step(forward: td.Array, emission: td.Array) -> tuple[td.Array, None]:
            return td.logsumexp(forward[:, None] + transitions, axis=0) + emission, None

        forward, _ = td.scan(step, emissions[0], emissions[1:])
        return td.sum(dist.Normal([3, 10], 1).log_prob(p["mu"])) + td.logsumexp(forward)

    row = mcmc.simplex(2)
    return log_density, {"theta1": row, "theta2": row, "mu": mcmc.positive_ordered(2)}


def kid_iq(data: Data) -> Model:
    def log_density(p: Point) -> td.Array:
        mean = p["beta"][0] + p["beta"][1] * data["mom_iq"]
        likelihood = td.sum(dist.Normal(mean, p["sigma"]).log_prob(data["kid_score"]))
        return dist.HalfCauchy(2.5).log_prob(p["sigma"]) + likelihood

    return log_density, {"beta": mcmc.real(2), "sigma": mcmc.positive()}


def kilpisjarvi(data: Data) -> Model:
    def log_density(p: Point) -> td.Array:
        mean = p["alpha"] + p["beta"] * data["x"]
        return (
            dist.Normal(data["pmualpha"], data["psalpha"]).log_prob(p["alpha"])
            + dist.Normal(data["pmubeta"], data["psbeta"]).log_prob(p["beta"])
            + td.sum(dist.Normal(mean, p["sigma"]).log_prob(data["y"]))
        )

    parameters = {"alpha": mcmc.real(), "beta": mcmc.real(), "sigma": mcmc.positive()}
    return log_density, parameters


def gaussian_mixture(data: Data) -> Model:
    def log_density(p: Point) -> td.Array:
        first, second = (dist.Normal(p["mu"][k], p["sigma"][k]).log_prob(data["y"]) for k in (0, 1))
        return (
            td.sum(dist.Normal(0, 2).log_prob(p["mu"]) + dist.HalfNormal(2).log_prob(p["sigma"]))
            + dist.Beta(5, 5).log_prob(p["theta"])
            + td.sum(td.logaddexp(td.log(p["theta"]) + first, td.log1p(-p["theta"]) + second))
        )

    parameters = {"mu": mcmc.ordered(2), "sigma": mcmc.positive(2), "theta": mcmc.interval(0, 1)}
    return log_density, parameters


def correlated_regression(data: Data) -> Model:
    x = td.asarray(data["X"])

    def log_density(p: Point) -> td.Array:
        return (
            td.sum(dist.Normal(0, 10).log_prob(p["beta"]))
            + dist.HalfNormal(10).log_prob(p["sigma"])
            + td.sum(dist.Normal(x @ p["beta"], p["sigma"]).log_prob(data["y"]))
        )

    return log_density, {"beta": mcmc.real(data["D"]), "sigma": mcmc.positive()}


def latent_gp(data: Data) -> Model:
    squared_distances = np.subtract.outer(data["x"], data["x"]) ** 2

    def log_density(p: Point) -> td.Array:
        kernel = p["alpha"] ** 2 * td.exp(-squared_distances / (2 * p["rho"] ** 2))
        curve = linalg.cholesky(kernel + 1e-10 * np.eye(data["N"])) @ p["z"]
        return (
            dist.Gamma(25, 4).log_prob(p["rho"])
            + dist.HalfNormal(2).log_prob(p["alpha"])
            + td.sum(
                dist.Normal().log_prob(p["z"]) + dist.Poisson(log_rate=curve).log_prob(data["k"])
            )
        )

    return log_density, {
        "rho": mcmc.positive(),
        "alpha": mcmc.positive(),
        "z": mcmc.real(data["N"]),
    }


def arma(data: Data) -> Model:
    y = data["y"]

    def log_density(p: Point) -> td.Array:
        def step(shock: td.Array, innovation: td.Array) -> tuple[td.Array, td.Array]:
            shock = innovation - p["theta"] * shock
            return shock, shock

        _, shocks = td.scan(step, y[0] - p["mu"], y[1:] - p["mu"] - p["phi"] * y[:-1])
        prior = dist.Normal(0, 2).log_prob(td.stack(list(p.values())))
        return td.sum(prior) + td.sum(dist.Normal(0, p["sigma"]).log_prob(shocks))

    return log_density, dict.fromkeys(("mu", "phi", "theta"), mcmc.real()) | {
        "sigma": mcmc.positive()
    }


def dose(data: Data) -> Model:
    def log_density(p: Point) -> td.Array:
        def slope(t: td.Array, level: td.Array) -> td.Array:
            absorbed = 15 * p["uptake"] * td.exp(-p["uptake"] * t)
            return absorbed - p["most"] * level / (p["half"] + level)

        levels = ode.solve(slope, np.float64(0), data["times"], t0=0.0, atol=1e-6)
        prior = dist.HalfCauchy(1).log_prob(td.stack(list(p.values())))
        return td.sum(prior) + td.sum(
            dist.LogNormal(td.log(levels), p["sigma"]).log_prob(data["y"])
        )

    return log_density, dict.fromkeys(("uptake", "half", "most", "sigma"), mcmc.positive())


POSTERIORS = {
    model.__name__: model
    for model in (
        eight_schools,
        diamonds,
        garch,
        gp_regression,
        hidden_markov,
        kid_iq,
        kilpisjarvi,
        gaussian_mixture,
        correlated_regression,
        latent_gp,
        arma,
        dose,
    )
}
