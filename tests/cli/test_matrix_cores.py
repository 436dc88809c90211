"""Products on AMD's matrix instructions, run on models of them and compiled by hiprtc."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

# Sums of small integers are exact, and the result is rounded once.
CHECKS = """
rng = np.random.default_rng(0)
def check(f, expected, *arrays):
    compiled, operands = td.jit(f), [td.asarray(x, dtype=dtype) for x in arrays]
    print(compiled.explain(*operands))
    got = np.asarray(compiled(*operands))
    np.testing.assert_array_equal(got.astype("f4"), expected.astype(got.dtype).astype("f4"))
def integers(*shape):
    return rng.integers(-3, 4, shape).astype("f4")
"""
LARGE_TILES = """
a, b = integers(1020, 100), integers(100, 1016)
check(lambda a, b: td.maximum(a @ b, 0), np.maximum(a @ b, 0), a, b)
"""
OTHER_TILES = """
a, b = integers(3, 701, 189), integers(3, 173, 701)
check(lambda a, b: a.mT @ b.mT, a.swapaxes(1, 2) @ b.swapaxes(1, 2), a, b)
a, b = integers(60, 22001), integers(22001, 51)
check(td.matmul, a @ b, a, b)
x, w = integers(2, 5000, 36), integers(3, 36, 64)
check(td.nn.conv, sum(x[:, i : 4998 + i] @ w[i] for i in range(3)), x, w)
"""


def run(python, card, target, dtype, products, code=0, **settings):
    env = {**card, "PRETEND_TARGETS": target, **settings}
    return python(f"dtype = {dtype!r}\n{CHECKS}{products}", env, code)


@pytest.mark.parametrize(
    ("target", "dtype", "instruction"),
    [
        ("gfx942", "float32", "mfma_f32_16x16x4f32"),
        ("gfx908", "float16", "mfma_f32_16x16x16f16"),
        ("gfx90a", "bfloat16", "mfma_f32_16x16x16bf16_1k"),
        # Its own for float16 would flush small gradients to zero.
        ("gfx90a", "float16", "mfma_f32_16x16x4f32"),
        ("gfx1100", "float16", "wmma_f32_16x16x16_f16_w32"),
        ("gfx1100", "bfloat16", "wmma_f32_16x16x16_bf16_w32"),
        ("gfx1201", "float16", "wmma_f32_16x16x16_f16_w32_gfx12"),
        ("gfx1201", "bfloat16", "wmma_f32_16x16x16_bf16_w32_gfx12"),
    ],
)
def test_each_instruction_is_exact_and_compiles(python, card, tmp_path, target, dtype, instruction):
    settings = {"TINDRA_SELF_CHECK": "0", "TINDRA_DUMP_KERNELS": str(tmp_path / "kernels")}
    plan = run(python, card, target, dtype, LARGE_TILES, **settings).stdout
    assert f"128x128 tiles of {instruction}" in plan

    root = os.environ.get("TINDRA_TEST_ROCM", "")
    if not root or not Path(root).exists():
        pytest.skip("it ran, but TINDRA_TEST_ROCM names no ROCm to compile it; see `make rocm`")
    script = Path(__file__).with_name("real_hiprtc.py")
    command = [sys.executable, script, root, target, *(tmp_path / "kernels").glob("matmul*")]
    ((spills, mnemonics),) = json.loads(subprocess.check_output(command))
    assert list(spills.values()) == [False] * 3, spills
    # Assemblers differ in their underscores, and name no wavefront or generation.
    wanted = "v" + instruction.split("_w32")[0].removesuffix("_1k").replace("_", "")
    assert any(name.replace("_", "").startswith(wanted) for name in mnemonics), mnemonics


@pytest.mark.parametrize(("target", "dtype"), [("gfx942", "float32"), ("gfx1201", "bfloat16")])
def test_transposes_split_depths_and_convolutions_pass_the_self_check(python, card, target, dtype):
    done = run(python, card, target, dtype, OTHER_TILES)
    assert "self-check" not in done.stderr
    assert done.stdout.count("on matrix cores") == 3
    assert "64x64 tiles" in done.stdout
    assert "depth cut in" in done.stdout


def test_the_self_check_replaces_a_wrong_layout(python, card):
    words = python, card, "gfx1100", "float16", OTHER_TILES
    assert "AssertionError" in run(*words, 1, PRETEND_FAULT="wmma", TINDRA_SELF_CHECK="0").stderr
    errors = run(*words, PRETEND_FAULT="wmma").stderr
    assert "not using matmul on matrix cores on hip:0" in errors
    assert "not using convolution on matrix cores on hip:0" in errors
