"""The data of each sampling workload, which all engines share."""

from collections.abc import Callable
from typing import Any

import numpy as np

Data = dict[str, Any]


def schools() -> Data:
    """Rubin's (1981) effects of coaching in eight schools, and their standard errors."""
    return {
        "y": np.array([28.0, 8, -3, 7, -1, 1, 18, 12]),
        "sigma": np.array([15.0, 10, 16, 11, 9, 11, 10, 18]),
    }


def regression(rows: int = 10_000, predictors: int = 100) -> Data:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, predictors))
    return {"x": x, "y": x @ rng.normal(size=predictors) + rng.normal(0, 2, rows)}


def choice(choices: int = 5000, options: int = 50, predictors: int = 8) -> Data:
    """A row for each option that each choice offered. `chosen` has the rows that were picked."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(2, 18, choices, endpoint=True)
    option = np.concatenate([rng.choice(options, size, replace=False) for size in sizes])
    x = rng.normal(size=(len(option), predictors))
    utility = x @ rng.normal(0, 0.5, predictors) + rng.normal(0, 0.5, options)[option]
    utility += rng.gumbel(size=len(option))
    starts = np.cumsum(sizes) - sizes
    picks = [np.argmax(offer) for offer in np.split(utility, starts[1:])]
    return {
        "x": x,
        "option": option.astype(np.int32),
        "offer": np.repeat(np.arange(choices, dtype=np.int32), sizes),
        "chosen": (starts + picks).astype(np.int32),
        "options": options,
    }


def gp(observations: int = 20_000, groups: int = 16, points: int = 64) -> Data:
    """Noisy observations `y`, each of the (group, point) in its row of `cell`."""
    rng = np.random.default_rng(0)
    x = np.linspace(0, 10, points)
    amplitude, reach = rng.lognormal(0, 0.5, (2, groups, 1, 1))
    covariance = amplitude**2 * np.exp(-(np.subtract.outer(x, x) ** 2) / (2 * reach**2))
    factor = np.linalg.cholesky(covariance + 1e-8 * np.eye(points))
    curves = (factor @ rng.normal(size=(groups, points, 1)))[..., 0]
    cell = rng.integers((groups, points), size=(observations, 2), dtype=np.int32)
    y = curves[cell[:, 0], cell[:, 1]] + rng.normal(0, 0.5, observations)
    return {"x": x, "cell": cell, "y": y, "groups": groups}


DATASETS: dict[str, Callable[[], Data]] = {
    "schools": schools,
    "regression": regression,
    "choice": choice,
    "gp": gp,
}
