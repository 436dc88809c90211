"""What `jit` does once with the arrays that a function captures."""

import numpy as np
import pytest

import tindra as td

rng = np.random.default_rng(0)

IDS = {
    "even": (rng.integers(0, 40, 300), 40),
    "one long": (np.where(rng.random(900) < 0.7, 3, rng.integers(0, 200, 900)), 200),
    "sparse": (np.array([7, 7, 7, 7, 7, 4000, 0]), 5000),
    "dropped": (np.array([-1, 2, 9, 2, 0, 5]), 4),
    "all dropped": (np.array([8, 9]), 3),
}


def test_segments_with_constant_ids_need_no_sort(device):
    values = [rng.normal(size=(len(ids), 2)) for ids, _ in IDS.values()]

    @td.jit
    def totals(values):
        return [
            (td.segment_sum(x, ids, count, mode="drop"), td.segment_max(x, ids, count, mode="drop"))
            for x, (ids, count) in zip(values, IDS.values(), strict=True)
        ]

    assert "segment" not in totals.explain(values)
    for (sums, maxima), x, (ids, count) in zip(totals(values), values, IDS.values(), strict=True):
        groups = [x[ids == i] for i in range(count)]
        np.testing.assert_allclose(sums, [g.sum(0) for g in groups], atol=1e-12)
        np.testing.assert_array_equal(maxima, [g.max(0, initial=-np.inf) for g in groups])


def test_work_on_constants_is_not_repeated(device):
    data = rng.uniform(1, 2, 50)
    captured = td.asarray(data)
    f = td.jit(lambda x: x * td.sum(td.log(captured)) + td.max(captured[:, None] * captured * x))
    assert "log" not in f.explain(np.float64(2))
    assert float(f(np.float64(2))) == pytest.approx(2 * np.log(data).sum() + 2 * data.max() ** 2)


def test_a_constant_index_out_of_range_fails_at_every_call(on_cpu):
    ids = td.asarray([0, 5])
    for f in [td.jit(lambda x: x[ids]), td.jit(lambda x: td.segment_sum(x, ids, 2))]:
        for _ in range(2):
            with pytest.raises(IndexError, match="index 5"):
                np.asarray(f(td.ones(2)))
    guarded = td.jit(lambda x: td.cond(x[0] < 0, lambda: x[ids], lambda: x))
    np.testing.assert_array_equal(guarded(td.ones(2)), [1, 1])


@pytest.mark.parametrize("exponent", [2, 3, 4])
def test_a_small_constant_power_and_its_slope_are_products(on_cpu, exponent):
    x = np.array([-2.5, 0, 0.5, 3], np.float32)
    f = td.jit(lambda x: td.vjp(lambda x: x ** td.full((), float(exponent)), (x,), td.ones(4)))
    y, (slope,) = f(td.asarray(x))
    assert y.tolist() == (x**exponent).tolist()
    assert slope.tolist() == (exponent * x ** (exponent - 1)).tolist()
    assert "pow" not in f.explain(td.asarray(x))
