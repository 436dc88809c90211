"""Selects the Tindra backend before any test imports Keras."""

import functools
import hashlib
import os
import pickle
import subprocess
from pathlib import Path

import pytest

import _tindra_keras_bridge  # noqa: F401  In an installation, a .pth file imports it.

os.environ["KERAS_BACKEND"] = "tindra"


def pytest_configure(config):
    config.addinivalue_line("markers", "opencl: a Keras test that runs on OpenCL too")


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


@pytest.fixture(scope="session", autouse=True)
def jax_results(request):
    """A function that waits for all reference cases, which one process computes on JAX.

    It starts with the first test and runs beside the others. Its results are kept for next time.
    """
    python = os.environ.get("TINDRA_REFERENCE_PYTHON")
    if not python or not any("references" in item.fixturenames for item in request.session.items):
        yield None
        return
    folder = Path(__file__).parent
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("reference_*.py")))
    key = hashlib.sha256(python.encode() + sources).hexdigest()
    path = request.config.cache.mkdir("keras-references") / key
    unfinished, process = path.with_suffix(f".{os.getpid()}"), None
    if not path.exists():
        environment = {**os.environ, "KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
        environment["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
        command = [python, folder / "reference_cases.py", unfinished]
        process = subprocess.Popen(command, env=environment)

    @functools.cache
    def results():
        if process:
            assert process.wait() == 0, f"{process.args} failed"
            unfinished.replace(path)
        return pickle.loads(path.read_bytes())

    yield results
    if process:
        process.kill()
        process.wait()


@pytest.fixture
def references(jax_results):
    if jax_results is None:
        pytest.skip("TINDRA_REFERENCE_PYTHON does not name a Python that has Keras and JAX")
    return jax_results()


@pytest.fixture
def data_dir():
    if not os.environ.get("TINDRA_DATA_DIR"):
        pytest.skip("TINDRA_DATA_DIR does not name a folder of real data")
    return Path(os.environ["TINDRA_DATA_DIR"])
