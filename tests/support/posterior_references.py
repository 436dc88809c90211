"""What the posteriors of benchmarks/sampling are known to be."""

import functools
import json

import numpy as np
import pytest

from posterior_data import FOLDERS, POSTERIOR_DATA, folder
from posteriors import POSTERIORS

# Each mean and sd from CmdStan 2.39: 4 chains of 2,500 draws, with a dense metric and delta=0.95.
SIMULATED = {
    "arma": {
        "mu": (0.003599, 0.01172),
        "phi": (0.9295, 0.02842),
        "theta": (-0.03501, 0.06889),
        "sigma": (0.1657, 0.00845),
    },
    "latent_gp": {
        "rho": (6.355, 1.075),
        "alpha": (2.933, 0.8407),
        "z[1]": (1.118, 0.3101),
        "z[2]": (-0.726, 0.2845),
        "z[3]": (1.396, 0.5278),
        "z[4]": (0.3738, 0.7543),
        "z[5]": (0.7255, 0.726),
        "z[6]": (0.8159, 0.8355),
        "z[7]": (0.2644, 0.9422),
        "z[8]": (-0.3147, 0.9233),
        "z[9]": (-0.5441, 0.9017),
        "z[10]": (-0.3859, 0.9527),
        "z[11]": (-0.1434, 0.9858),
        "z[12]": (-0.03233, 1.032),
    },
}


def load(name):
    """The log density and the parameters."""
    if name in FOLDERS and not folder(name).exists():
        pytest.skip(f"TINDRA_DATA_DIR has no posteriordb/{FOLDERS[name]}")
    return POSTERIORS[name](POSTERIOR_DATA[name]())


@functools.cache
def dose_by_quadrature():
    """The moments of the logarithms, on a grid that follows the ridge of equal clearance."""
    data, h = POSTERIOR_DATA["dose"](), 0.1
    axes = [np.linspace(*ends, 36) for ends in ((-1, 0.5), (-9, 6), (-4.5, -1.5))]
    uptake, half, clearance = np.exp(np.meshgrid(*axes))
    most, level, squares = clearance * (half + 10), 0.0, 0.0

    def slope(t, level):
        return 15 * uptake * np.exp(-uptake * t) - most * level / (half + level)

    for i in range(5 * data["N"]):
        a = slope(i * h, level)
        b = slope((i + 0.5) * h, level + h / 2 * a)
        c = slope((i + 0.5) * h, level + h / 2 * b)
        level = np.maximum(
            level + h / 6 * (a + 2 * b + 2 * c + slope((i + 1) * h, level + h * c)), 1e-9
        )
        if i % 5 == 4:
            squares += np.log(level / data["y"][i // 5]) ** 2
    sigma = np.geomspace(0.03, 0.3, 24)[:, None, None, None]
    grid = {"uptake": uptake, "half": half, "most": most, "sigma": sigma}
    lp = sum(np.log(x / (1 + x**2)) for x in grid.values())
    lp = lp - data["N"] * np.log(sigma) - squares / (2 * sigma**2)
    weights = np.exp(lp - lp.max()) / np.exp(lp - lp.max()).sum()
    moments = {}
    for label, x in grid.items():
        mean = (weights * np.log(x)).sum()
        moments[f"log {label}"] = mean, np.sqrt((weights * (np.log(x) - mean) ** 2).sum())
    return moments


def reference(name):
    """Each quantity's mean and sd, and the effective number of draws behind them."""
    if name in FOLDERS:
        return json.loads((folder(name) / "reference.json").read_text())["parameters"]
    moments = dose_by_quadrature() if name == "dose" else SIMULATED[name]
    return {
        label: {"mean": mean, "sd": sd, "n_draws": 2000} for label, (mean, sd) in moments.items()
    }


def quantities(name, draws):
    """Those of the reference, by element, counting from 1. Each is (chains, draws)."""
    draws = dict(draws)
    if name == "eight_schools":
        draws["theta"] = draws["mu"][..., None] + draws["tau"][..., None] * draws.pop("eta")
    if name == "garch":
        draws["beta1"] = (1 - draws["alpha1"]) * draws.pop("share")
    if name == "dose":  # Its parameters have no means.
        draws = {f"log {label}": np.log(x) for label, x in draws.items()}
    named = {}
    for label, x in draws.items():
        if x.ndim == 2:
            named[label] = x
        else:
            named |= {f"{label}[{i + 1}]": x[..., i] for i in range(x.shape[2])}
    return named
