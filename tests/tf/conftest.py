"""TensorFlow's own outcomes. `make test-tf` gives these tests a process of their own."""

import fcntl
import hashlib
import os
import pickle
import subprocess
from pathlib import Path

import pytest

import _tindra_keras_bridge  # noqa: F401  In an installation, a .pth file imports it.

os.environ["KERAS_BACKEND"] = "tindra"
os.environ.setdefault("TINDRA_DEVICE", "cpu")
ON_TENSORFLOW = {"KERAS_BACKEND": "tensorflow", "PYTHONDONTWRITEBYTECODE": ""}


@pytest.fixture(scope="session")
def tensorflow_python():
    if not (python := os.environ.get("TINDRA_TENSORFLOW_PYTHON")):
        pytest.skip("TINDRA_TENSORFLOW_PYTHON does not name a Python that has TensorFlow")
    return python


@pytest.fixture(scope="session")
def reference(request, tensorflow_python):
    """The outcomes of a part of tf_reference.py. One worker computes each, and they are kept."""
    folder, loaded = Path(__file__).parent, {}

    def outcomes(part):
        if part in loaded:
            return loaded[part]
        files = sorted([*folder.glob("tf_*.py"), *folder.glob("cases/*")])
        environment = os.environ | ON_TENSORFLOW
        if part == "probability":
            if not (library := os.environ.get("TINDRA_TEST_TFP")):
                pytest.skip("TINDRA_TEST_TFP does not name a folder with TensorFlow Probability")
            environment["PYTHONPATH"] = library
            files += sorted([*folder.glob("tfp_*.py"), *folder.glob("tfp_cases/*")])
            files.append(folder.parents[1] / "examples" / "tfp_nuts.py")
        key = hashlib.sha256(b"".join(x.read_bytes() for x in files) + tensorflow_python.encode())
        path = request.config.cache.mkdir("tf-references") / f"{part}-{key.hexdigest()}"
        with path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                command = [tensorflow_python, folder / "tf_reference.py", part, lock.name + ".new"]
                subprocess.run(command, env=environment, check=True)
                os.replace(command[-1], path)
        return loaded.setdefault(part, pickle.loads(path.read_bytes()))

    return outcomes
