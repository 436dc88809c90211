"""Values, gradients and training histories agree with those of Keras on JAX."""

import hashlib
import os
import pickle
import subprocess
from pathlib import Path

import pytest
from keras_support import assert_same
from reference_cases import CASES, compute

ON_OPENCL = {"lstm-masked", "gru-initial_state", "rnn-simple", "fit-lstm", "fit-shuffled"}


@pytest.fixture(scope="session")
def references(pytestconfig):
    """All cases on JAX, from one process. They are kept until the cases change."""
    python = os.environ.get("TINDRA_REFERENCE_PYTHON")
    if not python:
        pytest.skip("TINDRA_REFERENCE_PYTHON does not name a Python that has Keras and JAX")
    folder = Path(__file__).parent
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("reference_*.py")))
    key = hashlib.sha256(python.encode() + sources).hexdigest()
    path = pytestconfig.cache.mkdir("keras-references") / key
    if not path.exists():
        unfinished = path.with_suffix(f".{os.getpid()}")
        environment = {**os.environ, "KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
        environment["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
        script = folder / "reference_cases.py"
        subprocess.run([python, script, unfinished], env=environment, check=True)
        unfinished.replace(path)
    return pickle.loads(path.read_bytes())


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.opencl] * (name in ON_OPENCL)) for name in CASES],
)
def test_agrees_with_jax(device, references, name):
    actual, expected = compute(name), references[name]
    assert_same(actual, expected, 1e-4 if name.startswith("fit") else 2e-5)
    assert [x.dtype for x in actual] == [x.dtype for x in expected]
