"""Files that earlier releases wrote still open whole: see tests/stored."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from saved_models import arrays_in

STORED = Path(__file__).parents[1] / "stored/format-1"


@pytest.fixture(autouse=True)
def _on_copies(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def predictions(cli, model):
    cli("predict", model, "data.npz", "--out=p.npy")
    return np.load("p.npy")


@pytest.mark.parametrize("name", ["python", "command"])
def test_the_command_predicts_as_before(cli, name):
    assert_allclose(predictions(cli, f"{name}.keras"), np.load(f"{name}.npy"), atol=1e-6)


def test_keras_predicts_as_before(python):
    script = """import keras
for name in "python", "command":
    got = keras.saving.load_model(f"{name}.keras").predict(np.load("data.npz")["x"], verbose=0)
    np.save(f"got_{name}.npy", got)"""
    python(script, {"KERAS_BACKEND": "tindra", "TINDRA_DEVICE": "cpu"})
    for name in "python", "command":
        assert_allclose(np.load(f"got_{name}.npy"), np.load(f"{name}.npy"), atol=1e-6)


def test_training_goes_on_from_the_optimizers_state(cli):
    cli("train", "command.keras", "data.npz", "--batch-size=1000", "--out=out.keras")
    before, after = arrays_in("command.keras"), arrays_in("out.keras")
    steps = after["optimizer/vars/0"]
    assert steps == before["optimizer/vars/0"] + 1 > 1
    # Adam's two moments of the embedding. The first tells the step's gradient, and so the second.
    (m, v), (new_m, new_v) = (
        [arrays[f"optimizer/vars/{i}"].astype("float64") for i in (2, 3)]
        for arrays in (before, after)
    )
    gradient = (new_m - 0.9 * m) / 0.1
    assert np.abs(v).max() > 0
    assert_allclose(new_v, 0.999 * v + 0.001 * gradient**2, rtol=1e-3)
    rate = 1e-3 * np.sqrt(1 - 0.999**steps) / (1 - 0.9**steps)
    table = "layers/embedding/vars/0"
    assert_allclose(after[table], before[table] - rate * new_m / (np.sqrt(new_v) + 1e-7), atol=1e-7)


def test_a_killed_run_resumes(cli):
    words = "train python.keras data.npz --epochs 400 --seed 1 --checkpoint checkpoint.keras"
    assert "resuming from checkpoint.keras" in cli(*words.split(), "--out=out.keras").stderr
    assert_allclose(predictions(cli, "out.keras"), np.load("checkpoint.npy"), atol=1e-4)


def test_a_pickled_fit_has_its_draws_and_summary():
    fit, draws = pickle.loads(Path("fit.pickle").read_bytes()), np.load("fit.npy")
    assert_array_equal(fit.draws["x"], draws)
    assert_allclose(fit.summary()["mean"], draws.mean(axis=(0, 1)).ravel())


def test_a_report_is_compared(cli):
    report = json.loads(Path("bench.json").read_text())
    (run,) = report["runs"]
    fastest = min(run["step_seconds"])
    run["step_seconds"] = [10 * each for each in run["step_seconds"]]
    Path("slow.json").write_text(json.dumps(report))
    assert not cli.json("bench", "--compare", "bench.json", "bench.json")["regression"]
    step = cli.json("bench", "--compare", "bench.json", "slow.json", code=3)["phases"][-1]
    assert (step["before"], step["after"]) == pytest.approx((fastest, 10 * fastest))
