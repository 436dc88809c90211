"""The data of twelve small posteriors that test a sampler's defaults.

Nine are posteriordb's, and are read from $TINDRA_DATA_DIR/posteriordb. Three are simulated.
"""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Data = dict[str, Any]

FOLDERS = {
    "eight_schools": "eight_schools-eight_schools_noncentered",
    "diamonds": "diamonds-diamonds",
    "garch": "garch-garch11",
    "gp_regression": "gp_pois_regr-gp_regr",
    "hidden_markov": "hmm_example-hmm_example",
    "kid_iq": "kidiq-kidscore_momiq",
    "kilpisjarvi": "kilpisjarvi_mod-kilpisjarvi",
    "gaussian_mixture": "low_dim_gauss_mix-low_dim_gauss_mix",
    "correlated_regression": "sblrc-blr",
}


def folder(name: str) -> Path:
    return Path(os.environ.get("TINDRA_DATA_DIR", "")) / "posteriordb" / FOLDERS[name]


def stored(name: str) -> Data:
    fields = json.loads((folder(name) / "data.json").read_text())
    return {key: np.array(x, float) if np.ndim(x) else x for key, x in fields.items()}


def latent_gp(points: int = 12) -> Data:
    """Counts whose log rate is a smooth curve."""
    x = np.linspace(-10, 10, points)
    return {"N": points, "x": x, "k": np.random.default_rng(0).poisson(np.exp(3 + np.sin(x / 3)))}


def arma(steps: int = 200) -> Data:
    shocks, y = 0.17 * np.random.default_rng(0).normal(size=steps), np.zeros(steps)
    for t in range(1, steps):
        y[t] = 0.95 * y[t - 1] + shocks[t] - 0.1 * shocks[t - 1]
    return {"T": steps, "y": y}


def dose(samples: int = 20, substeps: int = 500) -> Data:
    """A drug's concentration, absorbed at the first order and cleared by Michaelis and Menten's."""
    times, levels, level, step = 0.5 * np.arange(1, samples + 1), [], 0.0, 0.5 / substeps
    for i in range(samples * substeps):
        level += step * (15 * 0.75 * np.exp(-0.75 * i * step) - level / (2.5 + level))
        levels.append(level)
    noise = np.exp(0.1 * np.random.default_rng(0).normal(size=samples))
    return {"N": samples, "times": times, "y": np.array(levels[substeps - 1 :: substeps]) * noise}


POSTERIOR_DATA: dict[str, Callable[[], Data]] = {name: partial(stored, name) for name in FOLDERS}
POSTERIOR_DATA |= {"latent_gp": latent_gp, "arma": arma, "dose": dose}
