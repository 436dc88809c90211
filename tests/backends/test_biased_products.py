"""Products whose bias NVIDIA's library adds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t

RNG = np.random.default_rng(0)
# Hopper's own kernel takes shallower products of 16-bit floats.
ROWS, DEPTH, COLUMNS = 260, 2304, 200
PRECISIONS = {"float64": 1e-13, "float16": 1e-3, "bfloat16": 8e-3}


@pytest.fixture(params=PRECISIONS)
def dtype(request, device):
    if not device.name.startswith("cuda"):
        pytest.skip("only CUDA has this library")
    return request.param


def check(function, shapes, dtype, is_fused):
    operands = [t.astype(t.asarray(RNG.normal(size=shape) / 8), dtype) for shape in shapes]
    compiled = t.jit(function)
    assert ("+ bias" in compiled.explain(*operands)) == is_fused
    expected = function(*(t.astype(x, "float64").numpy() for x in operands))
    for _ in range(3):  # The last is a replay.
        got = t.astype(compiled(*operands), "float64").numpy()
        assert_allclose(got, expected, rtol=0, atol=PRECISIONS[dtype] * abs(expected).max())


@pytest.mark.parametrize(
    ("function", "bias"),
    [
        (lambda x, w, b: x @ w + b, (COLUMNS,)),
        (lambda x, w, b: b[3:] + x @ w, (COLUMNS + 3,)),
        (lambda x, w, b: (x @ w).reshape(4, 65, 8, 25) + b, (8, 25)),
    ],
)
def test_a_bias_is_part_of_the_product(dtype, function, bias):
    check(function, [(ROWS, DEPTH), (DEPTH, COLUMNS), bias], dtype, True)


def test_transposed_factors(dtype):
    shapes = [(DEPTH, ROWS), (COLUMNS, DEPTH), (COLUMNS,)]
    check(lambda x, w, b: x.T @ w.T + b, shapes, dtype, True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w, b: x @ w + b[:, None],
        lambda x, w, b: (x @ w).T + b,
        lambda x, w, b: (x @ w + b) - (x @ w) / 2,
    ],
)
def test_other_sums_are_left_alone(dtype, function):
    check(function, [(COLUMNS, DEPTH), (DEPTH, COLUMNS), (COLUMNS,)], dtype, False)
