"""Checks the operations of tindra.distributed against NumPy, on every rank."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tindra as td
from tindra import distributed

RANK, SIZE = distributed.rank(), distributed.size()


def of_rank(rank, dtype, shape=(3, 2)):
    return np.random.default_rng(rank).integers(0, 20, shape).astype(dtype)


def every_type():
    numbers = ["float32", "float64", "float16", ml_dtypes.bfloat16, "int8", "uint8", "int32"]
    for dtype in [*numbers, "uint64", "bool"]:
        every = np.stack([of_rank(rank, dtype) for rank in range(SIZE)])
        got = {
            "gather": distributed.all_gather(every[RANK]),
            "last": distributed.broadcast(every[RANK], root=SIZE - 1),
            "max": distributed.all_reduce(every[RANK], "max"),
            "min": distributed.all_reduce(every[RANK], "min"),
        }
        expected = {"gather": every, "last": every[-1], "max": every.max(0), "min": every.min(0)}
        if dtype != "bool":
            got["sum"] = distributed.all_reduce(every[RANK])
            expected["sum"] = every.sum(0, dtype=dtype)
        for name, value in expected.items():
            assert_array_equal(np.asarray(got[name]), value, f"{name} of {dtype}", strict=True)


def odd_values():
    odd = np.array([-0.0, 0.0, np.inf, -np.inf, np.nan, 1e-45], "float32")
    got = np.asarray(distributed.broadcast(odd if RANK == 0 else np.full_like(odd, np.nan)))
    if td.current_device().name != "cpu":  # A GPU's sum gives a NaN other bits.
        got = np.where(np.isnan(got), np.nan, got)
    assert got.tobytes() == odd.tobytes()
    assert distributed.all_gather(np.zeros((0, 2))).shape == (SIZE, 0, 2)
    nested = distributed.all_reduce({"a": [RANK, None], "b": (0.5,)})
    assert (int(nested["a"][0]), nested["a"][1]) == (sum(range(SIZE)), None)
    assert float(nested["b"][0]) == SIZE / 2
    named = distributed.all_reduce(dict([("a", 1), ("b", 100)][:: -1 if RANK else 1]))
    assert (int(named["a"]), int(named["b"])) == (SIZE, 100 * SIZE)


def in_a_compiled_step():
    weight = td.Variable(np.zeros(2_000_000, "float32"))  # More than one bucket holds.

    @td.jit
    def step(x):
        # Two equal sums stay two, and each rank may bake in a number of its own.
        scale = distributed.all_reduce(x) + distributed.all_reduce(x * (RANK + 1), "mean")
        weight.assign(weight.value + distributed.all_reduce(weight.value * 0 + scale))

    step.repeat(3, np.float32(2))
    assert_allclose(np.asarray(weight.value), 3 * SIZE * (2 * SIZE + SIZE + 1), rtol=1e-6)
    assert ("sum across ranks" in step.explain(np.float32(2))) == (SIZE > 1)


def under_transforms():
    x = of_rank(RANK, "float32")
    every = np.stack([of_rank(rank, "float32") for rank in range(SIZE)])
    assert_array_equal(td.vmap(distributed.all_gather)(x), every.swapaxes(0, 1))
    # That of the sum of all the ranks' results.
    slope = td.grad(lambda x: td.sum(distributed.all_reduce(x) * (RANK + 1.0)))
    for f in slope, td.jit(slope):
        assert_array_equal(f(td.asarray(x)), np.full_like(x, SIZE * (SIZE + 1) / 2))


def on_its_own():
    with distributed.local():
        assert (distributed.rank(), distributed.size()) == (0, 1)
        for _ in range(RANK + 1):
            assert float(distributed.all_reduce(2.0)) == 2


def mistakes():
    with pytest.raises(ValueError, match=f"expected a rank from 0 to {SIZE - 1}"):
        distributed.broadcast(1.0, root=SIZE)
    with pytest.raises(TypeError, match="int32 for a mean"):
        distributed.all_reduce(np.int32(1), "mean")
    with pytest.raises(ValueError, match="scalar"):
        distributed.split(1.0)
    if SIZE == 1:
        return
    with pytest.raises(NotImplementedError, match="cannot be inside scan"):
        float(td.scan(lambda c, x: (c + distributed.all_reduce(x), None), 0.0, td.ones(3))[0])
    with pytest.raises(ValueError, match="shapes or types differ"):
        distributed.all_reduce(np.ones(RANK + 1))
    with pytest.raises(ValueError, match="out of step"):
        distributed.broadcast(1.0, root=RANK)
    with pytest.raises(ValueError, match="out of step"):
        distributed.all_reduce(1.0, "sum" if RANK == 0 else "mean")
    with pytest.raises(ValueError, match="rank 0 is at a barrier, but rank 1 is at a step"):
        distributed.barrier() if RANK == 0 else distributed.all_reduce(1.0)
    assert int(distributed.all_reduce(1)) == SIZE  # They are in step again.


for check in every_type, odd_values, in_a_compiled_step, under_transforms, on_its_own, mistakes:
    check()
print(f"checked by {SIZE}")
