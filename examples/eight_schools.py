"""Samples Rubin's (1981) eight schools, and draws the chains with ArviZ.

pip install 'tindra[arviz]' matplotlib
python examples/eight_schools.py --plot trace.png
"""

import argparse

import numpy as np

import tindra as td
from tindra import distributions as dist
from tindra import mcmc

# What coaching added to test scores at each school, and the standard errors of that.
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def log_density(p: dict[str, td.Array]) -> td.Array:
    # Non-centred: a school's own effect would be squeezed into a funnel as tau shrinks.
    theta = p["mu"] + p["tau"] * p["z"]
    return (
        dist.Normal(0, 5).log_prob(p["mu"])
        + dist.HalfCauchy(5).log_prob(p["tau"])
        + td.sum(dist.Normal(0, 1).log_prob(p["z"]))
        + td.sum(dist.Normal(theta, ERRORS).log_prob(EFFECTS))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Samples the eight schools model.")
    parser.add_argument("--plot", metavar="FILE", help="save trace plots, which needs ArviZ")
    arguments = parser.parse_args()

    parameters = {"mu": mcmc.real(), "tau": mcmc.positive(), "z": mcmc.real(8)}
    fit = mcmc.sample(log_density, parameters, target_acceptance=0.95)
    print(fit.summary())
    print(f"{fit.gradients:,} gradients in {fit.seconds:.2f} s on {fit.device}")

    if arguments.plot:
        import arviz

        data = fit.to_arviz(coords={"school": list("ABCDEFGH")}, dims={"z": ["school"]})
        arviz.plot_trace_dist(data).savefig(arguments.plot)


if __name__ == "__main__":
    main()
