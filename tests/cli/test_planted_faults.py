"""A card that computes wrongly is caught by the doctor, the self-check and TINDRA_CHECK."""

import os
from pathlib import Path

import pytest

MODEL = """
rng = np.random.default_rng(0)
a, b = rng.normal(size=(67, 45)).astype("f4"), rng.normal(size=(45, 71)).astype("f4") / 7
got = td.jit(lambda a, b: td.sum(td.exp(td.tanh(a @ b) - 1), axis=1))(td.asarray(a), td.asarray(b))
np.testing.assert_allclose(np.asarray(got), np.exp(np.tanh(a @ b) - 1).sum(axis=1), rtol=1e-5)
"""
RECURRENCE = """
rng = np.random.default_rng(0)
x, w = rng.normal(size=(9, 3, 10)).astype("f4"), rng.normal(size=(5, 10)).astype("f4")
def step(h, x, xp=td):
    gates = x + h @ xp.asarray(w)
    return xp.tanh(gates[:, :5] * gates[:, 5:]), ()
got, _ = td.scan(step, td.ones((3, 5)), td.asarray(x))
h = np.ones((3, 5))
for row in x:
    h, _ = step(h, row, np)
np.testing.assert_allclose(np.asarray(got), h, atol=1e-4)
"""
CONVOLUTIONS = """
for dtype in "f4", "f8":
    x, w = np.sin(np.arange(40, dtype=dtype)), np.cos(np.arange(5, dtype=dtype))
    xs, ws = np.tile(x[:, None], (1, 1, 3)), np.tile(w[:, None, None], (1, 3, 2))
    got = td.nn.conv(td.asarray(xs), td.asarray(ws))
    np.testing.assert_allclose(np.asarray(got)[0, :, 1], 3 * np.correlate(x, w), atol=1e-4)
"""
MASKED = """
x = np.random.default_rng(0).normal(size=(4, 50)).astype("f4")
x[:, -1] = -np.inf
np.asarray(td.logsumexp(td.asarray(x) * 2, axis=1))
"""


def test_the_doctor_passes_a_healthy_device(cli, device):
    report = cli.json("doctor", "--device", device.name)
    assert report["healthy"] is True, report["first_failure"]
    assert sum(group["checks"] for group in report["groups"]) > 300
    assert list(cli.folder.iterdir()) == []


@pytest.mark.parametrize("only", ["reductions, float64", "convolution, float64"])
def test_a_recent_pocl_is_kept_from_miscompiling_barriers(cli, only):
    drivers = Path(os.environ.get("TINDRA_TEST_POCL", "absent"), "etc/OpenCL/vendors")
    if not drivers.exists():
        pytest.skip("TINDRA_TEST_POCL does not name a PoCL; `make environments` installs one")
    env = {"OCL_ICD_VENDORS": str(drivers), "OCL_ICD_FILENAMES": ""}
    report = cli.json("doctor", "--device=opencl", f"--only={only}", env=env)
    assert report["healthy"] is True, report["first_failure"]


@pytest.mark.parametrize(
    ("fault", "only", "words"),
    [
        ("exp", "element-wise, f", ["exp is wrong for float32(1237,)", "an error of"]),
        ("matmul", "matmul", ["(tiled matmul)", "float32(1, 67, 45), float32(1, 45, 71)"]),
    ],
)
def test_the_doctor_names_the_first_wrong_operation(cli, card, fault, only, words):
    (cli.folder / "tindra-doctor.md").write_text("an earlier report")
    home = {"HOME": str(cli.folder)}
    report = cli.json(
        "doctor", f"--only={only}", env={**card, **home, "PRETEND_FAULT": fault}, code=1
    )
    first = report["first_failure"]
    assert first["operation"] == fault
    assert all(part in first["message"] for part in words)
    text = (cli.folder / report["report"]).read_text()
    assert all(part in text for part in [first["message"], "gfx906", "HIP 6.3", "~/cache"])
    assert "could not run" not in text
    assert (cli.folder / "tindra-doctor.md").read_text() == "an earlier report"


def test_a_report_is_written_on_request_and_its_path_is_checked_first(cli):
    assert "checks passed" in cli("doctor", "--report", "r.md").stdout
    assert "Every result agrees" in (cli.folder / "r.md").read_text()
    assert cli("doctor", "--report", "none/r.md", code=1).stdout == ""
    assert "matmul" in cli.error("doctor", "--only=matmull", code=2)


