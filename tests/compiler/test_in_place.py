"""Updates in place: their values, and that no kernel goes over the whole array."""

import math
import os
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tindra as t
from processes import run_python

RNG = np.random.default_rng(0)
PROGRAMS = int(os.environ.get("TINDRA_TEST_GRAPHS", "200"))
COMBINERS = {"add": np.add, "multiply": np.multiply, "max": np.maximum, "min": np.minimum}


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def large(device):
    """A number of rows of 64 for which a device takes the trouble to find those that change."""
    return 1000 if device.name == "cpu" else 9000 if "Portable" in device.description else 300_000


def largest_kernel(f, *arguments, in_loops=False):
    """The most elements that a kernel of `f`, or one inside its loops, goes over."""
    report = f.explain(*map(t.asarray, arguments)).split("Kernels")[1].split("Memory")[0]
    lines = [line for line in report.splitlines() if "|" in line or not in_loops]
    shapes = re.findall(r"\(([\d, ]+)\)", "".join(lines))
    return max(math.prod(map(int, re.findall(r"\d+", shape))) for shape in shapes)


def read(xp, x, starts, shape):
    if xp is t:
        return t.dynamic_slice(x, starts, shape)
    return x[tuple(slice(s, s + n) for s, n in zip(starts, shape, strict=True))]


def write(xp, x, block, starts):
    if xp is t:
        return t.dynamic_update_slice(x, block, starts)
    x = x.copy()
    read(np, x, starts, block.shape)[...] = block
    return x


def scatter(xp, x, rows, values, combine):
    if xp is t:
        return t.scatter(x, [rows], values, combine=combine, mode="drop")
    x = x.copy()
    for row, value in zip(rows, values, strict=True):
        if -len(x) <= row < len(x):
            x[row] = value if combine == "set" else COMBINERS[combine](x[row], value)
    return x


def next_row(xp, x, i):
    """Where the sine is near -1, its last bit is a large part of the sum, so tests need an atol."""
    return write(xp, x, xp.sin(read(xp, x, [i, 0], (1, 64))) + 1, [i + 1, 0])


LOOPS = {
    "scan": lambda f, x, n: t.scan(lambda x, i: (f(x, i), None), x, t.arange(n))[0],
    "while": lambda f, x, n, **bound: t.while_loop(
        lambda s: s[0] < n, lambda s: (s[0] + 1, f(s[1], s[0])), (t.asarray(0), x), **bound
    )[1],
    "bounded": lambda f, x, n: LOOPS["while"](f, x, n, max_steps=n + 3),
}


@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_writes_only_its_row(device, loop):
    x = expected = normal(10, 64)
    f = t.jit(lambda x: LOOPS[loop](lambda x, i: next_row(t, x, i), x, 9))
    for i in range(9):
        expected = next_row(np, expected, i)
    given = t.asarray(x)
    assert_allclose(f(given), expected, rtol=1e-5, atol=1e-6)
    assert_array_equal(given, x)
    assert largest_kernel(f, x, in_loops=True) == 64


def test_the_gradient_of_such_a_loop_does_too(device):
    x, weights = normal(large(device), 64), normal(large(device), 64)
    f = t.jit(t.grad(lambda x, w: t.sum(w * LOOPS["scan"](lambda x, i: next_row(t, x, i), x, 3))))
    rows, expected = [x[0]], weights.copy()
    for _ in range(2):
        rows.append(np.sin(rows[-1]) + 1)
    for i in [2, 1, 0]:
        expected[i] += expected[i + 1] * np.cos(rows[i])
        expected[i + 1] = 0
    assert_allclose(f(x, weights), expected, atol=1e-5)
    assert largest_kernel(f, x, weights, in_loops=True) == 64


@pytest.mark.parametrize("count", [1, 40, 100])
@pytest.mark.parametrize("combine", ["set", *COMBINERS])
def test_a_scatter_into_a_variable_writes_only_its_rows(device, combine, count):
    x, values = normal(large(device), 64), normal(count, 64)
    rows = RNG.choice([-len(x) - 1, -2, 0, 3, 4, 70, len(x) - 2, len(x)][-count:], count)
    table = t.Variable(x)
    f = t.jit(lambda rows, values: table.assign(scatter(t, table.value, rows, values, combine)))
    before = table.value
    for nudge in [0, 1]:
        f(rows - nudge, values)
    expected = scatter(np, scatter(np, x, rows, values, combine), rows - 1, values, combine)
    assert_allclose(table.numpy(), expected, rtol=1e-5, atol=1e-5)
    assert_array_equal(before, x)
    assert largest_kernel(f, rows, values) <= 64 * count


