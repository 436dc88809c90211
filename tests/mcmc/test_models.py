"""The posteriors that the sampler is tested on have their modes where the references put them."""

import numpy as np
import pytest
from scipy.optimize import minimize

import tindra as td
from posterior_data import FOLDERS
from posterior_references import load, quantities, reference


@pytest.mark.parametrize("name", FOLDERS)
def test_the_mode_is_among_the_reference_draws(name):
    log_density, parameters = load(name)
    ends = np.cumsum([0, *(each.free_size for each in parameters.values())]).tolist()

    def constrained(free):
        return {
            key: each.constrain(free[ends[i] : ends[i + 1]])
            for i, (key, each) in enumerate(parameters.items())
        }

    def energy(free):
        pairs = constrained(free)
        point = {key: value for key, (value, _) in pairs.items()}
        return -log_density(point) - sum(log_jacobian for _, log_jacobian in pairs.values())

    compiled = td.jit(td.value_and_grad(energy))
    mode = minimize(lambda x: [np.asarray(y) for y in compiled(x)], np.ones(ends[-1]), jac=True).x
    found = quantities(
        name, {key: np.asarray(x)[None, None] for key, (x, _) in constrained(mode).items()}
    )
    expected = reference(name)
    assert found.keys() == expected.keys()
    # The schools' funnel puts the mode far from the mass, so there only the names are checked.
    for key in [] if "schools" in name else found:
        assert found[key].item() == pytest.approx(expected[key]["mean"], abs=expected[key]["sd"])
