"""Usage: chains.py FOLDER. Samples, with no word of ranks but in its mistakes."""

import functools
import os
import pickle
import sys
from pathlib import Path

import pytest

import tindra as td
from tindra import distributed, mcmc

PARAMETERS = {"x": mcmc.real(3), "scale": mcmc.positive()}


def density(p, centre=1.0):
    return (
        -0.5 * td.sum(((p["x"] - centre) / p["scale"]) ** 2)
        - 3 * td.log(p["scale"])
        - td.log(p["scale"]) ** 2 * 8
    )


results = {}
for chains in 5, 1:
    fit = mcmc.sample(density, PARAMETERS, chains=chains, warmup=100, draws=50, seed=3).resume(20)
    results[chains] = {**fit.draws, **fit.stats}
own_start = {"scale": 1.0 + distributed.rank()}
results["started"] = dict(mcmc.sample(density, PARAMETERS, draws=20, initial=own_start).draws)
(Path(sys.argv[1]) / f"results-{os.getpid()}.pickle").write_bytes(pickle.dumps(results))

with pytest.raises(ValueError, match="chain 3 cannot start"):
    mcmc.sample(
        lambda p: td.log(p["x"]) - p["x"] ** 2,
        {"x": mcmc.real()},
        draws=10**6,
        initial={"x": [1.0, 1.0, 1.0, -1.0]},
    )
if distributed.size() > 1:
    with pytest.raises(ValueError, match="log densities of rank 0 and rank 1 differ"):
        mcmc.sample(functools.partial(density, centre=distributed.rank()), PARAMETERS)
    with pytest.raises(ValueError, match="out of step"):
        mcmc.sample(density, PARAMETERS, seed=distributed.rank())
