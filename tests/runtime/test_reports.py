"""`explain`, TINDRA_EXPLAIN and TINDRA_PROFILE."""

import itertools
import json
import re
from collections import Counter

import numpy as np
import pytest

import tindra as t
from processes import run_process

STEP = """
import numpy as np
import tindra as t

def step(x, w, v):
    return t.scan(lambda c, _: (t.tanh(c @ v), None), t.exp(x @ w), length=5, fuse=False)[0]

arguments = [t.asarray(np.ones(shape, "float32")) for shape in [(4, 6), (6, 8), (8, 8)]]
f = t.jit(step)
"""


def spans(path):
    return [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == "X"]


@pytest.mark.parametrize("wrap", [t.jit, lambda f: f])
def test_explain_shows_choices_kernels_and_memory_and_runs_nothing(device, wrap):
    w = t.Variable(np.ones((16, 32), "float32"))

    def step(x, rate):
        y = t.tanh(x @ w.value)
        w.assign(w.value * rate)
        return y

    before = device.statistics().launches
    text = t.explain(wrap(step), np.ones((8, 16), "float32"), rate=0.5)
    assert device.statistics().launches == before
    assert np.all(np.asarray(w.value) == 1)
    assert f"on {device.name} for float32(8, 16)" in text
    assert re.search(r"Implementations\n  matmul .*: \w+", text)
    assert "matmul float32(8, 16) @ (16, 32)" in text
    assert re.search(r"arguments +512 bytes\n +variables +2.0 KiB\n +results +1.0 KiB", text)


def test_explain_lists_the_launches_that_a_run_makes(device):
    f = t.jit(lambda x, ids: (t.sum(x), t.max(x, axis=1), t.segment_sum(x, ids, 300)))
    arguments = t.asarray(np.ones((5000, 4), "float32")), t.asarray(np.zeros(5000, "int32"))
    listed = re.findall(r"^ +(\d+)  ", t.explain(f, *arguments), re.MULTILINE)
    before = device.statistics().launches
    f(*arguments)
    assert list(map(int, listed)) == list(range(1, device.statistics().launches - before + 1))


def test_explain_refuses_what_is_not_a_function():
    with pytest.raises(TypeError, match="explain: received int"):
        t.explain(3)


def test_the_variable_explains_each_program_once_and_trivial_ones_in_a_line(monkeypatch, capfd):
    product, trivial = t.jit(lambda x: x @ x), t.jit(lambda x: x + 1)
    x = t.asarray(np.ones((4, 4), "float32"))
    t.current_device()
    capfd.readouterr()
    monkeypatch.setenv("TINDRA_EXPLAIN", "1")
    product(x), product(x)
    assert capfd.readouterr().err == f"tindra: {t.explain(product, x)}\n"
    trivial(x)
    assert capfd.readouterr().err.count("\n") == 1
    monkeypatch.setenv("TINDRA_EXPLAIN", "0")
    product(x[:2, :2])
    assert not capfd.readouterr().err


def test_a_profile_has_a_span_for_every_launch(device, tmp_path):
    path = tmp_path / "trace.json"
    path.write_text("stale" * 100_000)
    # Later calls are replayed, and nothing waits for the last.
    script = STEP + "print(f(*arguments)[0, 0].item())\nfor _ in range(6): f(*arguments)"
    result = run_process(script, device.name, TINDRA_PROFILE=str(path))
    assert result.returncode == 0, result.stderr
    assert float(result.stdout) == pytest.approx(1, abs=1e-5)
    events = spans(path)
    calls = Counter(event["name"] for event in events)
    assert [n for name, n in calls.items() if "(4, 6) @ (6, 8)" in name] == [7]
    assert [n for name, n in calls.items() if "(4, 8) @ (8, 8)" in name] == [35]
    assert all(event["dur"] >= 0 for event in events)
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(events))
    assert f"in {len(events)} calls on {device.name}" in result.stderr
    assert all(name in result.stderr for name in calls)


def test_a_long_profile_is_cut_but_counts_on(tmp_path):
    path = tmp_path / "trace.json"
    script = "import tindra as t; v = t.Variable(0); t.jit(lambda: v.assign(v.value + 1))"
    result = run_process(script + ".repeat(250_000)", TINDRA_PROFILE=str(path))
    assert len(spans(path)) == 200_000
    assert "is cut after 200000 calls" in result.stderr
    assert re.search(r" 250000  \d+\.1 \[add\]", result.stderr)


def test_an_unwritable_profile_is_an_error_at_the_start(tmp_path):
    result = run_process(
        STEP + "print('started')", TINDRA_PROFILE=str(tmp_path / "absent" / "trace.json")
    )
    assert result.returncode != 0
    assert not result.stdout
    assert re.search("TINDRA_PROFILE: cannot write to .*absent.*No such file", result.stderr)


def test_children_leave_their_parents_profile_alone(tmp_path):
    path = tmp_path / "trace.json"
    script = f"""{STEP}
import os, subprocess, sys
f(*arguments)
if os.fork() == 0:
    f(*arguments)
    sys.exit()
os.wait()
subprocess.run([sys.executable, "-c", "import tindra as t; print(t.cos(t.asarray(1.0)))"])
assert os.path.getsize({str(path)!r}) == 0
"""
    result = run_process(script, TINDRA_PROFILE=str(path))
    assert result.returncode == 0, result.stderr
    assert sum("(4, 6) @" in event["name"] for event in spans(path)) == 1
    [spawned] = tmp_path.glob("trace.*.json")
    assert "cos" in spans(spawned)[0]["name"]
