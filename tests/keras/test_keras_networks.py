"""From the same weights, whole networks give the outputs and gradients of Keras on JAX."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from slow_devices import RUNS_ALL

SCRIPT = Path(__file__).with_name("whole_networks.py")


def results(python, name, dtype, path, **variables):
    # Otherwise Keras normalises float64 in float32.
    variables |= {"KERAS_X64_MODE": "explicit_x64" if dtype == "float64" else "off"}
    subprocess.run([python, SCRIPT, name, dtype, path], env=os.environ | variables, check=True)
    with np.load(path) as arrays:
        output, *gradients = arrays.values()
        return output, np.concatenate([gradient.ravel() for gradient in gradients])


@pytest.mark.parametrize("name", ["transformer", "ResNet50", "MobileNetV2", "EfficientNetB0"])
def test_agrees_with_jax(device, name, tmp_path):
    if not (python := os.environ.get("TINDRA_REFERENCE_PYTHON")):
        pytest.skip("TINDRA_REFERENCE_PYTHON does not name a Python that has Keras and JAX")
    if name != "transformer" and not RUNS_ALL:
        pytest.skip("JAX takes minutes to compile it; TINDRA_TEST_ALL=1 runs it")
    on_jax = {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu", "JAX_ENABLE_X64": "1"}
    expected = results(python, name, "float64", tmp_path / "jax.npz", **on_jax)
    # In float32 a few units land on the other side of a kink, and their gradients differ wholly.
    for dtype, tolerances in {"float64": (1e-6, 1e-5), "float32": (1e-3, 3e-2)}.items():
        ours = results(
            sys.executable, name, dtype, tmp_path / "ours.npz", TINDRA_DEVICE=device.name
        )
        errors = [
            np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(ours, expected, strict=True)
        ]
        print(f"{name} in {dtype}: output off by {errors[0]:.1e}, gradient by {errors[1]:.1e}")
        assert ours[1].dtype == dtype
        assert np.all(np.less(errors, tolerances))
