"""The runner of Keras's tests, on a few stand-ins for them."""

import re
import socket
import subprocess
import sys
from importlib.util import find_spec

import pytest

import run_keras_tests

SUITE = """
import grain, keras, pytest, socket
from conftest import skip_if_backend

class Transform(grain.MapTransform): pass

@skip_if_backend("openvino", "another backend")
def test_passes(): assert keras.backend.backend() == "tindra"
@pytest.mark.skip
def test_skipped(): pass
def test_listed(): raise ValueError("a known fault")
def test_listed_with_another_error(): raise ValueError("a new fault")
def test_listed_but_passes(): pass
def test_listed_for_another_keras(): raise ValueError("a known fault")
def test_unlisted(): raise ValueError("a known fault")
def test_uses_a_missing_library(): grain.MapDataset.source([])
def test_uses_the_network(): socket.create_connection({address})
"""
FAILURES = """
[[failure]]
tests = ["*::test_listed", "*::test_listed_with_*", "*::test_listed_but_*"]
error = "a known fault"
reason = "It is known"

[[failure]]
tests = ["*::test_listed_for_another_keras"]
error = "a known fault"
reason = "It was known"
keras = "2."
"""


@pytest.fixture
def run(tmp_path):
    def run(suite, *options):
        folder = tmp_path / "keras" / "src" / "ops"
        folder.mkdir(parents=True)
        (folder / "numpy_test.py").write_text(suite)
        (tmp_path / "known.toml").write_text(FAILURES)
        command = [sys.executable, run_keras_tests.__file__, "ops", "--tests", tmp_path]
        command += [f"--failures={tmp_path}", *options]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        row = re.search(r"^ops +(.*)", result.stdout, re.MULTILINE)
        assert row, result.stdout + result.stderr
        return result, row[1].split()

    return run


@pytest.mark.skipif(find_spec("grain") is not None, reason="Grain stands for a missing library")
def test_each_outcome_is_counted_and_only_a_listed_failure_is_forgiven(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        result, row = run(SUITE.format(address=server.getsockname()))
    assert row == ["1", "4", "1", "1", "2", "16.6%"]
    assert result.returncode == 1
    assert set(re.findall(r"^FAILED \S+::test_(\w+)", result.stdout, re.MULTILINE)) == {
        "listed_with_another_error",
        "listed_but_passes",
        "listed_for_another_keras",
        "unlisted",
    }
    assert "1 not run for lack of grain" in result.stdout
    assert "1 not run for lack of the network" in result.stdout


def test_a_sample_is_about_the_share_asked_for(run):
    suite = "import pytest\n@pytest.mark.parametrize('n', range(200))\ndef test_it(n): pass"
    result, row = run(suite, "--sample", "0.25")
    assert result.returncode == 0
    assert 30 <= int(row[0]) <= 70
