"""The sampling workloads in Tindra. `build(name)` gives the first arguments of `mcmc.sample`."""

from collections.abc import Callable

import tindra as td
from sampling_data import DATASETS, Data
from tindra import distributions as dist
from tindra import mcmc

Point = dict[str, td.Array]
Model = tuple[Callable[[Point], td.Array], dict[str, mcmc.Constraint]]


def schools(data: Data) -> Model:
    def log_density(p: Point) -> td.Array:
        return (
            dist.Normal(0, 5).log_prob(p["mu"])
            + dist.HalfCauchy(5).log_prob(p["tau"])
            + td.sum(dist.Normal(0, 1).log_prob(p["z"]))
            + td.sum(dist.Normal(p["mu"] + p["tau"] * p["z"], data["sigma"]).log_prob(data["y"]))
        )

    return log_density, {"mu": mcmc.real(), "tau": mcmc.positive(), "z": mcmc.real(len(data["y"]))}


def regression(data: Data) -> Model:
    x, y = td.asarray(data["x"]), td.asarray(data["y"])

    def log_density(p: Point) -> td.Array:
        return (
            td.sum(dist.Normal(0, 10).log_prob(p["b"]))
            + dist.HalfNormal(10).log_prob(p["s"])
            + td.sum(dist.Normal(x @ p["b"], p["s"]).log_prob(y))
        )

    return log_density, {"b": mcmc.real(x.shape[1]), "s": mcmc.positive()}


def choice(data: Data) -> Model:
    x, option, offer, chosen = (td.asarray(data[k]) for k in ("x", "option", "offer", "chosen"))
    offers = chosen.shape[0]

    def log_density(p: Point) -> td.Array:
        utility = x @ p["b"] + p["a"][option]
        best = td.segment_max(td.stop_gradient(utility), offer, offers)
        total = td.segment_sum(td.exp(utility - best[offer]), offer, offers)
        return (
            td.sum(dist.Normal(0, 2).log_prob(p["b"]))
            + dist.HalfNormal(1).log_prob(p["t"])
            + td.sum(dist.Normal(0, p["t"]).log_prob(p["a"]))
            + td.sum(utility[chosen] - best - td.log(total))
        )

    a = mcmc.real(data["options"])
    return log_density, {"b": mcmc.real(x.shape[1]), "t": mcmc.positive(), "a": a}


def gp(data: Data) -> Model:
    x, cell, y = (td.asarray(data[k]) for k in ("x", "cell", "y"))
    groups, points = data["groups"], x.shape[0]

    def log_density(p: Point) -> td.Array:
        counts = td.bincount(cell[:, 0] * points + cell[:, 1], length=groups * points)
        counts = td.reshape(counts, (groups, points))
        means = td.scatter_nd(cell, y, (groups, points)) / counts
        a, r = td.exp(p["log_a"])[:, None, None], td.exp(p["log_r"])[:, None, None]
        kernel = a**2 * td.exp(-((x[:, None] - x) ** 2) / (2 * r**2))
        noise = (p["s"] ** 2 / counts)[:, None] * td.eye(points, dtype=x.dtype)
        return (
            td.sum(dist.Normal(0, 1).log_prob(p["log_a"]))
            + td.sum(dist.Normal(0, 1).log_prob(p["log_r"]))
            + dist.HalfNormal(1).log_prob(p["s"])
            + td.sum(dist.MultivariateNormal(0, kernel + noise).log_prob(means))
        )

    each = mcmc.real(groups)
    return log_density, {"log_a": each, "log_r": each, "s": mcmc.positive()}


MODELS = {"schools": schools, "regression": regression, "choice": choice, "gp": gp}


def build(name: str) -> Model:
    return MODELS[name](DATASETS[name]())
