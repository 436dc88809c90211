"""Ordinary models that Keras saves on JAX predict the same through the command."""

import hashlib
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

SCRIPT = Path(__file__).with_name("ordinary_models.py")
TOLERANCES = {
    **dict.fromkeys(["transformer", "vision_transformer", "attentions", "operations"], 1e-5),
    **dict.fromkeys(["tabular", "augmented", "resampling", "stateful", "cells"], 1e-5),
    "mixed_float16": 3e-3,
    "mixed_bfloat16": 3e-2,
    "rounding": 0,
}
ON_POCL = {"vision_transformer"}
APPLICATIONS = [
    *("EfficientNetB0", "EfficientNetV2B0", "ConvNeXtTiny", "MobileNetV2", "MobileNetV3Small"),
    *("ResNet50", "DenseNet121", "Xception", "InceptionV3", "InceptionResNetV2", "VGG16"),
    "NASNetMobile",
]


def save(folder, *names):
    python = os.environ.get("TINDRA_REFERENCE_PYTHON")
    if not python:
        pytest.skip("TINDRA_REFERENCE_PYTHON does not name a Python that has Keras and JAX")
    settings = {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
    if names[0] not in APPLICATIONS:  # Nearly all the time of a small model goes to compiling it.
        settings["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
    subprocess.run([python, SCRIPT, folder, *names], env={**os.environ, **settings}, check=True)


@pytest.fixture(scope="module")
def saved(request):
    """The folder of the small models. It is kept for next time."""
    python = os.environ.get("TINDRA_REFERENCE_PYTHON", "")
    key = hashlib.sha256(python.encode() + SCRIPT.read_bytes()).hexdigest()
    folder = request.config.cache.mkdir(f"cli-layers-{key}")
    if not (folder / "done").exists():
        save(folder, *TOLERANCES)
        (folder / "done").touch()
    return folder


def assert_predicts_alike(cli, stem, tolerance, device):
    with np.load(f"{stem}.npz") as inputs:
        flags = ("--x", ",".join(name for name in inputs if name != "y"), "--out", "p.npz")
    env = {"TINDRA_DEVICE": str(device)}
    names = cli.json("predict", f"{stem}.keras", f"{stem}.npz", *flags, env=env)["shapes"]
    with np.load(cli.folder / "p.npz") as got, np.load(f"{stem}-keras.npz") as wanted:
        for name, expected in zip(names, wanted.values(), strict=True):
            assert got[name].shape == expected.shape, name
            np.testing.assert_allclose(got[name], expected, tolerance, tolerance, err_msg=name)
    assert np.ptp(expected, axis=0).max() > 10 * tolerance, "the rows should differ"


@pytest.mark.parametrize("name", TOLERANCES)
def test_predicts_as_keras_does(cli, saved, name, device):
    if (
        str(device).startswith("opencl")
        and name not in ON_POCL
        and not os.environ.get("TINDRA_TEST_ALL")
    ):
        pytest.skip("PoCL compiles slowly; TINDRA_TEST_ALL=1 runs it")
    assert_predicts_alike(cli, saved / name, TOLERANCES[name], device)


@pytest.mark.skipif(not os.environ.get("TINDRA_TEST_ALL"), reason="TINDRA_TEST_ALL=1 runs it")
@pytest.mark.parametrize("name", APPLICATIONS)
def test_an_application_predicts_as_in_keras(cli, tmp_path, name):
    save(tmp_path, name)
    assert_predicts_alike(cli, tmp_path / name, 2e-4, "cpu")
    (tmp_path / f"{name}.keras").unlink()


@pytest.mark.parametrize("name", ["tabular", "mixed_float16"])
def test_evaluates_a_model_whose_optimizer_it_lacks(cli, saved, name):
    stem = saved / name
    result = cli("evaluate", f"{stem}.keras", f"{stem}.npz", "--x=x0", "--y=y", "--json")
    expected = json.loads(Path(f"{stem}.json").read_text())
    assert ("F1Score" in result.stderr) == (expected.pop("f1_score", None) is not None)
    assert json.loads(result.stdout)["results"] == pytest.approx(expected, TOLERANCES[name])


@pytest.mark.parametrize(
    ("name", "flags", "causes"),
    [
        ("tabular", [], ["Nadam", "--loss"]),
        ("tabular", ["--loss=mse"], ["constraint", "Keras can train it"]),
        ("mixed_float16", ["--loss=mse"], ["mixed_float16", "loss scaling", "Keras can train it"]),
        ("augmented", ["--loss=mse"], ["RandomFlip", "not supported in training"]),
        ("stateful", ["--loss=mse", "--batch-size=4"], ["stateful", "must have the 2"]),
    ],
)
def test_what_cannot_be_trained_as_in_keras_is_refused(cli, saved, tmp_path, name, flags, causes):
    stem = saved / name
    data = (f"{stem}.npz", "--x=x0", "--y=y")
    message = cli.error("train", f"{stem}.keras", *data, *flags, "--out=out.keras")
    assert all(cause in message for cause in causes), message
    assert not (tmp_path / "out.keras").exists()


@pytest.mark.parametrize("name", ["mixed_bfloat16", "stateful", "vision_transformer"])
def test_training_lowers_the_loss_and_the_result_opens(cli, saved, name):
    stem = saved / name
    data = (f"{stem}.npz", "--x=x0", "--y=y", "--loss=mse")
    before = cli.json("evaluate", f"{stem}.keras", *data)["results"]["loss"]
    cli("train", f"{stem}.keras", *data, "--epochs=40", "--learning-rate=0.01", "--out=out.keras")
    assert cli.json("evaluate", "out.keras", *data)["results"]["loss"] < 0.7 * before
