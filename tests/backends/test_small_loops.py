"""Loops over small arrays, which the CPU runs as bytecode, against the same loops in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t

STEPS = 40


def put(x, block, at):
    if not isinstance(x, np.ndarray):
        return t.dynamic_update_slice(x, block, at)
    x = x.copy()
    x[tuple(slice(i, i + n) for i, n in zip(at, block.shape, strict=True))] = block
    return x


def next_row(a, b, i):
    return put(a, a[i][None] * 0.5 + b[i], (i + 1, 0)), b


def block_of_columns(a, b, i):
    return put(a, a[i][:6].reshape(2, 3) + 1, (i, i % 4)), b


def old_row_read_after_the_update(a, b, i):
    changed = put(a, b[i][None], (i, 0))
    return changed, put(b, changed[i][None] + a[i], (i + 1, 0))


def old_array_kept(a, b, i):
    return put(a, b[i][None] + 1, (i, 0)), a


def swapped(a, b, i):
    return b, put(a, b[i][None] - 1, (i, 0))


BODIES = [next_row, block_of_columns, old_row_read_after_the_update, old_array_kept, swapped]


@pytest.mark.parametrize("rows", [STEPS + 2, 500], ids=["near", "far"])
@pytest.mark.parametrize("body", BODIES)
def test_updates(body, rows):
    start = tuple(np.random.default_rng(0).normal(size=(2, rows, 8)))

    def loop(a, b):
        return t.scan(lambda ab, i: (body(*ab, i), ab[0][i]), (a, b), t.arange(STEPS))

    expected, seen = start, []
    for i in range(STEPS):
        seen.append(expected[0][i])
        expected = body(*expected, i)
    with t.device("cpu"):
        compiled = t.jit(loop)
        if body is next_row or rows < 500:
            assert "as bytecode" in compiled.explain(*start)
        for _ in range(2):
            (a, b), stacked = compiled(*start)
            assert_allclose([a.numpy(), b.numpy()], expected)
            assert_allclose(stacked, seen)


def test_a_bad_index_ends_a_loop_that_would_go_on_for_ever():
    table = np.arange(5000.0)
    with t.device("cpu"), pytest.raises(IndexError, match="5000"):
        t.while_loop(lambda i: t.asarray(table)[i] >= 0, lambda i: i + 1, 0).item()
