"""Which scans are fused, that the others say why not, and that all equal the plain loop."""

import re

import numpy as np
import pytest

import tindra as td
from processes import run_python

STEPS, ROWS, UNITS = 6, 3, 4


@pytest.fixture(autouse=True)
def on_the_cpu():
    """Recognition is the same for every device."""
    with td.device("cpu"):
        yield


def normal(*shape):
    return td.asarray(np.random.default_rng(sum(shape)).normal(size=shape) / 2)


def same(y):
    return y, y


def plain(w, h, x):
    return same(td.tanh(h @ w + x))


def counted(w, carry, x):
    h, turn = carry
    step = td.astype(td.any(x != 0), "int32")  # A constant 1 would let `jit` count in advance.
    return (td.tanh(h @ w + x * td.astype(turn, "float64")), turn + step), h


def scored(w, carry, x):
    h = td.tanh(carry[0] @ w + x)
    return (h, carry[1] + td.sum(td.exp(h @ w.T))), None


def masked(w, h, x):
    """It emits what a masked step computes, so no step can be skipped."""
    y = td.tanh(h @ w + x)
    return td.where(x[:, :1] > 0, y, h), y


def pooled(w, carry, x):
    """Masked rows reach the others through a mean, so no step can be skipped."""
    keep, y = x[:, :1] > 0, td.tanh(carry[0] @ w + x)
    upper = td.tanh(carry[1] @ w + td.mean(y, axis=0))
    return (td.where(keep, y, carry[0]), td.where(keep, upper, carry[1])), None


def delayed(w, carry, x):
    h, before, fixed = carry
    return (td.tanh(h @ w + before + fixed), x, fixed), before * h


def looked_up(w, h, x):
    ids = td.astype(td.abs(x[:, 0]) * 10, "int32") % UNITS
    sums = td.segment_sum(x, ids, ROWS, mode="drop") + td.cumulative_sum(x, axis=1)
    return same(td.tanh(h @ w + td.take(w, ids, axis=0) + td.take(x, ids % ROWS, axis=0) + sums))


def normalised(w, h, x):
    y = h @ w + x
    return same(y - td.max(y, axis=1, keepdims=True))


STATE = normal(ROWS, UNITS)
FUSED = {
    "a vector": (plain, normal(UNITS)),
    "a matrix times a vector": (lambda w, h, x: same(td.tanh(w @ h + x)), normal(UNITS)),
    "two batch axes": (plain, normal(2, ROWS, UNITS)),
    "no input": (lambda w, h, x: same(td.tanh(h @ w.T)), STATE),
    "two layers in a step": (lambda w, h, x: same(h + td.tanh(h @ w + x) @ w.T), STATE),
    "a stopped gradient": (lambda w, h, x: same(td.tanh(td.stop_gradient(h) @ w + x * h)), STATE),
    "swapped halves": (
        lambda w, h, x: same(td.concat([(h @ w)[:, 2:], h[:, :2]], axis=1) * x),
        STATE,
    ),
    "a gate for each row": (lambda w, h, x: same(td.tanh(h @ w + x) * td.sin(h @ w[:, :1])), STATE),
    "a choice for each row": (lambda w, h, x: same(td.where(h[:, :1] > 0, h @ w, x)), STATE),
    "a fixed context": (
        lambda w, h, x: same(
            td.tanh(td.concat([h, x, w[:ROWS]], axis=1) @ td.concat([w, w.T, w * w]))
        ),
        STATE,
    ),
    "matrices on the left": (
        lambda w, h, x: same(td.tanh(w @ h + w.T @ td.sin(w @ x) + w @ x)),
        normal(UNITS),
    ),
    "a running loss": (scored, (STATE, normal())),
    "an output at masked steps": (masked, STATE),
    "rows that mix after a mask": (pooled, (STATE, STATE * 2)),
    "delays and constants": (delayed, (STATE, STATE * 2, STATE * 3)),
    "lookups": (looked_up, STATE),
}
UNFUSED = {
    "goes through a maximum": (normalised, STATE),
    "as in softmax": (lambda w, h, x: same(td.nn.softmax(h @ w + x)), STATE),
    "as in batch or group normalisation": (
        lambda w, h, x: same(h @ w + x - td.mean(h, axis=0, keepdims=True)),
        STATE,
    ),
    "several rows or units share": (
        lambda w, h, x: same(h @ w * td.broadcast_to(h[:1, :1], (ROWS, 1))),
        STATE,
    ),
    "rows of its state": (lambda w, h, x: same(td.tanh(w[:ROWS, :ROWS] @ h + x)), STATE),
    "a matrix that changes": (lambda w, h, x: same(td.tanh(h @ (x.T @ x)) + w[0]), STATE),
    "goes through another loop": (
        lambda w, h, x: td.scan(lambda c, _: (td.tanh(c @ w + x), None), h, length=2),
        STATE,
    ),
    "changes from step to step": (lambda w, h, x: same(h @ w + (h @ x.T) @ x / 9), STATE),
    "another loop": (
        lambda w, h, x: same(h @ w + td.scan(lambda c, row: same(c / 2 + row), x[0], x)[1]),
        STATE,
    ),
}


