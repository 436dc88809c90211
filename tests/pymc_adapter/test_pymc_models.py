"""Whole models have PyMC's log density and gradient."""

import re
from pathlib import Path

import numpy as np
import pytest

import pymc_models
import pymc_worker
from pymc_reference import assert_same_density, ours


@pytest.mark.parametrize("name", pymc_models.MODELS)
def test_density_and_gradient(name):
    assert_same_density(pymc_models.build(name))


def test_the_benchmark_counts_a_run():
    sizes = {"chains": 2, "tune": 100, "draws": 100, "random_seed": 0}
    figures = pymc_worker.measure("tindra", "autoregression", "cpu", sizes)
    assert figures["steps"] >= 200
    assert figures["ess"] > 20


@pytest.mark.filterwarnings("ignore")
def test_the_manuals_programs():
    page = (Path(__file__).parents[2] / "docs" / "guides" / "pymc.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)
    assert names["result"].posterior.mu.mean() == pytest.approx(4.4, abs=0.5)
    assert names["result"].posterior_predictive.y.dims == ("chain", "draw", "school")
    expected = ours(names["model"])(names["model"].initial_point())[1]
    np.testing.assert_allclose(names["gradient"]["z"], expected["z"])
