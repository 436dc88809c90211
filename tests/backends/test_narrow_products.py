"""Products of 16-bit floats, and those rounded to TF32, in Hopper's kernel with an epilogue."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tindra as t
from processes import run_python

RNG = np.random.default_rng(0)
EPSILON = {"bfloat16": 2**-8, "float16": 2**-11}


@pytest.fixture(autouse=True)
def hopper(device):
    square = t.zeros((1024, 1024), dtype="bfloat16")
    if "matmul on tensor cores" not in t.explain(t.matmul, square, square):
        pytest.skip(f"{device.name} lacks Hopper's instructions")


def integers(*shape):
    """Their products are exact in every type here."""
    return RNG.integers(-3, 4, shape).astype(np.float32)


def fused(f, dtype, *arrays):
    compiled, operands = t.jit(f), [t.asarray(x, dtype=dtype) for x in arrays]
    assert "tiles on tensor cores" in compiled.explain(*operands)
    return np.asarray(compiled(*operands), np.float32)


def check_layout(dtype, turned, batch, m, k, n):
    a, b, bias = integers(batch, m, k), integers(batch, k, n), integers(n)

    def f(x, y, bias):
        return t.maximum((x.mT if "a" in turned else x) @ (y.mT if "b" in turned else y), bias)

    stored = [x.swapaxes(1, 2).copy() if name in turned else x for name, x in [("a", a), ("b", b)]]
    expected = np.maximum(a @ b, bias).astype(np.asarray(t.zeros((), dtype=dtype)).dtype)
    assert_array_equal(fused(f, dtype, *stored, bias), expected.astype(np.float32))


SIZES = [(1, 4100, 200, 2040), (3, 333, 301, 835), (1, 16000, 16, 376), (70, 64, 520, 48)]


@pytest.mark.parametrize("turned", ["", "a", "b", "ab"])
@pytest.mark.parametrize("sizes", SIZES)
def test_every_layout_and_edge_is_exact_on_integers(turned, sizes):
    check_layout("float16" if "b" in turned else "bfloat16", turned, *sizes)


def test_so_is_tf32(device):
    script = """
        from test_narrow_products import SIZES, check_layout
        for turned in ("", "b"):
            for sizes in SIZES[:2]:
                check_layout("float32", turned, *sizes)
        print("same")
    """
    assert run_python(script, device, TINDRA_MATMUL_PRECISION="tf32").split() == ["same"]


def test_operands_may_be_slices_and_shared_by_a_batch():
    a, b = integers(5, 700, 99), integers(131, 512)
    got = fused(lambda a, b: t.vmap(lambda x: b[3:99].T @ x[:, 3:].T)(a), "float16", a, b)
    assert_array_equal(got, b[3:99].T @ a[..., 3:].swapaxes(1, 2))


@pytest.mark.parametrize("dtype", EPSILON)
def test_a_dense_layer_and_its_gradient(dtype):
    x, w, bias, g = (
        np.asarray(t.asarray(RNG.normal(size=shape) / scale, dtype=dtype), float)
        for shape, scale in [((3000, 256), 1), ((256, 1024), 16), (1024, 1), ((3000, 1024), 1)]
    )

    def f(x, w, bias, g):
        y, (pulled,) = t.vjp(lambda b: t.nn.silu(x @ w + b), (t.broadcast_to(bias, g.shape),), g)
        return t.stack([y, pulled])

    z = x @ w + bias
    gate = 1 / (1 + np.exp(-z))
    expected = [z * gate, g * gate * (1 + z * (1 - gate))]
    assert_allclose(fused(f, dtype, x, w, bias, g), expected, atol=32 * EPSILON[dtype])


@pytest.mark.parametrize("dtype", EPSILON)
@pytest.mark.parametrize(("rows", "units"), [(70, 200), (300, 1000)])
def test_a_recurrence_agrees_with_float64_on_the_cpu(dtype, rows, units):
    shapes = [((rows, 9, 44), 1), ((44, 4 * units), 8), ((units, 4 * units), units**0.5)]
    arrays = [t.asarray(RNG.normal(size=shape) / scale, dtype=dtype) for shape, scale in shapes]

    def gradients(arrays):
        return t.grad(lambda x: t.sum(t.astype(t.nn.lstm(*x)[1], "float32") ** 2))(arrays)

    assert "teams of blocks" in t.explain(gradients, arrays)
    with t.device("cpu"):
        wide = [x.numpy() for x in gradients([t.asarray(np.asarray(x, float)) for x in arrays])]
    for got, expected in zip(t.jit(gradients)(arrays), wide, strict=True):
        error = np.linalg.norm(np.asarray(got, float) - expected)
        assert error < 3 * EPSILON[dtype] * np.linalg.norm(expected)
