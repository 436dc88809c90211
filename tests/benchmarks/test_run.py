"""The benchmark's driver and chart, on a worker whose engine is simulated."""

import argparse
import sys
from dataclasses import replace
from itertools import groupby
from xml.etree import ElementTree

import numpy as np
import pytest

import chart
import run
from report import Run, against_best_peer
from timing import Measurement
from workloads import ORDINARY, WORKLOADS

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
        with open({events!r}, "a") as events:
            print(self.length, file=events)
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
    script.write_text(WORKER.format(folder=str(run.WORKER.parent), events=str(tmp_path / "events")))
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


def test_side_by_side_all_are_warm_before_each_is_timed_alone(benchmark, tmp_path):
    names = ["lstm-64", "lstm-256", "lstm-1024", "lstm"]
    results = benchmark("jax", *names, "--side-by-side", "3")
    assert results.pop("lstm-256").startswith("failed with status 3")
    for name, result in results.items():
        assert (result.first_step_seconds, result.process_bytes) == (None, None)
        assert result.engine_bytes == WORKLOADS[name].length
    lengths = (tmp_path / "events").read_text().split()
    assert set(lengths[:2]) == {"200", "128"}
    assert [length for length, _ in groupby(lengths[2:])] == ["200", "128", "2384"]


def test_side_by_side_one_that_never_warms_is_given_up(benchmark):
    results = benchmark("jax", "lstm-512", "--side-by-side", "2", "--timeout", "0.2")
    assert results == {"lstm-512": "failed: not done within --timeout 0.2"}


def test_only_transformers_are_compiled(benchmark):
    assert benchmark("torch-compile", "tagger", "convlstm") == {
        "tagger": "not run: it is for the Transformers",
        "convlstm": "not run: it is written only in Keras",
    }


@pytest.mark.parametrize(
    ("precision", "expected"),
    [
        ("default", (None, None)),
        ("float32", ("float32", "highest")),
        ("tf32", ("tf32", "tensorfloat32")),
    ],
)
def test_the_shell_does_not_choose_the_precision(precision, expected, monkeypatch, tmp_path):
    names = "TINDRA_MATMUL_PRECISION", "JAX_DEFAULT_MATMUL_PRECISION"
    for name in names:
        monkeypatch.setenv(name, "other")
    options = argparse.Namespace(device="cuda", precision=precision, warm_cache=False)
    assert tuple(map(run.environment("jax", options, tmp_path).get, names)) == expected


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_ordinary_workloads_run_by_default_on_a_gpu(device, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["run.py", "--device", device])
    options = run.parse_options()
    assert options.precision == "default"
    assert {name in options.workloads for name in ORDINARY} == {device == "cuda"}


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


def test_the_summary_takes_the_fastest_peer_and_names_those_that_failed():
    results = {
        "vit": {"tindra": measured(4), "jax": measured(2), "torch-graph": measured(3)},
        "gpt": {"tindra": measured(2), "jax": measured(6), "torch-compile": "failed: no memory"},
        "gpt-bf16": {"tindra": measured(1), "torch-graph": measured(8), "jax": "not run: no JAX"},
        "normcell": {"tindra": measured(1)},
    }
    lines = against_best_peer(Run("cuda", "default", "", results)).splitlines()
    rows = [line.replace("|", " ").split()[:5] for line in lines if line.startswith("|")]
    assert rows[2:] == [
        ["vit", "4.00", "jax", "2.00", "0.50x"],
        ["gpt", "2.00", "jax", "6.00", "3.00x"],
        ["gpt-bf16", "1.00", "torch-graph", "8.00", "8.00x"],
    ]
    assert lines[-4:] == [
        "- Median of all (3): 3.00x; least 0.50x",
        "- Median of float32 (2): 1.75x; least 0.50x",
        "- Median of mixed_bfloat16 (1): 8.00x; least 8.00x",
        "- gpt: torch-compile failed",
    ]


def test_the_chart_merges_runs_shows_losses_and_escapes_text():
    machine = 'A <card> & "more"'
    peers = {"torch-graph": measured(8, "no <mask>"), "jax": measured(9)}
    runs = [
        Run("cuda", "default", machine, {"vit": peers, "lstm": peers, "gru": peers}),
        Run("cuda", "default", machine, {"lstm": {"tindra": measured(2), "torch-graph": "failed"}}),
        Run("cuda", "default", machine, {"vit": {"tindra": measured(16)}}),
        Run("cuda", "tf32", machine, {"lstm": {"tindra": measured(1), **peers}}),
    ]
    root = ElementTree.fromstring(chart.draw(runs))
    texts = {element.text for element in root.findall("{*}text")}
    assert texts >= {
        f"GPU, each engine at its defaults: {machine}",
        f"GPU, TF32: {machine}",
        "4.00\u00d7",
        "0.50\u00d7",
        "Median 2.25\u00d7",
        "* PyTorch, CUDA graph: no <mask>.",
    }
    assert not texts & {"gru", "Keras on JAX"}
    gain, loss = root.findall("{*}rect")[1:3]
    assert (gain.get("class"), loss.get("class")) == ("gain", "loss")
    width = float(loss.get("width"))
    assert float(gain.get("width")) == pytest.approx(2 * width, abs=0.2)
    assert float(gain.get("x")) == pytest.approx(float(loss.get("x")) + width, abs=0.2)


def test_the_chart_needs_tindra():
    with pytest.raises(ValueError, match="no workload"):
        chart.draw([Run("cpu", "float32", "", {"lstm": {"jax": measured(1)}})])
