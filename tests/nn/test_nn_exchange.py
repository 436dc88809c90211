"""A model moves from Keras to C++, trains on as it would have there, and loads back in Keras."""

import json
import os
import sys

import numpy as np
import pytest
from nn_programs import run_driver, run_keras

FROM_KERAS = ["classifier", "text", "states", "merging", "objectives", "images", "attending"]
FROM_CPP = ["made_text", "made_graph", "made_vision"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    python = os.environ.get("TINDRA_REFERENCE_PYTHON")
    if not python:
        pytest.skip("TINDRA_REFERENCE_PYTHON does not name a Python that has Keras and JAX")
    path = tmp_path_factory.mktemp("exchange")
    run_keras(python, "jax", "make", path, *FROM_KERAS)
    run_driver("make", path)
    run_driver("continue", path, *FROM_KERAS, *FROM_CPP)
    run_keras(python, "jax", "continue", path, *FROM_KERAS, *FROM_CPP)
    return path


def assert_same_arrays(actual, expected):
    with np.load(actual) as got, np.load(expected) as wanted:
        assert sorted(got) == sorted(wanted)
        for name in wanted:
            np.testing.assert_allclose(got[name], wanted[name], 2e-4, 2e-5, err_msg=name)


def assert_same_training(folder, name, reference=None):
    got = json.loads((folder / f"{name}-cpp.json").read_text())
    wanted = json.loads(((reference or folder) / f"{name}-keras.json").read_text())
    assert sorted(got[0]) == sorted(wanted)
    for key, values in wanted.items():
        np.testing.assert_allclose([logs[key] for logs in got], values, 2e-4, 2e-5, err_msg=key)


@pytest.mark.parametrize("name", FROM_KERAS + FROM_CPP)
def test_predicts_as_keras_does(folder, name):
    assert_same_arrays(folder / f"{name}-cpp.npz", folder / f"{name}-keras.npz")


@pytest.mark.parametrize("name", [*FROM_KERAS, "made_graph"])
def test_logs_what_keras_does(folder, name):
    assert_same_training(folder, name)


@pytest.mark.parametrize("name", [*FROM_KERAS, "made_graph"])
def test_keras_loads_the_weights_and_moments_that_it_would_have_reached(folder, name):
    assert_same_arrays(folder / f"{name}-reloaded.npz", folder / f"{name}-expected.npz")


def test_trains_alike_on_every_device(folder, device, tmp_path):
    names = ["classifier", "text"]
    for name in names:
        for suffix in (".keras", ".npz"):
            (tmp_path / f"{name}{suffix}").symlink_to(folder / f"{name}{suffix}")
    run_driver("continue", tmp_path, *names, device=device.name)
    for name in names:
        assert_same_training(tmp_path, name, folder)


def test_dropout_draws_the_masks_of_the_keras_backend(tmp_path):
    run_keras(sys.executable, "tindra", "make", tmp_path, "dropout")
    run_driver("continue", tmp_path, "dropout")
    run_keras(sys.executable, "tindra", "continue", tmp_path, "dropout")
    assert_same_training(tmp_path, "dropout")
    assert_same_arrays(tmp_path / "dropout-reloaded.npz", tmp_path / "dropout-expected.npz")
