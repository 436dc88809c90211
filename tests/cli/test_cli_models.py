"""`tindra train`, `evaluate` and `predict`, against Keras on JAX."""

import io
import os
import subprocess
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("expected")

LOSS = ["--loss", "sparse_categorical_crossentropy"]
IN_ORDER = ["--batch-size", 16, "--no-shuffle"]


def saved_arrays(path):
    arrays = {}

    def keep(name, item):
        if isinstance(item, h5py.Dataset) and name.startswith(("layers", "optimizer")):
            arrays[name] = item[()]

    with zipfile.ZipFile(path) as file, h5py.File(io.BytesIO(file.read("model.weights.h5"))) as h5:
        h5.visititems(keep)
    return arrays


def assert_same_model(path, other, tolerance=0):
    ours, theirs = saved_arrays(path), saved_arrays(other)
    assert ours.keys() == theirs.keys()
    for name, array in ours.items():
        np.testing.assert_allclose(array, theirs[name], rtol=0, atol=tolerance, err_msg=name)


def assert_history(result, history):
    assert result["history"][0].keys() == history.keys()
    for name, values in history.items():
        assert [logs[name] for logs in result["history"]] == pytest.approx(values, abs=1e-4)


def save_table(path, part, header="label,a,b,c,d"):
    data = np.load("data.npz")
    table = np.column_stack([data[f"y_{part}"], data[f"x_{part}"]])
    np.savetxt(path, table, delimiter=",", header=header, comments="")


def test_predict(cli, expected):
    result = cli.json("predict", "compiled.keras", "data.npz", "--out=p.npy", "--batch-size=5")
    assert result == {"out": "p.npy", "rows": 16, "shapes": {"class": [16, 3]}}
    np.testing.assert_allclose(np.load("p.npy"), expected["predictions"], atol=1e-6)


def test_evaluate_on_each_format(cli, expected):
    data = np.load("data.npz")
    np.save("x.npy", data["x_test"])
    np.save("y.npy", data["y_test"])
    np.savetxt("y.csv", data["y_test"], "%d")
    np.savez("bare.npz", data["x_test"], data["y_test"])
    save_table("test.csv", "test")
    for words in ["data.npz", "bare.npz", "x.npy y.npy", "x.npy y.csv", "test.csv --y label"]:
        result = cli.json("evaluate", "compiled.keras", *words.split())
        assert result == {"rows": 16, "results": pytest.approx(expected["results"], abs=1e-5)}
    text = cli("evaluate", "uncompiled.keras", "data.npz", *LOSS, "--metrics=accuracy").stdout
    printed = {name: float(value) for name, value in map(str.split, text.splitlines())}
    assert printed == pytest.approx({"rows": 16, **expected["results"]}, abs=1e-5)


def test_from_logits_reaches_the_loss(cli, expected):
    logits, labels = np.array(expected["predictions"]), np.load("data.npz")["y_test"]
    loss = np.mean(np.log(np.exp(logits).sum(axis=1)) - logits[range(16), labels])
    result = cli.json("evaluate", "uncompiled.keras", "data.npz", *LOSS, "--from-logits")
    assert result["results"]["loss"] == pytest.approx(loss, abs=1e-5)


def test_several_inputs_and_outputs(cli, expected):
    cli("predict", "pair.keras", "pair.npz", "--out", "p.npz")
    outputs, data = np.load("p.npz"), np.load("pair.npz")
    np.testing.assert_allclose([outputs["a"], outputs["b"]], expected["pair"], atol=1e-5)
    result = cli.json("evaluate", "pair.keras", "pair.npz", "--loss=mse", "--y=b,a")
    errors = np.square(np.array(expected["pair"]) - [data["b"], data["a"]])
    assert result["results"]["loss"] == pytest.approx(errors.mean(axis=(1, 2)).sum(), rel=1e-5)


def test_train_with_a_split_and_class_weights(cli, expected):
    before = Path("compiled.keras").read_bytes()
    flags = ["--epochs=3", "--validation-split=0.25", "--class-weight=2=4", *IN_ORDER]
    result = cli.json("train", "compiled.keras", "data.npz", "--out=out.keras", *flags)
    assert_history(result, expected["split"])
    assert_same_model("out.keras", "split.keras", 1e-5)
    assert Path("compiled.keras").read_bytes() == before


@pytest.mark.parametrize(
    "data", ["data.npz --validation-data data.npz", "train.csv --validation-data test.csv --y 1"]
)
def test_train_an_uncompiled_model_until_it_stops_gaining(cli, expected, data):
    save_table("train.csv", "train")
    save_table("test.csv", "test")
    flags = ["--optimizer=sgd", "--learning-rate=2", "--class-weight=balanced", *LOSS, *IN_ORDER]
    flags += ["--epochs=50", "--early-stopping=2", "--out=out.keras"]
    result = cli.json("train", "uncompiled.keras", *data.split(), *flags)
    assert result["epochs"] < 50
    assert_history(result, expected["stopped"])
    assert_same_model("out.keras", "stopped.keras", 1e-3)


def test_the_seed_decides_the_bits(cli):
    def train(seed, model="dropout.keras"):
        cli("train", model, "data.npz", *LOSS, "--seed", seed, "--out=out.keras")
        return saved_arrays("out.keras")["layers/dense/vars/0"].tobytes()

    assert train(1) == train(1) != train(2)
    Path("out.keras").rename("ours.keras")
    assert train(3, "ours.keras") == train(3, "ours.keras") != train(4, "ours.keras")


