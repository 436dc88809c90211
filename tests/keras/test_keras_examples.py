"""The examples, run as users run them."""

import codecs
import re
import runpy

import numpy as np
import pytest
from keras_support import EXAMPLES, assert_same, finish, start_script

import tindra
from slow_devices import RUNS_ALL

read_tsv = runpy.run_path(str(EXAMPLES / "labelled_text.py"))["read_tsv"]
LINES = "ham\tSee you at the café\nspam\tWin £100\nham\tOn my way\nspam\tFree\n"


def run(name, device, *arguments):
    return finish(start_script(EXAMPLES / name, *arguments, TINDRA_DEVICE=device.name))


def figure(output, name):
    return float(re.search(rf"{name}: ([\d.]+)", output)[1])


def curve(output):
    return [float(loss) for loss in re.search("loss curve:(.*)", output)[1].split()]


def test_mnist_reaches_98_percent(device, data_dir):
    output = run("mnist_mlp.py", device, data_dir / "mnist.npz")
    assert figure(output, "test accuracy") >= 0.98
    if device != (cpu := tindra.Device("cpu")):
        expected = curve(run("mnist_mlp.py", cpu, data_dir / "mnist.npz"))
        assert_same(curve(output), expected, 0.005)


def test_a_convnet_reaches_99_percent(device, data_dir):
    if device.name == "cpu" and not RUNS_ALL:
        pytest.skip("it takes minutes on a CPU; TINDRA_TEST_ALL=1 runs it")
    assert figure(run("mnist_convnet.py", device, data_dir / "mnist.npz"), "test accuracy") >= 0.99


def test_sms_spam_reaches_an_auc_of_97_percent(device, data_dir):
    output = run("text_lstm.py", device, data_dir / "sms_spam" / "sms_spam.tsv")
    assert figure(output, "held-out ROC AUC") >= 0.97
    assert figure(output, "held-out average precision") >= 0.9


def test_film_reviews_are_learned_at_full_length(device, data_dir):
    output = run("text_lstm.py", device, data_dir / "polarity" / "polarity.tsv", "--epochs", 2)
    assert int(re.search(r"up to (\d+) words", output)[1]) > 2384
    assert figure(output, "held-out ROC AUC") >= 0.62  # Chance gives 0.5, give or take 0.03.


def test_docstrings_are_learned_with_no_file(device):
    assert figure(run("text_lstm.py", device), "held-out ROC AUC") >= 0.92


@pytest.mark.parametrize("name", ["mnist_mlp.py", "text_lstm.py"])
def test_a_wrong_file_gets_a_message_and_no_traceback(tmp_path, name):
    path = tmp_path / "notes.txt"
    path.write_text("Nothing to learn from\n")
    message = finish(start_script(EXAMPLES / name, path), succeeds=False)
    assert f"{path}: " in message
    assert "Traceback" not in message


def test_ranking_scores_handle_ties(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    ranking_scores = runpy.run_path(str(EXAMPLES / "text_lstm.py"))["ranking_scores"]
    y, scores = np.array([1.0, 0, 1, 0, 1]), np.array([0.9, 0.7, 0.7, 0.2, 0.1])
    assert ranking_scores(y, scores) == pytest.approx((3.5 / 6, (1 + 2 / 3 + 3 / 5) / 3))


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(LINES.encode(), id="plain"),
        pytest.param(codecs.BOM_UTF8 + LINES.replace("\n", "\r\n").encode(), id="windows"),
        pytest.param(LINES.replace("\n", "\r").encode(), id="carriage-returns"),
        pytest.param(LINES.encode("utf-16"), id="utf-16"),
        pytest.param(LINES.encode("utf-16-be"), id="utf-16-unmarked"),
        pytest.param(LINES.encode("cp1252"), id="windows-1252"),
        pytest.param(f"\nlabel\ttext\n\t\n{LINES}\n\n".encode(), id="header-and-blanks"),
        pytest.param(re.sub("[^\t\n]+", r'"\g<0>"', LINES).encode(), id="quoted"),
        pytest.param(LINES.replace("spam", " SPAM", 1).rstrip().encode(), id="untidy"),
    ],
)
def test_text_files_are_read_as_people_save_them(tmp_path, data):
    (tmp_path / "texts.tsv").write_bytes(data)
    assert read_tsv(tmp_path / "texts.tsv") == [tuple(x.split("\t")) for x in LINES.splitlines()]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINES + "ham,commas\n", "line 5: expected label<TAB>text"),
        (LINES + "\nspan\ta slip\n", "line 6: 'span' is a third label"),
        ("ham\ttext\tremark\n", "line 1: .* third column"),
        ("ham\tone\nham\ttwo\n", "two labels"),
        ("", "no lines"),
    ],
    ids=["no-tab", "third-label", "third-column", "one-label", "empty"],
)
def test_a_malformed_text_file_is_explained(tmp_path, text, message):
    (tmp_path / "texts.tsv").write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        read_tsv(tmp_path / "texts.tsv")


@pytest.mark.parametrize(
    ("name", "score"),
    [("custom_train_step.py", "variance explained"), ("custom_loop.py", "final accuracy")],
)
def test_training_code_of_ones_own_learns(device, name, score):
    assert figure(run(name, device), score) >= 0.95