def test_the_self_check_passes_a_healthy_card_once(python, card):
    assert "self-check" not in python(MODEL, card).stderr
    # Were it run again, it would lose a node.
    assert "self-check" not in python(MODEL, {**card, "PRETEND_LOSES_A_NODE": "1"}).stderr
    newer = {**card, "PRETEND_LOSES_A_NODE": "1", "PRETEND_VERSION": "60443482"}
    assert "not using graph replay on hip:0" in python(MODEL, newer).stderr
    repeated = MODEL + "f = td.jit(td.sort)\nfor _ in range(9): f(got)"
    errors = python(repeated, {**newer, "PRETEND_TELLS_OF_GRAPHS": "1"}).stderr
    assert "not using graph replay" in errors
    assert "a graph runs" not in errors


@pytest.mark.parametrize(
    ("fault", "script", "implementation"),
    [
        ("matmul", MODEL, "tiled matmul"),
        ("sweep", RECURRENCE, "fused recurrence"),
        ("wide convolution", CONVOLUTIONS, "tiled convolution"),
    ],
    ids=["matmul", "sweep", "one type"],
)
def test_the_self_check_replaces_a_wrong_implementation(
    python, card, fault, script, implementation
):
    faulty = {**card, "PRETEND_FAULT": fault}
    assert "AssertionError" in python(script, {**faulty, "TINDRA_SELF_CHECK": "0"}, code=1).stderr
    for _ in range(2):
        errors = python(script, faulty).stderr
        assert errors.count("not using") == 1
        assert f"not using {implementation} on hip:0" in errors


def test_what_fails_for_one_type_gets_no_pass_for_another(python, card):
    faulty = {**card, "PRETEND_FAULT": "convolution"}
    for script in CONVOLUTIONS, CONVOLUTIONS.replace('"f4", "f8"', '["f8"]'):
        assert "not using tiled convolution" in python(script, faulty).stderr


def test_a_verdict_is_for_one_card_and_needs_the_whole_check(python, card, tmp_path):
    losing = {**card, "PRETEND_LOSES_A_NODE": "1"}
    python(MODEL, {**losing, "TINDRA_PROFILE": str(tmp_path / "trace.json")})
    assert "not using graph replay" in python(MODEL, losing).stderr
    assert "self-check" not in python(MODEL, {**card, "PRETEND_OTHER_CARD": "1"}).stderr


def test_what_cannot_be_compiled_is_switched_off_for_that_process(python, card):
    errors = python(MODEL + RECURRENCE, {**card, "PRETEND_FAULT": "uncompilable"}).stderr
    assert "not using fused recurrence on hip:0" in errors
    assert "self-check" not in python(MODEL, card).stderr


def test_the_self_check_refuses_a_card_whose_exp_is_wrong(python, card):
    faulty = {**card, "PRETEND_FAULT": "exp"}
    assert "failed the self-check: exp is wrong" in python(MODEL, faulty, code=1).stderr
    script = "assert all('hip' not in str(device) for device in td.devices())"
    attempt = "try: td.Device('hip')\nexcept td.DeviceError: pass\n"
    python(attempt + script + MODEL, {**faulty, "TINDRA_DEVICE": "cpu"})


@pytest.mark.parametrize(
    ("fault", "script", "words"),
    [
        ("exp", MODEL, "exp of float32 is wrong on hip:0"),
        ("exp", MASKED, "exp of float32 is wrong on hip:0"),
        ("matmul", MODEL, "matmul (tiled matmul) is wrong on hip:0"),
        ("sweep", RECURRENCE, "sweep (a block for each row) is wrong on hip:0"),
    ],
    ids=["exp", "masked", "matmul", "sweep"],
)
def test_checking_stops_at_the_wrong_kernel(python, card, tmp_path, fault, script, words):
    checked = {**card, "TINDRA_SELF_CHECK": "0", "TINDRA_CHECK": "1"}
    python(script, checked)
    faulty = {**checked, "PRETEND_FAULT": fault, "TINDRA_CACHE_DIR": str(tmp_path / "other")}
    assert f"DeviceError: TINDRA_CHECK: {words}" in python(script, faulty, code=1).stderr
