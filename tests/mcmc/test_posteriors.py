"""Twelve posteriors at the sampler's defaults, against reference draws from Stan."""

import numpy as np
import pytest

from posterior_references import load, quantities, reference
from posteriors import POSTERIORS
from sampling_support import quietly
from slow_devices import is_slow
from tindra import mcmc

ON_POCL = ("eight_schools", "kilpisjarvi", "correlated_regression")
# Their curvature varies so much that Stan has some divergences too.
HARD = ("latent_gp", "dose")


@pytest.mark.parametrize("name", POSTERIORS)
def test_means_and_sds_match(device, name):
    options = {}
    if is_slow(device):
        if name not in ON_POCL:
            pytest.skip("slow on PoCL; TINDRA_TEST_ALL=1 runs it")
        options = {"chains": 2, "warmup": 200, "draws": 400}
    fit = quietly(*load(name), **options)
    assert fit.device == device.name
    assert fit.stats["diverging"].mean() < (0.005 if name in HARD else 0.003)
    found = quantities(name, fit.draws)
    for label, theirs in reference(name).items():
        x = found[label]
        assert mcmc.rhat(x) < 1.03, label
        assert mcmc.ess(x) > x.size / (40 if name in HARD else 20), label
        # The reference's draws are nearly independent, and have errors of their own.
        root = np.sqrt(theirs["n_draws"])
        spread = np.std((x - x.mean()) ** 2) / (2 * x.std())
        assert abs(x.mean() - theirs["mean"]) < 4 * np.hypot(mcmc.mcse(x), theirs["sd"] / root), (
            label
        )
        assert abs(x.std() - theirs["sd"]) < 4 * np.hypot(mcmc.mcse(x, "sd"), spread / root), label
