"""The sampling workloads in NumPyro, with the densities of tindra_models.py."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from sampling_data import Data


def schools(data: Data) -> None:
    mu = numpyro.sample("mu", dist.Normal(0, 5))
    tau = numpyro.sample("tau", dist.HalfCauchy(5))
    z = numpyro.sample("z", dist.Normal(0, 1).expand(data["y"].shape))
    numpyro.sample("y", dist.Normal(mu + tau * z, data["sigma"]), obs=data["y"])


def regression(data: Data) -> None:
    b = numpyro.sample("b", dist.Normal(0, 10).expand(data["x"].shape[1:]))
    s = numpyro.sample("s", dist.HalfNormal(10))
    numpyro.sample("y", dist.Normal(data["x"] @ b, s), obs=data["y"])


def choice(data: Data) -> None:
    offer, offers = data["offer"], len(data["chosen"])
    b = numpyro.sample("b", dist.Normal(0, 2).expand(data["x"].shape[1:]))
    t = numpyro.sample("t", dist.HalfNormal(1))
    a = numpyro.sample("a", dist.Normal(0, t).expand([data["options"]]))
    utility = data["x"] @ b + a[data["option"]]
    best = jax.ops.segment_max(
        jax.lax.stop_gradient(utility), offer, offers, indices_are_sorted=True
    )
    total = jax.ops.segment_sum(
        jnp.exp(utility - best[offer]), offer, offers, indices_are_sorted=True
    )
    numpyro.factor("chosen", jnp.sum(utility[data["chosen"]] - best - jnp.log(total)))


def gp(data: Data) -> None:
    x, cell = data["x"], data["cell"]
    groups, points = data["groups"], len(x)
    counts = jnp.bincount(cell[:, 0] * points + cell[:, 1], length=groups * points)
    counts = counts.reshape(groups, points)
    means = jnp.zeros((groups, points)).at[cell[:, 0], cell[:, 1]].add(data["y"]) / counts
    a = jnp.exp(numpyro.sample("log_a", dist.Normal(0, 1).expand([groups])))[:, None, None]
    r = jnp.exp(numpyro.sample("log_r", dist.Normal(0, 1).expand([groups])))[:, None, None]
    s = numpyro.sample("s", dist.HalfNormal(1))
    kernel = a**2 * jnp.exp(-((x[:, None] - x) ** 2) / (2 * r**2))
    noise = (s**2 / counts)[:, None] * jnp.eye(points)
    numpyro.sample("means", dist.MultivariateNormal(0, kernel + noise), obs=means)


MODELS = {"schools": schools, "regression": regression, "choice": choice, "gp": gp}
