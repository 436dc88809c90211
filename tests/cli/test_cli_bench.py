"""`tindra bench`: that it runs the right work, and reports all of it. No test judges a time."""

import math
import re
import statistics

import numpy as np
import pytest

import sampling_data
from workloads import WORKLOADS, Dense

TINY = ("--batch_size=2", "--num_batches=3", "--num_warmup_batches=0")
SHORT = ("--chains=1", "--warmup=40", "--draws=20", "--seeds=1")
PHASES = ["process", "driver", "model", "compile", "first_step"]


def only_run(report):
    (run,) = report["runs"]
    return run


def parameters_of(workload):
    units = workload.units
    if isinstance(workload, Dense):
        return (workload.features + 1) * units + (units + 1) * (units + workload.classes)
    gates, biases = {"LSTM": (4, 1), "GRU": (3, 2)}[workload.cell]
    cell = gates * units * (workload.features + units + biases)
    return workload.vocabulary * workload.features + cell + units + 1


@pytest.mark.parametrize(
    "name", ["lstm", "lstm-full", "gru", *(f"lstm-{64 << i}" for i in range(5)), "mlp"]
)
def test_a_network_is_the_one_that_python_benchmarks(cli, name):
    words = ("bench", name, "--batch_size=1", "--num_batches=1", "--num_warmup_batches=0")
    run = only_run(cli.json(*words))
    assert run["results"]["parameters"] == parameters_of(WORKLOADS[name])
    assert run["results"]["last_loss"] < run["results"]["first_loss"]
    assert any("sweep" in kernel["name"] for kernel in run["kernels"]) == (name != "mlp")


def test_it_stands_in_for_tf_cnn_benchmarks(cli):
    words = ("bench", "--model=trivial", "--device=CPU", "--forward_only=False", *TINY)
    text = cli(*words, "--optimizer=momentum").stdout
    assert re.fullmatch(r"total images/sec: \d+\.\d\d", text.splitlines()[-1])
    assert text.startswith("trivial on cpu, batch_size 2, optimizer momentum")
    for label in [*PHASES, "peak device memory", "peak host memory", "host.kernel"]:
        assert re.search(rf"^  {label}  +\S", text, re.MULTILINE)


def test_trivial_has_its_defaults_and_its_sums_agree(cli):
    report = cli.json("bench", "trivial", "--batch_size=0", "--num_batches=7")
    assert (report["format"], report["version"]) == ("tindra-bench", 1)
    assert report["settings"] == {"batch_size": 32, "optimizer": "sgd", "forward_only": False}
    run = only_run(report)
    parameters = 227 * 227 * 3 + 1 + 2 * 4096 + 4097 * 1001
    assert run["results"]["parameters"] == parameters
    assert run["results"]["first_loss"] == pytest.approx(math.log(1001), abs=0.05)
    assert (run["steps"], run["kernel_cache"], list(run["start_up"])) == (7, "unused", PHASES)
    assert run["peak_host_bytes"] > 4 * parameters
    assert run["peak_device_bytes"] > 4 * (parameters + 32 * 227 * 227 * 3)
    assert report["summary"] == pytest.approx(
        {
            "start_up_seconds": sum(run["start_up"].values()),
            "step_seconds": statistics.median(run["step_seconds"]),
            "images_per_second": 32 * 7 / run["seconds"],
        }
    )


def test_each_optimizer_takes_its_own_steps_from_one_start(cli):
    names = ["sgd", "momentum", "rmsprop", "adam"]
    runs = [only_run(cli.json("bench", "mlp", *TINY, "--optimizer", name)) for name in names]
    assert len({round(run["results"]["first_loss"], 4) for run in runs}) == 1
    assert len({run["results"]["last_loss"] for run in runs}) == len(names)


def test_forward_only_runs_each_product_once(cli):
    run = only_run(cli.json("bench", "mlp", *TINY, "--forward_only", "--batch_size=16"))
    assert run["results"]["last_loss"] is None
    assert sum(k["calls"] for k in run["kernels"] if k["name"].startswith("matmul")) == 3


