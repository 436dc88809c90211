"""Whole models have PyMC's log density and gradient."""

import pytest

import pymc_models
import pymc_worker
from pymc_reference import assert_same_density


@pytest.mark.parametrize("name", pymc_models.MODELS)
def test_density_and_gradient(name):
    assert_same_density(pymc_models.build(name))


def test_the_benchmark_counts_a_run():
    sizes = {"chains": 2, "tune": 100, "draws": 100, "random_seed": 0}
    figures = pymc_worker.measure("tindra", "autoregression", "cpu", sizes)
    assert figures["steps"] >= 200
    assert figures["ess"] > 20
