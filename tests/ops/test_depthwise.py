"""The depthwise kernels against loops over their taps in NumPy."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pytest
from test_convolution import Case, assert_near, check_convolution

import tindra as t
from slow_devices import skip_if_slow

Pair = tuple[int, int]
RANDOM = np.random.default_rng(1)


def depthwise(
    space: tuple[int, ...],
    taps: tuple[int, ...],
    padding: tuple[Pair, ...],
    channels: int,
    strides: tuple[int, ...] = (1, 1),
    dilation: tuple[int, ...] = (1, 1),
) -> Case:
    rank = len(space)
    return Case(space, taps, strides[:rank], dilation[:rank], padding, channels, channels, channels)


CASES = {
    "strided, with a short last run": depthwise((13, 10), (3, 3), ((0, 1), (1, 1)), 76, (2, 2)),
    "large, on single channels": depthwise((11, 12), (7, 5), ((3, 2), (-1, 4)), 67, (2, 1), (1, 2)),
    "plain": depthwise((9, 7), (3, 3), ((1, 1), (1, 1)), 8),
    "many chunks": depthwise((61, 67), (3, 3), ((1, 1), (1, 1)), 144),
    "dilated": depthwise((17, 15), (3, 3), ((2, 2), (3, 0)), 12, dilation=(2, 3)),
    "7 x 7": depthwise((10, 19), (7, 7), ((3, 3), (3, 3)), 68),
    "5 x 5, strided": depthwise((14, 15), (5, 5), ((1, 2), (2, 2)), 8, (2, 2)),
    "9 x 9": depthwise((10, 9), (9, 9), ((4, 4), (4, 4)), 64),
    "strides beyond the window": depthwise((14, 15), (2, 3), ((-1, 0), (5, 7)), 4, (3, 4)),
    "strided and dilated": depthwise((14, 15), (3, 2), ((-3, 1), (1, -1)), 6, (2, 2), (2, 3)),
    "a column": depthwise((40, 3), (31, 1), ((15, 15), (0, 0)), 4),
    "long": depthwise((70,), (31,), ((15, 15),), 20),
    "causal": depthwise((45,), (4,), ((9, 0),), 5, dilation=(3,)),
    "a strided line": depthwise((45,), (11,), ((4, 5),), 8, (3,)),
}


@pytest.fixture
def gpu(device: t.Device) -> t.Device:
    if str(device).startswith("cpu"):
        pytest.skip("the CPU has other kernels")
    return device


def plan_of(case: Case, dtype: str = "float32") -> str:
    gradients = t.grad(lambda x, w: t.sum(t.nn.conv(x, w, **case.sliding) ** 2), (0, 1))
    return str(t.jit(gradients).explain(*(t.asarray(a, dtype=dtype) for a in case.operands())))


@pytest.mark.parametrize("name", CASES)
def test_the_output_and_its_gradients(gpu: t.Device, name: str) -> None:
    skip_if_slow(gpu, unless=name in list(CASES)[:2])
    check_convolution(CASES[name], "float32")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", [*CASES, "a volume"])
def test_the_cpu_has_kernels_for_all_three(name: str, dtype: str) -> None:
    volume = depthwise((5, 6, 7), (2, 3, 3), ((1, 0), (1, 1), (0, 2)), 3, (2, 1, 2), (1, 2, 1))
    case = CASES.get(name, volume)
    channels = case.channels + 16
    case = replace(case, channels=channels, filters=channels, groups=channels)
    with t.device("cpu"):
        check_convolution(case, dtype)
        assert plan_of(case, dtype).count("): depthwise by lines") >= 3


@pytest.mark.parametrize(("dtype", "name"), [("bfloat16", "plain"), ("float16", "causal")])
def test_16_bit_floats(gpu: t.Device, dtype: str, name: str) -> None:
    skip_if_slow(gpu)
    check_convolution(CASES[name], dtype)


def test_all_three_have_kernels(gpu: t.Device) -> None:
    skip_if_slow(gpu)
    plan = plan_of(CASES["plain"])
    assert plan.count(": depthwise convolution") == 3, plan


def test_several_filters_for_a_channel_are_left_to_the_decomposition(gpu: t.Device) -> None:
    skip_if_slow(gpu)
    case = Case((7,), (3,), (1,), (1,), ((1, 1),), 4, 8, 4)
    assert "not depthwise convolution, because a channel has several filters" in plan_of(case)
    check_convolution(case, "float32")


@pytest.mark.parametrize("terms", [1, 6])
def test_short_and_long_epilogues(gpu: t.Device, terms: int) -> None:
    skip_if_slow(gpu, unless=terms == 6)
    case = CASES["plain"]
    x, w = case.operands()
    bias = RANDOM.normal(size=case.channels)

    def finish(y: Any, x: Any, bias: Any, tanh: Callable[[Any], Any]) -> Any:
        y = y + bias
        for i in range(terms):
            y = tanh(y / (i + 2)) + x
        return y

    run = t.jit(lambda x, w, bias: finish(t.nn.conv(x, w, **case.sliding), x, bias, t.tanh))
    got = run(*(t.asarray(a, dtype="float32") for a in (x, w, bias)))
    assert_near(got, finish(case.convolve(x, w)[0], x, bias, np.tanh), "float32")


def test_an_infinite_input_reaches_only_the_taps_that_read_it(gpu: t.Device) -> None:
    skip_if_slow(gpu)
    case = CASES["plain"]
    x, w = case.operands()
    x[0, -1, -1] = np.inf
    gradient = t.grad(lambda w, x: t.sum(t.nn.conv(x, w, **case.sliding)))
    got = gradient(*(t.asarray(a, dtype="float32") for a in (w, x)))
    for tap, read in case.taps_of(x):
        np.testing.assert_allclose(np.asarray(got)[tap][0], read.sum((0, 1, 2)), atol=1e-4)


def test_the_bits_of_the_filters_gradient_repeat(gpu: t.Device) -> None:
    skip_if_slow(gpu)
    case = CASES["many chunks"]
    x, w = (t.asarray(a, dtype="float32") for a in case.operands())
    gradient = t.jit(t.grad(lambda w, x: t.sum(t.nn.conv(x, w, **case.sliding) ** 2)))
    assert len({np.asarray(gradient(w, x)).tobytes() for _ in range(4)}) == 1
