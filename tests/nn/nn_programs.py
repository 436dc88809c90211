"""Running driver.cpp and keras_side.py."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
DRIVER = HERE.parents[1] / "build/dev/tests/tindra_nn_driver"


def run(command, **environment):
    result = subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr[-4000:]


def run_driver(*words, device="cpu"):
    assert DRIVER.exists(), f"{DRIVER} is missing: run `make build-tests`"
    run([DRIVER, *words], TINDRA_DEVICE=device)


def run_keras(python, backend, *words):
    # On a card JAX would round its products to TF32, and be no reference.
    on_cpu = {"TINDRA_DEVICE": "cpu", "JAX_PLATFORMS": "cpu"}
    run([python, HERE / "keras_side.py", *words], KERAS_BACKEND=backend, **on_cpu)
