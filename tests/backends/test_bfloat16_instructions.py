"""Products of bfloat16 on the processor's own instructions, where it has them."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t
from processes import run_process

RNG = np.random.default_rng(0)
# By the ceiling that chooses it: Linux's flag, and the implementation.
INSTRUCTIONS = {
    "amx": ("amx_bf16", "bfloat16 matmul on AMX"),
    "avx512bf16": ("avx512_bf16", "bfloat16 matmul on AVX512-BF16"),
}


def normal(*shape):
    return t.asarray(RNG.normal(size=shape), dtype="bfloat16")


def check(name, f, *arrays):
    compiled = t.jit(f)
    assert f": {name}" in compiled.explain(*arrays)
    expected = f(*(np.asarray(x, float) for x in arrays))
    assert_allclose(np.asarray(compiled(*arrays), float), expected, rtol=2**-8, atol=1e-3)


def check_products(name):
    for batch, m, k, n in [(1, 16, 16, 16), (1, 64, 600, 300), (3, 533, 77, 290), (40, 33, 64, 47)]:
        a, b = normal(batch, m, k), normal(batch, k, n)
        turned_a, turned_b = normal(batch, k, m), normal(batch, n, k)
        check(name, lambda a, b: a @ b, a, b)
        check(name, lambda a, b: a.swapaxes(1, 2) @ b, turned_a, b)
        check(name, lambda a, b: a @ b.swapaxes(1, 2), a, turned_b)
    check(name, lambda a, b: a[1:, 3:] @ b[5:102, :-1], normal(70, 100), normal(110, 51))
    assert "packed matmul" in t.explain(t.matmul, normal(4, 600), normal(600, 300))
    assert f"not {name}, because an extent" in t.explain(t.matmul, normal(99, 8), normal(8, 99))


def run_under(ceiling, call):
    done = run_process(f"from test_bfloat16_instructions import *\n{call}", TINDRA_CPU_ISA=ceiling)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("ceiling", INSTRUCTIONS)
def test_products_are_rounded_once(ceiling):
    flag, name = INSTRUCTIONS[ceiling]
    if flag not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"the processor lacks {flag}")
    run_under(ceiling, f"check_products({name!r})")


def test_a_lower_ceiling_rules_them_out():
    plan = run_under("avx512", "print(t.explain(t.matmul, normal(64, 64), normal(64, 64)))")
    assert "its definition" in plan
    assert "bfloat16 matmul" not in plan
