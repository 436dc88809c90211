"""Loops whose number of turns depends on their values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t
from processes import run_python


def collatz(n, loop=t.while_loop, where=t.where):
    def step(state):
        n = state["n"]
        return {"steps": state["steps"] + 1, "n": where(n % 2 == 0, n // 2, 3 * n + 1)}

    return loop(lambda state: state["n"] != 1, step, {"n": n, "steps": 0})["steps"]


def plain_loop(condition, body, state):
    while condition(state):
        state = body(state)
    return state


def root(a, max_steps=None):
    return t.while_loop(lambda x: abs(x * x - a) > 1e-13, lambda x: (x + a / x) / 2, a, max_steps)


def test_each_call_takes_its_own_number_of_turns(device):
    starts = [1, 6, 27, 7]
    expected = [collatz(n, plain_loop, np.where) for n in starts]
    compiled = t.jit(collatz)
    assert [compiled(t.asarray(n)).item() for n in starts] == expected
    assert t.vmap(collatz)(t.asarray(starts)).tolist() == expected
    assert "loop while a condition holds" in compiled.explain(t.asarray(1))


@pytest.mark.parametrize("max_steps", [None, 300, 5000])
def test_a_long_loop_stops_exactly_though_the_host_looks_seldom(device, max_steps):
    table = np.arange(2000, dtype=np.int32) % 7

    @t.jit
    def total(table, count):
        def add(state):
            return state[0] + 1, state[1] + table[state[0]]

        return t.while_loop(lambda state: state[0] < count, add, (count * 0, count * 0), max_steps)

    for count in [2000, 0, 9, 25, 1999, 300, 1]:
        taken = min(count, max_steps or count)
        assert [x.item() for x in total(table, t.asarray(count))] == [taken, table[:taken].sum()]


def test_a_scan_too_long_to_record_whole(device):
    steps = np.arange(120_000, dtype=np.int32) % 11
    last, seen = t.scan(lambda x, step: ((3 * x + step) % 1009, x), t.asarray(1), t.asarray(steps))
    expected = [1]
    for step in steps.tolist():
        expected.append((3 * expected[-1] + step) % 1009)
    assert [*seen.tolist(), last.item()] == expected


def test_loops_nest_and_assign_variables(device):
    total = t.Variable(0)

    def add_steps(n):
        total.assign(total.value + collatz(n))
        return n - 1

    @t.jit
    def run():
        t.scan(lambda _, n: (None, t.while_loop(lambda n: n > 0, add_steps, n)), None, t.arange(5))

    run.repeat(3)
    each = [collatz(k, plain_loop, np.where) for n in range(5) for k in range(1, n + 1)]
    assert total.value.item() == 3 * sum(each)


def test_instances_may_share_the_condition_and_maps_nest(device):
    def power(x, n):
        return t.while_loop(lambda s: s[0] < n, lambda s: (s[0] + 1, s[1] * x), (0, 1.0))[1]

    xs, ns = np.array([2, -3], "float32"), np.arange(4, dtype="int32")
    table = t.vmap(t.vmap(power, (0, None)), (None, 0))(xs, ns)
    assert table.tolist() == (xs ** ns[:, None]).tolist()


def test_turns_that_are_not_taken_raise_nothing(device):
    table = t.asarray([1, 2, 3])

    def total_from(start, max_steps=None):
        def body(state):
            return state[0] + 1, state[1] + table[state[0]] + table[start] * 0

        return t.while_loop(lambda state: state[0] < 3, body, (start, 0), max_steps)[1]

    starts = t.asarray([0, 2, 7])
    assert t.vmap(total_from)(starts).tolist() == [6, 3, 0]
    assert t.vmap(total_from, (0, None))(starts, 5).tolist() == [6, 3, 0]
    assert t.jit(total_from)(starts[2]).item() == 0
    # From 0 it would never end.
    guarded = t.vmap(lambda n: t.cond(n > 0, collatz, lambda n: n, n))
    assert guarded(t.asarray([0, 2])).tolist() == [0, 1]


def test_a_bad_index_ends_the_loop(device):
    table = t.asarray([1, 2, 3])
    with pytest.raises(IndexError, match="index 3 is out of range"):
        t.while_loop(lambda i: table[i] != 9, lambda i: i + 1, 0).item()


def test_a_bound_makes_it_differentiable(on_cpu):
    a = np.array([1.0, 2.0, 9.0])
    values, slopes = t.vmap(t.value_and_grad(lambda a: root(a + 1, 20)))(a)
    assert_allclose(values, np.sqrt(a + 1))
    assert_allclose(slopes, 0.5 / np.sqrt(a + 1))
    assert t.while_loop(lambda _: True, lambda n: n + 1, 0, max_steps=4).item() == 4

    # One more turn would take the root of a negative number.
    def descend(x):
        return t.while_loop(lambda x: x > 0, lambda x: t.sqrt(x) - 3, x, max_steps=3)

    assert t.grad(descend)(4.0).item() == 0.25


def test_without_a_bound_only_forward_mode_goes_through(on_cpu):
    a = np.array([2.0, 9.0])
    with pytest.raises(NotImplementedError, match=r"while_loop: .* give it max_steps"):
        t.grad(root)(a[0])
    assert_allclose(t.jvp(t.vmap(root), [a], [a])[1], np.sqrt(a) / 2)

    def twice(a):
        return t.scan(lambda x, _: (root(x), None), a, length=2)[0]

    assert t.jvp(twice, [a[0]], [1.0])[1].item() == pytest.approx(0.25 * 2**-0.75)


def test_a_loop_that_the_derivative_does_not_reach_is_no_obstacle(on_cpu):
    def f(x):
        def body(total, a):
            return total + x * root(a) + root(t.stop_gradient(x)), None

        return t.scan(body, x, np.array([4.0, 9.0]))[0]

    assert t.grad(f)(np.float64(2)).item() == pytest.approx(6)


def test_ctrl_c_stops_it_and_assigns_nothing(device):
    script = """
        import os, subprocess
        calls = t.Variable(0)

        @t.jit
        def spin(start):
            calls.assign(calls.value + 1)
            return t.while_loop(lambda n: n > 0, lambda n: n % 5 + 1, start)

        endless = t.asarray(1)
        spin(t.asarray(0)).item()
        subprocess.Popen(["sh", "-c", f"sleep 0.2; kill -INT {os.getpid()}"])
        try:
            spin(endless)
        except KeyboardInterrupt:
            print(calls.value.item(), spin(t.asarray(-3)).item())
    """
    setup = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    assert run_python(f"        {setup}{script}", device).split() == ["1", "-3"]


def test_bad_loops_are_refused():
    for error, message, arguments in [
        (TypeError, "received a condition of int32, expected bool", (t.abs, t.abs, 1)),
        (ValueError, r"received a condition of shape \(2,\)", (t.isnan, t.abs, t.ones(2))),
        (TypeError, r"the carry that .* has float32\(\) .* expected int32", (t.isnan, t.exp, 1)),
        (TypeError, "the carry changed", (t.isnan, lambda x: (x, x), 1)),
        (ValueError, "received max_steps=-1", (t.isnan, t.abs, 1, -1)),
    ]:
        with pytest.raises(error, match=f"while_loop: {message}"):
            t.while_loop(*arguments)