def test_the_eight_schools_posterior_is_right(cli):
    data = sampling_data.schools()
    mu, tau = np.meshgrid(np.linspace(-20, 30, 251), np.arange(0.05, 100, 0.1))
    variance = tau[..., None] ** 2 + data["sigma"] ** 2
    likelihood = np.exp(-((data["y"] - mu[..., None]) ** 2) / (2 * variance)) / np.sqrt(variance)
    density = likelihood.prod(axis=-1) * np.exp(-(mu**2) / 50) / (25 + tau**2)
    report = cli.json("bench", "schools")
    assert report["settings"] == {"chains": 4, "warmup": 1000, "draws": 1000}
    results = only_run(report)["results"]
    assert results["mean_mu"] == pytest.approx(np.average(mu, weights=density), abs=0.15)
    assert results["mean_tau"] == pytest.approx(np.average(tau, weights=density), abs=0.15)
    assert results["ess"] > 1000


@pytest.mark.parametrize(
    ("name", "scalar", "truth", "error"),
    [("regression", "s", 2, 0.05), ("choice", "t", 0.5, 0.15), ("gp", "s", 0.5, 0.05)],
)
def test_a_sampler_recovers_the_scale_of_its_data(cli, name, scalar, truth, error):
    run = only_run(cli.json("bench", name, *SHORT))
    assert run["results"][f"mean_{scalar}"] == pytest.approx(truth, abs=error)
    assert run["steps"] == run["results"]["gradients"]


def test_repeats_are_fresh_processes_that_can_be_compared(cli):
    report = cli("bench", "schools", *SHORT, "--repeats=3", "--json", env={"TINDRA_EXPLAIN": "0"})
    (cli.folder / "a.json").write_text(report.stdout)
    assert report.stderr.count("using cpu") == 3
    assert '"TINDRA_EXPLAIN": "0"' in report.stdout
    assert '"draws": 20' in report.stdout
    text = cli("bench", "--compare", "a.json", "a.json").stdout
    assert text.endswith("The environment is the same.\n\nNo regression.\n")


def test_a_gpu_finds_its_cache_cold_and_then_warm(cli, device):
    if device.name == "cpu":
        pytest.skip("the CPU compiles no kernels")
    words = ("bench", "mlp", *TINY, "--forward_only", "--repeats=2", "--device", device.name)
    report = cli.json(*words, env={"TINDRA_CACHE_DIR": str(cli.folder / "cache")})
    assert report["environment"]["device"]["name"] == device.name
    assert [run["kernel_cache"] for run in report["runs"]] == ["cold", "warm"]
    cold, warm = ({k["name"]: k["calls"] for k in run["kernels"]} for run in report["runs"])
    assert cold == warm
    assert sum(warm.values()) >= 3


@pytest.mark.parametrize("repeats", [1, 2])
def test_an_absent_device_is_an_error(cli, repeats):
    assert "cuda" in cli.error("bench", "mlp", "--device=cuda:99", "--repeats", repeats).lower()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "no workload was given"),
        ("--model=inception3", "unknown workload 'inception3'; expected one of lstm,"),
        ("shools", "did you mean 'schools'?"),
        ("mlp --model=trivial", "two workloads"),
        ("a.json b.json", "need --compare"),
        ("mlp --num_batches=0", "--num-batches takes a whole number from 1"),
        ("mlp --batch_size=-1", "--batch-size takes a whole number from 0"),
        ("mlp --optimizer=lamb", "unknown --optimizer 'lamb'"),
        ("mlp --chains=2", "--chains does not apply to the training workload mlp"),
        ("gp --forward_only", "--forward-only does not apply to the sampling workload gp"),
        ("--compare a.json", "needs two reports"),
        ("--compare a.json b.json --repeats=2", "--repeats does not apply to --compare"),
    ],
)
def test_a_wrong_command_line_is_explained(cli, words, message):
    assert message in cli.error("bench", *words.split(), code=2)