def test_descent_on_an_embedding_writes_only_its_rows(device):
    x = normal(large(device), 64)
    table = t.Variable(x)

    @t.jit
    def step(centres, contexts, rate):
        def loss():
            return t.sum(table.value[centres] * table.value[contexts])

        value, (gradient,) = t.variable_grad(loss, [table])
        table.assign(table.value - rate * gradient)
        return value

    centres, contexts = RNG.integers(0, 30, (2, 5, 10))
    assert_allclose(step(centres, contexts, t.asarray(0.5)), np.sum(x[centres] * x[contexts]), 1e-4)
    expected = x.copy()
    np.subtract.at(expected, centres, 0.5 * x[contexts])
    np.subtract.at(expected, contexts, 0.5 * x[centres])
    assert_allclose(table.numpy(), expected, atol=1e-5)
    assert largest_kernel(step, centres, contexts, 0.5) <= 100 * 64


def test_a_bad_index_leaves_variables_as_they_were(device):
    x = normal(6, 4)
    state, choices = t.Variable(x), t.arange(3)

    @t.jit
    def put(at, early, late):
        state.assign(write(t, state.value, t.full((1, 4), 1.0) * late, [at, 0]))
        return choices[early]

    @t.jit
    def put_and_use(at, row):
        state.assign(write(t, state.value, row, [at, 0]))
        return choices[t.astype(t.max(state.value), t.int32)]

    for call in [
        lambda: put(*map(t.asarray, (6, 0, 1))),
        lambda: put(*map(t.asarray, (1, 3, 1))),
        lambda: put_and_use(t.asarray(1), t.full((1, 4), 9.0)),
    ]:
        with pytest.raises(IndexError):
            call().numpy()
        assert_array_equal(state.numpy(), x)


def decode(xp, state, i):
    """A step of two layers, whose keys and values are cut from one cache and stacked again."""
    cache, h = state
    layers = []
    for layer in range(2):
        keys = write(xp, cache[:, layer][:, 0], 2 * h[:, None], [0, i, 0])
        values = write(xp, cache[:, layer][:, 1], h[:, None] + 1, [0, i, 0])
        h = xp.tanh((xp.tanh(h[:, None] @ keys.mT) @ values)[:, 0] / 20)
        layers.append(xp.stack([keys, values], axis=1))
    return xp.stack(layers, axis=1), h


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("loop", LOOPS)
def test_a_cache_that_is_cut_and_stacked_stays_where_it_is(device, loop, batch):
    state = expected = normal(batch, 2, 2, 20, 8), normal(batch, 8)
    f = t.jit(lambda *state: LOOPS[loop](lambda s, i: decode(t, s, i), state, 5))
    for i in range(5):
        expected = decode(np, expected, i)
    for actual, wanted in zip(f(*state), expected, strict=True):
        assert_allclose(actual, wanted, atol=1e-5)
    assert largest_kernel(f, *state, in_loops=True) <= batch * 20 * 8


def random_program(seed):
    """`f(xp, arrays, i)`, which updates, reads and exchanges three arrays in any order."""
    rng = np.random.default_rng(seed)
    plan = [[int(n) for n in rng.integers(0, 1000, 4)] for _ in range(rng.integers(2, 9))]
    outputs = rng.integers(-3, 0, 3) if seed % 3 else rng.integers(0, 3 + len(plan), 3)

    def f(xp, arrays, i):
        values = list(arrays)
        for kind, *picks in plan:
            x = values[-1 - picks[0] % 3]
            y, z = (values[n % len(values)] for n in picks[1:])
            rows = (xp.arange(3) * picks[1] + i) % 5
            block = read(xp, y, [(i + picks[2]) % 3, 1], (2, 2))
            new = write(xp, x, block, [i % 3, (i + kind) % 3])
            halves = [write(xp, x[:2], block, [0, i % 3]), x[2:] if kind % 2 else y[2:]]
            options = [
                new,
                write(xp, x, y[:1] * xp.sum(z) / 16, [i % 4, 0]),
                write(xp, x, y.T, [0 * i, 0]),
                scatter(xp, x, rows, y[:3], "set"),
                xp.where((i + picks[1]) % 2 == 0, new, x),
                xp.where(z[0, 0] > 0, x, write(xp, new, xp.tanh(new[1:2]), [i % 4, 0])),
                xp.concat(halves),
                xp.stack([write(xp, x[:, k], y[k, :2], [i % 3]) for k in range(4)], axis=1),
                xp.tanh(x + y.T),
                x @ y / 4,
            ]
            values.append(options[kind % len(options)])
        return [values[n] for n in outputs]

    return f


def check_random_program(seed):
    f, arrays = random_program(seed), list(np.random.default_rng(seed).normal(size=(3, 4, 4)))
    states = [arrays]
    for i in range(3):
        states.append(f(np, states[-1], i))
    variables = [t.Variable(x) for x in arrays]

    @t.jit
    def step(i):
        for v, x in zip(variables, f(t, [v.value for v in variables], i), strict=True):
            v.assign(x)

    for i in range(3):
        step(t.asarray(i))
    looped = LOOPS[list(LOOPS)[seed % 3]](lambda s, i: f(t, s, i), list(map(t.asarray, arrays)), 3)
    once = f(t, list(map(t.asarray, arrays)), t.asarray(0))
    t.evaluate(*looped, *once)
    for actual, expected in [(once, states[1]), (looped, states[3]), (variables, states[3])]:
        assert_allclose([x.numpy() for x in actual], expected, atol=1e-9, err_msg=f"seed {seed}")


