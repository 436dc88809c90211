"""The HIP driver, on a stand-in for ROCm that runs kernels on the host, and on the real one."""

import json
import os
from pathlib import Path

import pytest

# Gradient descent on least squares, beside the same in NumPy.
DESCENT = """
rng = np.random.default_rng(0)
x, y = rng.normal(size=(67, 45)).astype("f4"), rng.normal(size=(67, 19)).astype("f4")
w, expected = td.Variable(np.zeros((45, 19), "f4")), np.zeros((45, 19))

@td.jit
def step(x, y):
    w.assign(w.value - 0.005 * x.T @ (x @ w.value - y))

batch = td.asarray(x), td.asarray(y)
for _ in range(5):
    step(*batch)
    expected -= 0.005 * x.T @ (x @ expected - y)
del step
np.testing.assert_allclose(np.asarray(w.value), expected, atol=1e-5)
print(td.current_device().name, td.current_device().statistics().kernels_compiled)
"""


@pytest.fixture
def unchecked(card):
    return {**card, "TINDRA_SELF_CHECK": "0"}


@pytest.mark.parametrize(
    ("version", "replays"),
    [("50221153", False), ("60342134", True), ("70125424", True), ("70226015", False)],
)
def test_each_release_trains_and_replays_graphs_if_it_can(python, unchecked, version, replays):
    result = python(
        DESCENT, {**unchecked, "PRETEND_VERSION": version, "PRETEND_TELLS_OF_GRAPHS": "1"}
    )
    assert "using hip:0 (Pretend Radeon (gfx906), 2.0 GiB)" in result.stderr
    assert ("a graph runs" in result.stderr) == replays


@pytest.mark.parametrize(
    ("loops", "steps", "graphs"),
    [(1, 1500, 1), (1, 6000, 6000), (4, 1500, 0)],
    ids=["whole", "by iteration", "not at all"],
)
def test_a_graph_stays_within_the_stack(python, unchecked, loops, steps, graphs):
    script = f"""
def step(x, _):
    return td.flip(td.flip(x, axis=0) @ np.eye(7, dtype="f4"), axis=0), ()
def f(x):
    for _ in range({loops}):
        x, _ = td.scan(step, x, td.zeros({steps}))
    return x
f, x = td.jit(f), td.asarray(np.ones((2, 7), "f4"))
for _ in range(2):
    np.array(f(x))
"""
    env = {**unchecked, "PRETEND_TELLS_OF_GRAPHS": "1", "PRETEND_RUNS_NO_KERNEL": "1"}
    told = python(script, env).stderr
    assert graphs <= told.count("a graph runs") <= 2 * graphs


def test_each_target_has_its_own_cached_kernels(python, unchecked):
    def run(device):
        env = {**unchecked, "PRETEND_TARGETS": "gfx906 gfx1100 gfx906", "TINDRA_DEVICE": device}
        name, compiled = python(DESCENT, env).stdout.split()
        return name, int(compiled) > 0

    assert [run("hip"), run("hip:1"), run("hip:2")] == [
        ("hip:0", True),
        ("hip:1", True),
        ("hip:2", False),
    ]


def test_a_profile_times_each_launch(python, unchecked, tmp_path):
    python(DESCENT, {**unchecked, "TINDRA_PROFILE": str(tmp_path / "trace.json")})
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    products = [event["dur"] for event in events if "matmul" in event["name"]]
    assert len(products) == 10
    assert min(products) > 0


def test_the_sampler_agrees_with_the_cpu(python, unchecked):
    script = """
from tindra import mcmc
def draws(device):
    options = {"chains": 2, "warmup": 10, "draws": 5, "seed": 0, "device": device}
    return mcmc.sample(lambda p: -td.sum(p["x"] ** 2), {"x": mcmc.real(3)}, **options).draws["x"]
np.testing.assert_allclose(draws("hip"), draws("cpu"), atol=1e-6)
"""
    python(script, unchecked)


def test_devices_describes_a_card_and_refuses_an_unknown_one(cli, unchecked):
    report = cli.json("devices", env={**unchecked, "PRETEND_TARGETS": "gfx906 gfx803"})
    (found,) = [device for device in report["devices"] if device["name"].startswith("hip")]
    assert (found["architecture"], found["driver"]) == ("gfx906", "HIP 6.3.42134")
    assert 'not know the target "gfx803"' in report["unavailable"]["hip:1"]


def test_an_empty_list_of_visible_devices_hides_the_card(python, unchecked):
    result = python(DESCENT, {**unchecked, "HIP_VISIBLE_DEVICES": ""}, code=1)
    assert "HIP_VISIBLE_DEVICES='' hides every GPU" in result.stderr


@pytest.mark.skipif(Path("/dev/kfd").exists(), reason="this machine may have a card")
@pytest.mark.parametrize("root", ["", os.environ.get("TINDRA_TEST_ROCM", "")], ids=["system", "6"])
def test_the_real_runtime_with_no_card_gives_the_reason(cli, python, root):
    env = {"ROCM_PATH": root, "TINDRA_DEVICE": ""}
    reason = cli.json("devices", env=env)["unavailable"]["hip"]
    if "not installed" in reason:
        pytest.skip(reason)
    assert reason == "ROCm finds no GPU: there is no /dev/kfd"
    listing = "assert not any('hip' in str(device) for device in td.devices())"
    default = cli.json("devices", env=env)["default"]
    assert python(listing + DESCENT, env).stdout.split()[0] == default
