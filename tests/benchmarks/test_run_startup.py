"""The start-up benchmark's verdicts, and its behaviour with and without its programs."""

import json
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import pytest

from startup_report import Row, Target, table
from startup_rig import NotMeasuredError, Rig

RUNNER = Path(__file__).resolve().parents[2] / "benchmarks/run_startup.py"


@pytest.mark.parametrize(
    ("ours", "peer", "target", "verdict"),
    [
        ([0.1, 0.3, 9], [0.24], Target(ratio=1.3), "met"),
        ([0.32], [0.24], Target(ratio=1.3), "missed"),
        ([1.7], [0.3], Target(extra_seconds=1.5), "met"),
        ([1.9], [0.3], Target(extra_seconds=1.5), "missed"),
        ([0.9], [4], Target(seconds=1, ratio=0.2), "missed"),
        ([1.1], [40], Target(seconds=1, ratio=0.2), "missed"),
        ([0.9], "no torch", Target(seconds=1, ratio=0.2), "unknown"),
        ([1.4], "no JAX", Target(seconds=1.5), "met"),
        ("failed", [22], Target(seconds=1.5), "unknown"),
        ([1], [1], None, "-"),
    ],
)
def test_verdicts(ours, peer, target, verdict):
    row = Row("measure", ours, "peer", peer, target)
    assert row.verdict() == verdict
    text = table([row])
    assert text.splitlines()[2].endswith(f"| {verdict} |")
    assert all(reason in text for reason in (ours, peer) if isinstance(reason, str))


def test_turns_alternate_skip_the_warm_up_and_outlive_a_failure(tmp_path):
    def absent():
        raise NotMeasuredError("absent")

    count = iter(range(10)).__next__
    rig = Rig(Namespace(device="cpu", repeats=2), tmp_path)
    assert rig.take_turns(count, absent, count) == [[2, 4], "absent", [3, 5]]


def test_a_missing_program_fails_the_run_and_loses_no_other_row(tmp_path):
    path = tmp_path / "rows.json"
    flags = ["--repeats=2", f"--build={tmp_path}", f"--json={path}"]
    command = [sys.executable, RUNNER, "start", "import", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert f"{tmp_path}/cli/tindra" in done.stdout
    start, *imports = json.loads(path.read_text())["rows"]
    assert start["peer"] == "it needs --device cuda"
    assert [(len(row["tindra"]), len(row["peer"])) for row in imports] == [(2, 2), (2, 2)]
