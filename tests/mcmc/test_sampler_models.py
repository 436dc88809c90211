"""Each way of running a model sees the density and the gradient that the array engine computes."""

import numpy as np
import pytest

import tindra as td
from sampling_support import quietly
from slow_devices import is_slow
from tindra import mcmc, special

rng = np.random.default_rng(0)
IDS = rng.integers(0, 5, 12)
SQUARE = rng.normal(size=(4, 4))


def views(x):
    m = td.reshape(x, (3, 4))
    joined = td.concat([m.T[::-1, 1:], m[:2, :2] * x[0], td.ones((1, 2))])
    wide = td.sin(x[:, None] * np.linspace(0, 1, 20)) * td.tile(x[:10], 2)
    return (
        td.sum(td.sin(joined) ** 3) + td.sum(td.concat([m, m * m], axis=1)[:, ::3]) + td.mean(wide)
    )


def reductions(x):
    m = td.reshape(x, (2, 3, 2))
    parts = [td.logsumexp(m, axis=1), td.max(m, axis=0), td.prod(m, axis=2), td.cumulative_sum(x)]
    return sum(td.sum(td.sin(part)) for part in parts) + td.std(x)


def indexing(x):
    moving = td.astype(td.abs(x) * 2, td.int32) % 4
    sums = td.segment_sum(x, IDS, 6) * td.segment_max(x * x, np.sort(IDS) % 3, 3)[1]
    moved = td.segment_sum(x, moving, 4) * td.bincount(moving, length=4)
    rows = td.reshape(x, (4, 3))[moving[:5]]
    return td.sum(sums**2) + td.sum(td.cos(moved)) + td.sum(x[IDS] * td.sort(x)) + td.sum(rows**2)


def products(x):
    m = td.reshape(x, (3, 4))
    return td.sum(td.tanh(m @ SQUARE @ m.T)) + x[:4] @ SQUARE @ x[4:8] + td.sum(td.sin(x[:4] @ m.T))


def algebra(x):
    m = td.reshape(x, (4, 3))
    a = m @ m.T + td.eye(4)
    white = td.linalg.solve_triangular(td.linalg.cholesky(a), x[:4])
    general = a + SQUARE
    return (
        white @ white
        + td.linalg.slogdet(general)[1]
        + td.sum(td.sin(td.linalg.solve(general, x[4:8])))
    )


def loops(x):
    def swap(carry, row):
        a, b = carry
        inner, _ = td.scan(lambda total, y: (td.sin(total * y), None), a[0], row)
        return (b, td.cos(a + row) * inner), a @ b

    (a, _), ys = td.scan(swap, (x[:3], x[3:6]), td.reshape(x, (4, 3)), reverse=True)
    h, _ = td.scan(lambda h, y: (td.tanh(h @ SQUARE + y), None), x[None, :4], x[4:])
    halvings, _ = td.while_loop(
        lambda c: c[1] > 0.01, lambda c: (c[0] + 1.0, c[1] / 2), (0.0, td.stop_gradient(x @ x))
    )
    branch = td.cond(x[0] > 0, lambda: td.sqrt(x[0]), lambda: td.sqrt(-x[0]))
    return td.sum(a) + td.sum(ys**2) + td.sum(h) + halvings * x[1] + branch


def functions(x):
    return td.sum(
        special.lgamma(2 + x * x) + special.log_ndtr(3 * x) + td.erf(x) * td.abs(x) ** 1.5
    )


def large(rows):
    """A light head and tail around gathers, ragged sums and products over many rows."""
    data, y = rng.normal(size=(rows, 6)), rng.normal(size=rows)
    groups = np.minimum(rng.geometric(0.02, rows), 99)

    def f(x):
        eta = data @ td.sin(x[:6]) + x[6:11][groups % 5]
        totals = td.segment_sum(td.exp(eta / 4), groups, 101) + 1
        return (td.sum(td.log(totals)) - td.sum((y - eta) ** 2) * td.exp(x[11])) / rows + functions(
            x
        )

    return f


def check(f, chains, *parts):
    """Reads the gradient off one tiny leapfrog step, against the same step with no force."""
    start, step = np.random.default_rng(1).normal(size=(chains, 12)), 1e-4
    options = {"chains": chains, "warmup": 0, "draws": 1, "method": "hmc", "steps": 1, "jitter": 0}
    options |= {"initial": {"x": start}, "step_size": step}
    fit = quietly(lambda p: f(p["x"]), {"x": mcmc.real(12)}, **options)
    free = quietly(lambda p: 0.0, {"x": mcmc.real(12)}, **options | {"device": "cpu"})
    assert all(part in fit.explanation for part in parts), fit.explanation
    ends = fit.draws["x"][:, 0]
    seen = (ends - free.draws["x"][:, 0]) * 2 / step**2
    with td.device("cpu"), td.default_float("float64"):
        for i in range(chains):
            np.testing.assert_allclose(seen[i], td.grad(f)(td.asarray(start[i])), 1e-6, 1e-6)
            assert fit.stats["lp"][i, 0] == pytest.approx(float(f(td.asarray(ends[i]))), rel=1e-11)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("f", [views, reductions, indexing, products, algebra, loops, functions])
def test_small_models_run_whole(device, f):
    check(f, 3, "runs whole")


def test_large_models_share_a_batched_program(device):
    check(large(40_000), 1 if is_slow(device) else 5, "batched program")


def test_models_in_between_run_whole(device):
    check(large(700), 2, "runs whole")


def test_devices_follow_the_same_chains(device):
    """Rounding differs, and grows along a chain, so only a short one can be compared."""
    scales = np.geomspace(0.1, 10, 40)
    for options in [{}, {"mass": "dense"}]:
        arguments = lambda p: -td.sum(td.cosh(p["x"] / scales)), {"x": mcmc.real(40)}
        options |= {"chains": 2, "warmup": 20, "draws": 3, "max_depth": 3, "step_size": 0.05}
        options |= {"adapt_step_size": False, "initial": {"x": scales}}
        ours, theirs = quietly(*arguments, **options), quietly(*arguments, **options, device="cpu")
        np.testing.assert_array_equal(ours.stats["n_steps"], theirs.stats["n_steps"])
        np.testing.assert_allclose(ours.draws["x"], theirs.draws["x"], rtol=1e-3, atol=1e-3)


def test_a_gpu_takes_many_steps_in_a_launch(device):
    if device.name == "cpu":
        pytest.skip("the CPU launches nothing")
    before = device.statistics().launches
    fit = quietly(
        lambda p: -td.sum(p["x"] ** 2), {"x": mcmc.real(3)}, chains=1, warmup=200, draws=200
    )
    assert device.statistics().launches - before < fit.gradients / 8


def test_an_index_out_of_range_is_an_error(device):
    table = td.asarray([0.0, 1.0, 2.0], dtype="float64")
    with pytest.raises(IndexError, match="index 7 is out of range for an axis of size 3"):
        mcmc.sample(lambda p: p["x"][np.array([7])][0], {"x": mcmc.real(3)})
    with pytest.raises(IndexError, match="out of range for an axis of size 3"):
        mcmc.sample(
            lambda p: table[td.astype(p["x"] * p["x"], td.int32)] - p["x"] ** 2 / 50,
            {"x": mcmc.real()},
            warmup=20,
            draws=20,
        )
    assert float(td.sum(table)) == 3