def explain_and_compare(body, initial, reverse):
    first = initial[0] if isinstance(initial, tuple) else initial

    def everything(fuse):
        def loss(w, xs):
            carry, ys = td.scan(lambda c, x: body(w, c, x), initial, xs, reverse=reverse, fuse=fuse)
            leaves = [*carry] if isinstance(carry, tuple) else [carry]
            return sum(
                td.sum(td.sin(td.astype(x, "float64"))) for x in [*leaves, ys] if x is not None
            )

        return td.jit(td.value_and_grad(lambda both: loss(*both)))

    given = normal(UNITS, UNITS), normal(STEPS, *first.shape)
    (value, slopes), (expected, expected_slopes) = everything(True)(given), everything(False)(given)
    for got, wanted in zip([value, *slopes], [expected, *expected_slopes], strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-10, atol=1e-12)
    return everything(True).explain(given)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("name", FUSED)
def test_these_are_fused(name, reverse):
    text = explain_and_compare(*FUSED[name], reverse)
    assert "fused recurrence" in text
    assert "loop of" not in text


def test_a_counter_stays_a_loop_beside_the_fused_cell():
    text = explain_and_compare(counted, (STATE, td.asarray(0)), reverse=False)
    assert "fused recurrence" in text
    assert "loop of 6 iterations" in text
    assert "not fused" not in text


@pytest.mark.parametrize("reason", UNFUSED)
def test_these_are_loops_and_say_why(reason):
    text = explain_and_compare(*UNFUSED[reason], reverse=False)
    assert "not fused, because" in text
    assert reason in text


def test_a_loop_warns_once():
    script = """
        import os
        os.dup2(1, 2)
        h = t.ones((3, 3))
        for steps in 2, 3:
            t.scan(lambda c, _: (t.flip(c @ h, axis=0), None), h, length=steps)[0].tolist()
    """
    assert run_python(script, td.Device("cpu")).count("runs as a loop of small kernels") == 1


def peak_mebibytes(text):
    size, unit = re.search(r"peak memory ([\d.]+) (\w+)", text).groups()
    return float(size) * {"KiB": 2**-10, "MiB": 1, "GiB": 2**10}[unit]


@pytest.mark.parametrize("reverse", [False, True])
def test_a_loop_that_saves_memory_is_fused_in_chunks(reverse):
    def layer(fuse, table, w, xs):
        def turn(carry, x):
            h = td.tanh(carry[0] @ w + x)
            return (h, carry[1] + td.mean(td.exp(h @ table))), h

        (_, total), ys = td.scan(turn, (STATE, normal()), xs, reverse=reverse, fuse=fuse)
        return total + td.sum(td.sin(td.cumulative_sum(ys, axis=0)))

    fused, plain = (td.jit(td.value_and_grad(lambda a, f=f: layer(f, *a))) for f in (True, False))
    weights = normal(UNITS, 20_000), normal(UNITS, UNITS)
    text = fused.explain((*weights, normal(10_000, ROWS, UNITS)))
    assert "fused recurrence" in text
    assert peak_mebibytes(text) < 256
    given = *weights, normal(300, ROWS, UNITS)
    assert "loop of" in fused.explain(given)
    (value, slopes), (expected, expected_slopes) = fused(given), plain(given)
    for got, wanted in zip([value, *slopes], [expected, *expected_slopes], strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-8, atol=1e-10)


def test_no_weight_is_repeated_for_every_step():
    def loss(given):
        w, u, memory, xs = given

        def turn(h, x):
            h = td.tanh(w @ td.sin(w @ x) + u @ h)
            return h, td.einsum("d,bsd->bs", h, memory)

        return td.sum(td.scan(turn, xs[0], xs)[1] ** 2)

    given = normal(256, 256), normal(256, 256), normal(2, 64, 256), normal(400, 256)
    assert peak_mebibytes(td.explain(td.grad(loss), given)) < 32