def test_random_programs(device):
    for seed in range(PROGRAMS if device.name == "cpu" else PROGRAMS // 40):
        check_random_program(seed)


def test_derivatives_and_batches_of_random_programs(on_cpu):
    for seed in range(PROGRAMS // 5):
        f, x = random_program(seed), RNG.normal(size=(2, 3, 4, 4))

        def loss(xp, x, i, f=f):
            return xp.sum(xp.sin(xp.stack(f(xp, list(x), i))))

        way = RNG.normal(size=x.shape[1:]) * 1e-6
        for steps, axis in [(np.array([0, 1]), 0), (np.array(2), None)]:
            slopes = t.vmap(t.grad(lambda x, i: loss(t, x, i)), in_axes=(0, axis))(x, steps)
            for each, i, slope in zip(x, np.broadcast_to(steps, 2), slopes.numpy(), strict=True):
                rise = (loss(np, each + way, i) - loss(np, each - way, i)) / 2
                assert_allclose(np.sum(slope * way), rise, atol=1e-11, err_msg=f"seed {seed}")


def test_second_derivatives_through_saved_reads(on_cpu):
    def f(x):
        return t.sum(LOOPS["scan"](lambda x, i: next_row(t, x, i), x, 3) ** 2)

    x, way = RNG.normal(size=(2, 20, 64))
    slope = t.jit(t.grad(f))
    curvature = t.grad(lambda x: t.sum(slope(x) * way))(t.asarray(x))
    assert_allclose(curvature, (slope(x + 1e-6 * way) - slope(x - 1e-6 * way)) / 2e-6, atol=1e-6)


def test_what_is_written_over_puts_no_nan_in_a_gradient(on_cpu):
    f = t.grad(lambda x: t.sum(write(t, t.sqrt(x), t.zeros(1), [t.asarray(0)])))
    assert f(t.asarray([0.0, 4.0])).tolist() == [0, 0.25]


def test_checking_passes(device):
    script = """
        table = t.Variable(t.zeros((5, 3)))
        values = t.asarray([[1.0], [t.nan], [2.0], [3.0]]) * t.ones(3)
        put = lambda rows, values: t.scatter(table.value, [rows], values, mode="drop")
        t.jit(lambda *given: table.assign(put(*given)))(t.asarray([1, 9, 4, 1]), values)
        print(table.numpy()[:, 0])
    """
    assert run_python(script, device, TINDRA_CHECK="1").strip() == "[0. 3. 0. 0. 2.]"


def test_whatever_else_holds_the_old_value_keeps_it(device):
    x, at, row = normal(6, 4), t.asarray(2), normal(1, 4)
    new = write(np, x, row, [2, 0])
    state, twin = t.Variable(x), t.Variable(0 * x)
    twin.assign(state.value)
    captured, unread, on_host = state.value, state.value * 1, state.numpy()

    @t.jit
    def step(given, at):
        old = state.value
        state.assign(write(t, old, row, [at, 0]))
        return [state.value - each for each in (given, captured, twin.value, old)], old

    differences, old = step(state.value, at)
    assert_allclose(differences, [new - x] * 4, atol=1e-6)
    step(state.value, at + 1)
    assert_array_equal([old, captured, unread, on_host, twin.numpy()], [x] * 5)

    between = t.asarray(x) + 0
    first = write(t, between, row, [at, 0])
    assert_array_equal(write(t, first, row, [at + 1, 0]), write(np, new, row, [3, 0]))
    assert_array_equal([between, first], [x, new])


def test_a_loop_keeps_old_carries_that_it_returns_shares_or_was_given(device):
    x = normal(4, 64)

    @t.jit
    def f(x):
        start = x + 0

        def turn(carries, i):
            a, b = carries
            return (next_row(t, a, i), write(t, b, start[3:], [i, 0])), (a, b)

        return start, *t.scan(turn, (start, start), t.arange(3))

    start, last, history = f(x)
    states = [(x, x)]
    for i in range(3):
        states.append((next_row(np, states[-1][0], i), write(np, states[-1][1], x[3:], [i, 0])))
    assert_array_equal(start, x)
    assert_allclose(last, states[3], rtol=1e-5, atol=1e-6)
    assert_allclose(history, np.swapaxes(states[:3], 0, 1), rtol=1e-5, atol=1e-6)


def test_an_exported_value_keeps_its_elements(on_cpu):
    state = t.Variable(t.zeros((6, 4)))
    put = t.jit(lambda at: state.assign(write(t, state.value, t.ones((1, 4)), [at, 0])))
    put(t.asarray(0))
    shared = np.from_dlpack(state.value)
    put(t.asarray(1))
    assert (shared.sum(), state.numpy().sum()) == (4, 8)
