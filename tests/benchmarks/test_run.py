"""The benchmark's driver and chart, on a worker whose engine is simulated."""

import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import chart
import run
from report import Run
from timing import Measurement
from workloads import WORKLOADS

# The real worker around an engine that raises on 128 units, dies on 256 and hangs on 512.
WORKER = """
import json, os, pathlib, sys, time
sys.path.insert(0, {folder!r})
import worker

class Trainer:
    note, loss = "", 0.5

    def __init__(self, job, workload, data):
        if workload.units == 128:
            raise RuntimeError("out of memory")
        if workload.units == 256:
            os._exit(3)
        if workload.units == 512:
            time.sleep(600)
        self.version, self.length = str(os.getpid()), workload.length

    def train(self, steps, stop):
        ends = []
        while not (ends and stop(ends)):
            ends.append(len(ends) * steps * self.length * 1e-6)
        return ends

    def peak_bytes(self):
        return self.length

worker._trainer = Trainer
worker.main(worker.Job(**json.loads(sys.argv[1])), pathlib.Path(sys.argv[2]))
"""


@pytest.fixture
def benchmark(tmp_path, monkeypatch):
    script, results = tmp_path / "simulated.py", tmp_path / "results.json"
    script.write_text(WORKER.format(folder=str(run.WORKER.parent)))
    monkeypatch.setattr(run, "WORKER", script)
    monkeypatch.setattr(run, "has_packages", lambda *_: True)

    def measure(engine, *arguments):
        options = ["--engines", engine, "--json", str(results)]
        monkeypatch.setattr(sys, "argv", ["run.py", *arguments, *options])
        run.main()
        return {name: outcomes[engine] for name, outcomes in Run.load(results).results.items()}

    return measure


def test_one_process_reports_no_figure_of_another_workload(benchmark):
    first, second = benchmark("tindra", "lstm-64", "lstm-1024", "--one-process").values()
    assert first.version == second.version
    assert (first.engine_bytes, second.engine_bytes) == (200, None)
    assert second.step_milliseconds[0] == pytest.approx(0.128)
    for result in (first, second):
        assert (result.first_step_seconds, result.process_bytes) == (None, None)


def test_a_failure_loses_no_other_workload(benchmark):
    names = ["lstm-64", "lstm-128", "lstm-256", "lstm-peephole", "lstm-dropout", "lstm-1024"]
    results = benchmark("torch-eager", *names, "--one-process")
    assert isinstance(results["lstm-64"], Measurement)
    assert results["lstm-128"] == "failed with status 1: RuntimeError: out of memory"
    assert results["lstm-256"].startswith("failed with status 3")
    assert results["lstm-peephole"] == "not run: torch.nn.LSTM has no peepholes"
    assert results["lstm-dropout"] == "not run: torch.nn.LSTM has no recurrent dropout"
    assert results["lstm-1024"].engine_bytes == 128


def test_a_workload_that_hangs_is_given_up(benchmark):
    results = benchmark("jax", "lstm-512", "--timeout", "0.2")
    assert results == {"lstm-512": "failed: not done within --timeout 0.2"}


def test_variants_are_reported_relative_to_the_baseline(benchmark, capsys):
    benchmark("tindra", "lstm-long", "lstm")
    assert "- lstm-long: 10.00x the time, 10.00x the engine memory" in capsys.readouterr().out


def test_tf32_is_refused_on_the_cpu(benchmark, capsys):
    with pytest.raises(SystemExit):
        benchmark("tindra", "--precision", "tf32")
    assert "needs --device cuda" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["lstm", "lstm-64"])
def test_rows_are_padded_on_the_left(name):
    workload = replace(WORKLOADS[name], batches=2)
    ids, labels = workload.data()
    assert ids.shape == (len(labels), workload.length) == (2 * workload.batch, workload.length)
    present = ids != 0
    assert np.all(present[:, 1:] >= present[:, :-1])
    assert present.sum(axis=1).min() >= workload.shortest
    assert present.all() != workload.is_padded


def measured(milliseconds, note=""):
    return Measurement("1", note, None, 1, [milliseconds], 0.5, None, None)


def test_the_chart_merges_runs_and_escapes_their_text():
    machine = 'A <card> & "more"'
    peers = {"torch-graph": measured(8, "no <mask>"), "jax": "not run: no JAX"}
    runs = [
        Run("cuda", "float32", machine, {"lstm": peers, "gru": peers}),
        Run("cuda", "float32", machine, {"lstm": {"tindra": measured(2)}}),
        Run("cuda", "float32", machine, {"lstm-dropout": {"tindra": measured(3)}}),
        Run("cuda", "tf32", machine, {"lstm": {"tindra": measured(1)}}),
    ]
    root = ElementTree.fromstring(chart.draw(runs))
    texts = {element.text for element in root.findall("{*}text")}
    assert texts >= {
        f"GPU, float32: {machine}",
        f"GPU, TF32: {machine}",
        "8.00 ms (4.00\u00d7)",
        "3.00 ms (1.50\u00d7 lstm)",
        "* PyTorch, CUDA graph: no <mask>.",
    }
    assert not texts & {"gru", "Keras on JAX"}
    widths = [float(bar.get("width")) for bar in root.findall("{*}rect")[1:4]]
    assert [width / widths[0] for width in widths] == [1, 4, 1.5]


def test_the_chart_needs_tindra():
    with pytest.raises(ValueError, match="no workload"):
        chart.draw([Run("cpu", "float32", "", {"lstm": {"jax": measured(1)}})])
