"""The sampling benchmark's runner, on Tindra and on workers that fail."""

import json
import sys

import pytest

import run_sampling
from run_sampling import Result, Seed

ANSWER_THEN = """
import json, pathlib, sys, time
answers = pathlib.Path(json.loads(sys.argv[1])["folder"], "answers")
answers.write_text('{"version": "1", "whole_seconds": 2.5}\\n{"seed": ')
"""


@pytest.fixture
def benchmark(monkeypatch, tmp_path):
    def run(*arguments):
        saved = tmp_path / "results.json"
        monkeypatch.setattr(sys, "argv", ["", "schools", "--json", str(saved), *arguments])
        run_sampling.main()
        return json.loads(saved.read_text())["results"]

    return run


@pytest.fixture
def worker(monkeypatch, tmp_path):
    path = tmp_path / "worker.py"
    monkeypatch.setattr(run_sampling, "WORKER", path)
    return path


def test_one_process_gives_the_cold_run_and_each_seed(benchmark, capsys, tmp_path):
    sizes = ["--seeds=2", "--warmup=100", "--draws=100", "--chains=2"]
    ours, theirs = benchmark("--engines=tindra,stan", f"--cmdstan={tmp_path}", *sizes)
    assert (ours["problem"], [seed["seed"] for seed in ours["seeds"]]) == ("", [1, 2])
    assert all(seed["gradients"] > 400 and seed["ess"] > 10 for seed in ours["seeds"])
    # NumPyro's value for its own version of the model.
    assert ours["log_density"] == pytest.approx(-43.2881, abs=1e-4)
    assert theirs["problem"] == f"not run: no CmdStan in {tmp_path}"
    assert "| tindra " in capsys.readouterr().out


def test_a_worker_that_is_stopped_keeps_its_answers(benchmark, worker):
    worker.write_text(ANSWER_THEN + "time.sleep(600)")
    (result,) = benchmark("--engines=tindra", "--time-limit=2")
    assert (result["whole_seconds"], result["problem"]) == (2.5, "stopped at the time limit")


def test_a_failure_is_reported(benchmark, worker, capsys):
    worker.write_text(ANSWER_THEN + "sys.exit('out of memory')")
    with pytest.raises(SystemExit, match="Tindra failed"):
        benchmark("--engines=tindra")
    assert "failed with status 1: out of memory" in capsys.readouterr().out


def test_the_table_takes_medians_and_notices_another_model():
    ours = Result("a", 1, -5.0, 1e-5, [Seed(0, seconds, 1000, 0, 600) for seconds in (1, 2, 60)])
    theirs = Result("b", 9, -6.0, 1e-5, [Seed(0, 4, 1000, 0, 400)])
    text = run_sampling.table({"tindra": ours, "peer": theirs})
    rows = [line.replace(" ", "").split("|")[1:4] for line in text.splitlines()[2:4]]
    assert rows == [["tindra", "300", "1.00x"], ["peer", "100", "3.00x"]]
    assert "peer has another model" in text
