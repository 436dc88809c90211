"""Columns are matched by name, and inputs are paired with the targets of their own split."""

import csv
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

MAKE = """
import keras, numpy as np
def save(name, weights, shape=None, layer="out"):
    weights = np.array(weights, "float32")
    last = keras.layers.Dense(weights.shape[1], use_bias=False, name=layer)
    first = [keras.layers.Reshape((-1, 1)), keras.layers.SimpleRNN(1, None, use_bias=False)]
    model = keras.Sequential([keras.Input(shape or weights.shape[:1]), *first * bool(shape), last])
    model.set_weights([np.ones((1, 1)), np.full((1, 1), 10.0)] * bool(shape) + [weights])
    model.compile(keras.optimizers.SGD(0.0), "mse")
    model.save(name)
save("sum.keras", [[1], [10], [100]])
save("same.keras", np.eye(2))
save("digits.keras", [[1]], shape=(None,))
save("formula.keras", [[1]], layer="=1+1")
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    settings = {**os.environ, "KERAS_BACKEND": "tindra", "TINDRA_DEVICE": "cpu"}
    subprocess.run([sys.executable, "-c", MAKE], cwd=folder, env=settings, check=True)
    return folder


@pytest.fixture(autouse=True)
def _beside_the_models(models, tmp_path, monkeypatch):
    shutil.copytree(models, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def table(text, name="in.csv", encoding="utf-8"):
    """Rows are parted by slashes."""
    Path(name).write_text(text.replace("/", "\n") + "\n", encoding)
    return name


def train(cli, text, *flags, model="sum.keras"):
    return cli.json("train", model, table(text, "train.csv"), "--out=named.keras", *flags)


def predict(cli, text, *flags, encoding="utf-8"):
    cli("predict", "named.keras", table(text, encoding=encoding), "--out=p.npy", *flags)
    return np.load("p.npy").ravel().tolist()


def refusal(cli, text, *flags, encoding="utf-8"):
    return cli.error(
        "predict", "named.keras", table(text, encoding=encoding), "--out=p.npy", *flags
    )


def test_columns_are_found_in_any_order_and_letter_case(cli):
    train(cli, "y,age,été,size/321,1,2,3", "--y=Y")
    for text, flags in [
        ("size,age,été/3,1,2", ""),
        ("ÉTÉ;Size;AGE/2;3;1", ""),
        ("id,size,y,été,age/ann,3,0,2,1", ""),
        ("# size été age/3 2 1", ""),
        ("size,age,été/3,1,2", "--x size,été,age"),
        ("size,age,été/3,1,2", "--x 1,2,3"),
        ("volume,age,été/3,1,2", "--x age,été,volume"),
        ("size,age,été/1,2,3", "--by-position"),
        ("1,2,3", ""),
    ]:
        assert predict(cli, text, *flags.split()) == [321], text
    assert predict(cli, "ÉTÉ,size,age/2,3,1", "--encoding=cp1252", encoding="cp1252") == [321]
    assert "--encoding" in refusal(cli, "été,size,age/2,3,1", encoding="cp1252")
    assert "no single one is 'size'" in refusal(cli, "age,été,volume/1,2,3")
    assert "no single one is 'age'" in refusal(cli, "Age,AGE,été,size/1,1,2,3")
    assert "no single one is 'age'" in refusal(cli, "age,été,size,id/1,2,3,4", "--ignore=age")
    assert "is given 'size', 'age', 'x'" in refusal(cli, "size,age,x/3,1,2", "--x=size,age,x")


def test_names_that_are_numbers_or_differ_only_in_case(cli):
    train(cli, "7,8,9,0/1,2,3,321", "--header", "--y=0")
    assert predict(cli, "9,7,8/3,1,2") == predict(cli, "1,2,3") == [321]
    train(cli, "k,K,c,y/1,2,3,321", "--y=y")
    assert predict(cli, "K,C,k/2,3,1") == [321]


def test_a_sequence_may_change_its_length_but_not_its_order(cli):
    train(cli, "t1,t2,y/1,2,12", "--y=y", model="digits.keras")
    assert predict(cli, "t2,t1/2,1") == [12]
    assert predict(cli, "t1,t2,t3/1,2,3") == [123]
    assert "was trained on" in refusal(cli, "t3,t2,t1/3,2,1")


def test_targets_and_validation_files_go_by_name_too(cli):
    held_out = table("Q,b,P,a/4,2,3,1", "held_out.csv")
    flags = ["--x=1,2", "--y=3,4", "--validation-data", held_out]
    result = train(cli, "a,b,p,q/1,2,1,2", *flags, model="same.keras")
    assert result["history"] == [{"loss": 0, "val_loss": 4}]
    inputs, targets = table("b,a/2,1", "x.csv"), table("q,p/4,3", "y.csv")
    for words in [held_out], [held_out, "--y=q,p"], [inputs, targets]:
        assert cli.json("evaluate", "named.keras", *words)["results"] == {"loss": 4}


def test_an_autoencoder_has_its_inputs_as_targets(cli):
    train(cli, "a,b/1,2", "--x=a,b", "--y=a,b", model="same.keras")
    assert cli.json("evaluate", "named.keras", table("b,a/2,1"))["results"] == {"loss": 0}


def test_the_names_are_a_versioned_addition_that_further_training_keeps(cli):
    def addition(path):
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("metadata.json"))["tindra"]

    np.savez("bare.npz", x=[[1, 2, 3]], y=[321])
    cli("train", "sum.keras", "bare.npz", "--out=bare.keras")
    assert addition("bare.keras")["version"] == 1
    train(cli, "a,b,c,y/1,2,3,321", "--y=y")
    cli("train", "named.keras", "bare.npz", "--out=again.keras")
    assert addition("again.keras")["version"] == 2
    assert addition("again.keras")["columns"] == {"inputs": ["a", "b", "c"], "targets": ["y"]}


def test_plain_keras_opens_a_model_with_names(cli):
    python = os.environ.get("TINDRA_REFERENCE_PYTHON")
    if not python:
        pytest.skip("TINDRA_REFERENCE_PYTHON does not name a Python that has Keras and JAX")
    train(cli, "a,b,c,y/1,2,3,321", "--y=y")
    script = "import keras; print(keras.saving.load_model('named.keras').get_weights()[0].sum())"
    settings = {**os.environ, "KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
    assert float(subprocess.check_output([python, "-c", script], env=settings)) == 111


def test_a_layers_name_is_no_formula(cli):
    cli("predict", "formula.keras", table("a/-5"), "--out=p.csv")
    assert list(csv.reader(Path("p.csv").read_text().splitlines())) == [["'=1+1"], ["-5"]]


def save_splits(path, names):
    """The loss is 0 only where inputs meet the targets that have the same number."""
    arrays = {name: int(number) for name, number in (each.split("=") for each in names.split())}
    np.savez(path, **{name: np.full((2, 2), float(number)) for name, number in arrays.items()})


@pytest.mark.parametrize(
    ("names", "flags"),
    [
        ("x_val=1 y_val=1 x_test=2 y_test=2", "--x x_val"),
        ("x_val=1 y_val=1 x_test=2 y_test=2", "--y y_val"),
        ("X_valid=1 Y_val=1 x_test=2 y_test=2", "--x X_valid"),
        ("trainX=1 trainY=1 x=2 y=2", "--x trainX"),
        ("x_2020=1 y_2020=1 x_test=2 y_test=2", "--x x_2020"),
        ("x=1 y=1 y_test=2", ""),
        ("x_test=1 y=1", ""),
        ("x_val=1 y_test=1 x_test=2", "--x x_val --y y_test"),
    ],
)
def test_targets_follow_the_split_of_the_inputs(cli, names, flags):
    save_splits("d.npz", names)
    assert cli.json("evaluate", "same.keras", "d.npz", *flags.split())["results"] == {"loss": 0}


@pytest.mark.parametrize(
    ("names", "flags"),
    [
        ("x_val=1 x_test=2 y_test=2", "--x x_val"),
        ("x_test=1 x=2 y=2", ""),
        ("x=1 y_train=1 y_test=2", ""),
        ("val_images=1 x_test=2 y_test=2", "--x val_images"),
        ("x_2020=1 x_test=2 y_test=2", "--x x_2020"),
    ],
)
def test_another_splits_targets_are_refused(cli, names, flags):
    save_splits("d.npz", names)
    assert "not of one split" in cli.error(
        "evaluate", "same.keras", "d.npz", *flags.split(), code=2
    )


def test_splits_are_paired_in_validation_and_across_files(cli):
    words = ["train", "same.keras", "d.npz", "--validation-data=d.npz", "--out=out.keras"]
    save_splits("d.npz", "x_train=1 y_train=1 x_val=2 x_test=3 y_test=3")
    assert "'x_val' and the targets 'y_test'" in cli.error(*words, code=2)
    save_splits("d.npz", "x_train=1 y_train=1 x_val=2 y_val=2 x_test=3 y_test=3")
    for flag in "--y=y_train", "--validation-x=x_test":
        assert cli.json(*words, flag)["history"] == [{"loss": 0, "val_loss": 0}]
    np.save("x_val.npy", np.full((2, 2), 2.0))
    assert cli.json("evaluate", "same.keras", "x_val.npy", "d.npz")["results"] == {"loss": 0}
    save_splits("x.npz", "x_val=2")
    save_splits("y.npz", "y_test=3")
    assert "not of one split" in cli.error("evaluate", "same.keras", "x.npz", "y.npz", code=2)
