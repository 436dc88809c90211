"""Inside a scope of float64, nothing is rounded to float32 unless it was asked to be."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tindra as t

MAKERS = {
    "number": lambda: t.asarray(0.1),
    "list": lambda: t.asarray([0.1, 2]),
    "mixed list": lambda: t.asarray([0.1, t.asarray(2)]),
    "float": lambda: t.asarray(1, dtype=float),
    "zeros": lambda: t.zeros(2),
    "ones": lambda: t.ones(2),
    "eye": lambda: t.eye(2),
    "full": lambda: t.full(2, 0.1),
    "arange": lambda: t.arange(0, 1, 0.1),
    "linspace": lambda: t.linspace(0, 1, 3),
    "division": lambda: t.arange(3) / 3,
    "integers and a float": lambda: t.arange(3) * 0.1,
    "function": lambda: t.log(t.arange(3)),
    "mean": lambda: t.mean(t.arange(3)),
    "where": lambda: t.where(True, 0.1, 0),
    "one_hot": lambda: t.nn.one_hot([0], 2),
    "uniform": lambda: t.random.uniform(0),
    "normal": lambda: t.random.normal(0),
    "truncated_normal": lambda: t.random.truncated_normal(0),
    "carry": lambda: t.scan(lambda c, _: (c, None), 0.1, length=2)[0],
    "branch": lambda: t.cond(True, lambda: 0.1, lambda: 0.2),
    "gradient": lambda: t.grad(t.sin)(0.1),
}


@pytest.mark.parametrize("name", MAKERS)
def test_the_scope_decides_the_type(name):
    with t.default_float("float64"):
        assert MAKERS[name]().dtype == t.float64
    assert MAKERS[name]().dtype == t.float32


def test_arrays_keep_their_types():
    with t.default_float(t.float64):
        assert t.exp(t.asarray(np.ones(2, "float32")) * 0.1).dtype == t.float32
        assert t.asarray([1]).dtype == t.int32


def test_jit_traces_once_for_each_default(device):
    third = t.jit(lambda n: n / 3 + t.asarray([0.1]))
    single = third(t.asarray(1))
    with t.default_float("float64"):
        assert third(t.asarray(1)).item() == 1 / 3 + 0.1
    assert single.dtype == third(t.asarray(1)).dtype == t.float32


def test_scopes_nest_and_belong_to_their_thread():
    with t.default_float("float64"), ThreadPoolExecutor(1) as pool:
        with t.default_float("float32"):
            assert t.current_float() == t.float32
        assert t.current_float() == t.float64
        assert pool.submit(t.current_float).result() == t.float32
    with pytest.raises(TypeError, match="default_float: received int32, expected float32 or"):
        t.default_float("int32")
