"""Python's floats keep all their digits on the way into float64 work."""

import math

import numpy as np
import pytest

import tindra as td
from tindra import distributions as dist

TENTHS = {
    "list": lambda x: x * [0.1],
    "product": lambda x: x @ [0.1],
    "function": lambda x: td.multiply([0.1], x),
    "where": lambda x: td.where(x > 0, 0.1, 0.2) * x,
    "stack": lambda x: td.stack([x[0], 0.1])[1],
    "concat": lambda x: td.concat([x, [0.1]])[1],
    "nested": lambda x: td.asarray([x[0], 0.1])[1],
    "asarray": lambda x: td.asarray([[0.1, 0.2]]).T[0] * x,
    "full": lambda x: td.full(1, 0.1) * x,
    "integers": lambda x: td.arange(1, 2) / 10 * x,
    "linspace": lambda x: td.linspace(0, 1, 11)[1] * x,
    "numpy": lambda x: td.ones(1) * np.array([0.1]) * x,
    "scatter": lambda x: td.scatter(x, [0], [0.1]),
    "jit": td.jit(lambda x: td.maximum([0.1], 0) * x),
    "grad": lambda x: td.value_and_grad(lambda a: td.sum(a * x))(0.1)[0],
}


@pytest.mark.parametrize("name", TENTHS)
def test_a_tenth_stays_a_tenth(device, name):
    assert TENTHS[name](td.asarray(np.ones(1))).item() == 0.1


def test_functions_of_numbers_are_exact_whether_or_not_they_were_read(device):
    one = td.asarray(np.ones(()))
    root, chosen = td.sqrt(td.log(2.0)), td.where(one > 0, 0.1, 0.2)
    for _ in range(2):
        assert (root * one).item() == pytest.approx(math.sqrt(math.log(2)), rel=1e-15)
        assert (chosen * one).item() == 0.1
        assert (root.dtype, chosen.item()) == (td.float32, np.float32(0.1))
        root.item()


def test_a_gradient_reaches_a_python_float_beside_float64(on_cpu):
    assert td.grad(lambda a: td.sum(td.exp(a) * td.asarray(np.ones(2))))(0.0).item() == 2


def test_float32_that_was_asked_for_is_rounded(on_cpu):
    rounded = [
        td.asarray([0.1], dtype="float32"),
        td.asarray(0.1).astype("float32"),
        td.full(1, 0.1, dtype="float32"),
        td.zeros(1, dtype="float32") + 0.1,
        td.Variable([0.1]).value,
    ]
    assert {x.astype("float64").item() for x in rounded} == {float(np.float32(0.1))}


def test_distributions_keep_the_digits_of_lists_and_of_numpys_numbers(on_cpu):
    expected = -4.5 - 0.5 * math.log(2 * math.pi)
    for location, value in ([1e9], np.array([1e9 + 3])), (np.float64(1e9), np.float64(1e9 + 3)):
        assert dist.Normal(location, 1).log_prob(value).item() == pytest.approx(expected, 1e-14)
    assert dist.Normal(np.float64(0), 1).log_prob(td.ones(1, dtype="float32")).dtype == td.float32


TIMES = [1.7e9 + 30, 1.7e9 + 10, 1.7e9 + 20]


@pytest.mark.parametrize(
    ("ours", "numpys"),
    [
        (td.sort, np.sort),
        (lambda t: t[td.argmin(t)], np.min),
        (lambda t: td.where(t < 1.7e9 + 15, t, 0), lambda t: np.where(t < 1.7e9 + 15, t, 0)),
        (td.std, np.std),
        (lambda t: td.quantile(t, 0.5), np.median),
        (lambda t: td.linalg.inv(td.eye(3) * t), lambda t: np.linalg.inv(np.diag(t))),
    ],
)
def test_the_exact_value_is_that_of_the_same_work_in_float64(on_cpu, ours, numpys):
    found = ours(td.asarray(TIMES)) * td.asarray(np.ones(()))
    np.testing.assert_allclose(found, numpys(np.array(TIMES)), rtol=1e-12)


def test_rows_of_a_list_stay_exact_in_scan_and_vmap(device):
    origin, times = td.asarray(np.float64(1.7e9)), td.asarray(TIMES)
    assert td.vmap(lambda t: t - origin)(times).tolist() == [30, 10, 20]
    assert td.scan(lambda total, t: (total + (t - origin), None), origin * 0, times)[0].item() == 60
