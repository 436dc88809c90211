"""A function's later shapes reuse the kernels of its earlier ones."""

import re

import numpy as np
import pytest

import tindra as t


def step(x, w, ids, rows):
    y = x @ w
    return y, x.T @ y, t.sum(y * y), t.max(x, axis=0), t.segment_sum(y, ids, 50), x / rows


def arguments(rows):
    random = np.random.default_rng(rows)
    x, w = (random.normal(size=shape).astype("float32") for shape in [(rows, 24), (24, 20)])
    return x, w, random.integers(0, 50, rows, dtype="int32"), rows


def kernels(f, rows):
    return set(re.findall(r"\((\w+), \d+ x \d+ threads", t.explain(f, *arguments(rows))))


@pytest.mark.parametrize("sizes", [(3000, 700, 90, 5, 1, 9000), (40, 300, 600, 3000, 2)])
def test_every_shape_is_right_whichever_came_first(device, sizes):
    f = t.jit(step)
    for rows in sizes:
        x, w, ids, _ = arguments(rows)
        y, segments = x.astype("float64") @ w, np.zeros((50, 20))
        np.add.at(segments, ids, y)
        expected = y, x.T @ y, np.sum(y * y), x.max(axis=0), segments, x / rows
        for got, wanted in zip(f(*arguments(rows)), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5 * np.abs(wanted).max())


def test_a_short_batch_needs_no_new_kernel_though_a_static_argument_changes(device):
    f = t.jit(step)
    first = kernels(f, 3000)
    for rows in (2999, 2000, 1024, 513, 400):
        assert kernels(f, rows) <= first, rows


def test_one_function_does_not_change_the_bits_of_another(device):
    def bits(*sizes):
        f = t.jit(step)
        return [np.asarray(y).tobytes() for rows in sizes for y in f(*arguments(rows))]

    alone = bits(300)
    bits(3000, 300)
    assert bits(300) == alone
