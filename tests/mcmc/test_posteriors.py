"""The nine posteriors against posteriordb's 10,000 reference draws."""

import numpy as np
import pytest

from posteriors import POSTERIORS, reference
from sampling_support import quietly
from slow_devices import is_slow
from tindra import mcmc

# With a diagonal mass matrix these take a minute or more, and a second with a dense one.
CORRELATED = ("diamonds", "kilpisjarvi")
ON_POCL = ("eight_schools", "kilpisjarvi", "sblrc")


@pytest.mark.parametrize("name", POSTERIORS)
def test_means_and_sds_match(device, name):
    options = {"mass": "dense"} if name.startswith(CORRELATED) else {}
    if is_slow(device):
        if not name.startswith(ON_POCL):
            pytest.skip("slow on PoCL; TINDRA_TEST_ALL=1 runs it")
        options = {"chains": 2, "warmup": 200, "draws": 400, "mass": "dense"}
    posterior = POSTERIORS[name]()
    fit = quietly(posterior.log_density, posterior.parameters, **options)
    assert fit.device == device.name
    quantities = posterior.quantities(fit.draws)
    for label, theirs in reference(name).items():
        x = quantities[label]
        assert mcmc.rhat(x) < 1.03, label
        assert mcmc.ess(x) > x.size / 20, label
        # The reference's draws are nearly independent, and have errors of their own.
        root = np.sqrt(theirs["n_draws"])
        spread = np.std((x - x.mean()) ** 2) / (2 * x.std())
        assert abs(x.mean() - theirs["mean"]) < 4 * np.hypot(mcmc.mcse(x), theirs["sd"] / root), (
            label
        )
        assert abs(x.std() - theirs["sd"]) < 4 * np.hypot(mcmc.mcse(x, "sd"), spread / root), label