def test_a_killed_run_resumes_to_the_same_bits(cli):
    words = ["train", "dropout.keras", "data.npz", *LOSS, "--epochs=10", "--batch-size=16"]
    whole = cli.json(*words, "--out=whole.keras")
    words += ["--out=out.keras", "--checkpoint=run.keras", "--checkpoint-every=3"]
    os.mkfifo("out.keras")  # Nobody reads it, so the run cannot end before it is killed.
    with subprocess.Popen([cli.path, *words, "--device=cpu"], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not Path("run.keras").exists():
            os.sched_yield()
        process.kill()
    Path("out.keras").unlink()
    assert "run.keras" in cli.error(*words, "--batch-size=8")
    assert "another seed" in cli.error(*words, "--seed=5")
    assert cli.json(*words)["history"] == whole["history"]
    assert_same_model("out.keras", "whole.keras")
    assert not Path("run.keras").exists()


def test_a_ruined_run_saves_nothing(cli):
    np.savez("bad.npz", x=np.full((4, 4), np.nan), y=np.zeros(4))
    Path("out.keras").write_text("an earlier model")
    message = cli.error("train", "compiled.keras", "bad.npz", "--out=out.keras", "--epochs=9")
    assert "nan in epoch 1" in message
    assert Path("out.keras").read_text() == "an earlier model"
    flags = ["--out=out.keras", "--validation-data=bad.npz", "--early-stopping=1"]
    assert "the val_loss is" in cli.error("train", "compiled.keras", "data.npz", *flags)


def test_doubtful_labels_are_pointed_out(cli):
    words = ["train", "compiled.keras", "data.npz", "--out=out.keras"]
    assert "class 7, which no" in cli(*words, "--class-weight=0=2,7=3").stderr
    np.savez("signs.npz", x=np.zeros((2, 4)), y=[[-1, 1, 1]] * 2)
    words[2] = "signs.npz"
    assert "these are from -1 to 1" in cli(*words, "--loss=bce").stderr


TRAIN = "train compiled.keras data.npz --out out.keras"
MISTAKES = [
    ("train compiled.keras data.npz", 2, "--out is required"),
    (f"{TRAIN} --out ./compiled.keras", 2, "would overwrite compiled.keras"),
    (f"{TRAIN} --out link.keras", 2, "would overwrite compiled.keras"),
    (f"{TRAIN} --checkpoint compiled.keras", 2, "would overwrite compiled.keras"),
    (f"{TRAIN} --checkpoint ./out.keras", 2, "must differ from --out"),
    (f"{TRAIN} --checkpoint split.keras", 1, "split.keras"),
    (f"{TRAIN} --out model.KERAS", 2, "ends in '.keras'"),
    (f"{TRAIN} --out none/out.keras", 1, "folder does not exist"),
    (f"{TRAIN} --optimizer sgd", 2, "--optimizer needs --loss"),
    (f"{TRAIN} --metrics auc", 2, "--metrics needs --loss"),
    (f"{TRAIN} --loss xyzzy", 2, "xyzzy"),
    (f"{TRAIN} --class-weight 0=1,0=2", 2, "not '0=2'"),
    (f"{TRAIN} --class-weight 1=-2", 2, "not '1=-2'"),
    (f"{TRAIN} --device xyzzy", 1, "xyzzy"),
    (f"{TRAIN} --x x_train --y y_test", 1, "64 rows of inputs, and there are 16 of targets"),
    (f"{TRAIN} --ignore a", 2, "is not CSV"),
    (f"{TRAIN} --validation-split 0.1 --validation-data data.npz", 2, "not both"),
    (f"{TRAIN} --x x_train --y y_train --validation-data data.npz", 2, "rows that are trained on"),
    ("train uncompiled.keras data.npz --out out.keras", 2, "give one with --loss"),
    ("train compiled.keras a.csv --out out.keras", 2, "say with --y"),
    ("train compiled.keras a.csv --out out.keras --y 1 --validation-data b.csv", 1, "is 'c'; name"),
    ("evaluate compiled.keras a.csv --y kind", 1, "no column 'kind'; it has 'label', 'a'"),
    ("evaluate compiled.keras a.csv --y label --x 1,a,b,c", 2, "'label' is in both"),
    ("evaluate compiled.keras x.npy", 2, "give the targets' file too"),
    ("evaluate data.npz compiled.keras", 1, "not a .keras file"),
    ("predict compiled.keras a.csv --out p.csv", 1, "--x or --ignore"),
    ("predict compiled.keras a.csv --out a.csv", 2, "would overwrite a.csv"),
    ("predict pair.keras pair.npz --out p.csv", 2, "must be an .npz"),
    ("predict pair.keras x.npy --out p.npz", 2, "put them in an .npz"),
]


@pytest.mark.parametrize(("line", "code", "cause"), MISTAKES)
def test_a_mistake_is_explained_before_any_work_and_changes_no_file(cli, line, code, cause):
    save_table("a.csv", "train")
    save_table("b.csv", "test", header="label,b,a,e,d")
    np.save("x.npy", np.zeros((2, 4)))
    Path("link.keras").symlink_to("compiled.keras")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli(*line.split(), code=code)
    assert cause in result.stderr
    assert result.stdout == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
