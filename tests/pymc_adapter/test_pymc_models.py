"""Whole models have PyMC's log density and gradient."""

import pytest

import pymc_models
from pymc_reference import assert_same_density


@pytest.mark.parametrize("name", pymc_models.MODELS)
def test_density_and_gradient(name):
    assert_same_density(pymc_models.build(name))
