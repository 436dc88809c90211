"""Calling Python from a compiled function."""

import threading
import time

import numpy as np
import pytest

import tindra as t


def test_it_is_called_at_each_run_with_the_values_of_that_run(device):
    seen, total = [], t.Variable(t.zeros(()))

    def median(x, *, label):
        seen.append((x.tolist(), label))
        return {"median": np.median(x), "order": np.argsort(x)}

    @t.jit
    def step(x):
        like = {"median": t.float32, "order": t.zeros(3, dtype="int32")}
        found = t.callback(median, like, x * 2, label="doubled")
        total.assign(total.value + found["median"])
        return x[found["order"]]

    for shift in range(4):
        assert step(t.asarray([3.0, 1, 2]) + shift).tolist() == [1 + shift, 2 + shift, 3 + shift]
    assert seen == [([6.0 + 2 * i, 2 + 2 * i, 4 + 2 * i], "doubled") for i in range(4)]
    assert float(total.value) == 4 + 6 + 8 + 10


def test_in_loops_maps_and_derivatives(on_cpu):
    def root(x):
        return t.callback(np.sqrt, x, x)

    x = t.asarray([1.0, 4, 9])
    assert t.vmap(root)(x).tolist() == [1, 2, 3]
    assert t.scan(lambda total, v: (total + root(v), total), 0.0, x)[1].tolist() == [0, 1, 3]
    assert t.grad(lambda x: t.sum(x * root(t.stop_gradient(x))))(x).tolist() == [1, 2, 3]


def test_an_exception_reaches_the_caller_and_assigns_nothing(device):
    count = t.Variable(t.zeros((), dtype="int32"))

    @t.jit
    def step(x):
        count.assign(count.value + 1)
        return t.callback(lambda v: 1 / int(v), t.float32, x)

    with pytest.raises(ZeroDivisionError):
        step(t.asarray(0.0))
    assert (float(step(t.asarray(2.0))), int(count.value)) == (0.5, 1)


def test_other_threads_wait_for_it(on_cpu):
    entered, results = threading.Event(), []

    def slow(x):
        entered.set()
        time.sleep(0.05)
        return x

    def meanwhile():
        entered.wait()
        results.append(float(t.sum(t.ones(3, device="cpu"))))

    other = threading.Thread(target=meanwhile)
    other.start()
    assert int(t.callback(slow, t.int32, t.asarray(7))) == 7
    other.join()
    assert results == [3]


@pytest.mark.parametrize(
    ("f", "error", "words"),
    [
        (lambda x: x[:2], TypeError, r"is int32\(2,\), expected int32\(3,\)"),
        (lambda x: x / 2, TypeError, "is float64"),
        (lambda x: None, TypeError, "is object"),
        (lambda x: (t.asarray(x) * 2).tolist(), NotImplementedError, "computed with Tindra"),
    ],
)
def test_wrong_functions(on_cpu, f, error, words):
    with pytest.raises(error, match=words):
        t.callback(f, t.arange(3), t.arange(3))


def test_it_is_called_at_each_run_and_turn_though_its_arguments_stay(device):
    counter = iter(range(100))

    def ask():
        return t.callback(lambda: next(counter), "int32")

    add = t.jit(lambda x: x + ask())
    assert [int(add(t.asarray(10))) for _ in range(3)] == [10, 11, 12]
    turns = t.jit(lambda: t.scan(lambda c, _: (c, ask()), 0, t.arange(3))[1])
    assert [turns().tolist() for _ in range(2)] == [[3, 4, 5], [6, 7, 8]]


def test_a_variable_is_passed_by_its_value(device):
    cell = t.Variable(t.ones(()))

    @t.jit
    def step():
        cell.assign(cell.value * 2)
        return t.callback(lambda v: v + 1, "float32", cell)

    assert [float(step()) for _ in range(3)] == [3, 5, 9]


def test_an_integer_that_does_not_fit_is_an_error():
    with pytest.raises(OverflowError, match="holds a number that int32 cannot"):
        t.callback(lambda: 2**40 + 5, "int32")
