"""Selects the Tindra backend before any test imports Keras."""

import os
from pathlib import Path

import pytest

import _tindra_keras_bridge  # noqa: F401  In an installation, a .pth file imports it.

os.environ["KERAS_BACKEND"] = "tindra"


def pytest_configure(config):
    config.addinivalue_line("markers", "opencl: a Keras test that runs on OpenCL too")
    # Keras 3.16.0 says this of every recurrent layer that is given a mask, on every backend.
    config.addinivalue_line("filterwarnings", "ignore:Layer .* was passed an input with a mask")


def pytest_collection_modifyitems(config, items):
    """PoCL takes seconds to build a model's kernels, so it gets only the marked tests."""

    def too_slow(item):
        device = getattr(item, "callspec", None) and item.callspec.params.get("device")
        here = item.path.parent == Path(__file__).parent
        return here and str(device).startswith("opencl") and not item.get_closest_marker("opencl")

    config.hook.pytest_deselected(items=[item for item in items if too_slow(item)])
    items[:] = [item for item in items if not too_slow(item)]


@pytest.fixture(autouse=True)
def seeded():
    import keras

    keras.utils.set_random_seed(0)


@pytest.fixture
def data_dir():
    if not os.environ.get("TINDRA_DATA_DIR"):
        pytest.skip("TINDRA_DATA_DIR does not name a folder of real data")
    return Path(os.environ["TINDRA_DATA_DIR"])
