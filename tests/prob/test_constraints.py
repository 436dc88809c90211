"""Each constraint maps onto its set, inverts, and has the Jacobian that differences measure."""

import numpy as np
import pytest

import tindra as td
from slow_devices import is_slow
from tindra import mcmc

INF = np.inf
LOW, HIGH = np.array([-INF, -1, 0.1, -INF]), np.array([2, INF, 0.3, INF])


def everything(x):
    return x.reshape(len(x), -1)


def but_last(x):
    return everything(x[..., :-1])


def below_diagonal(x):
    return everything(x[(..., *np.tril_indices(x.shape[-1], -1))])


def between(low, high):
    return lambda x: (low < x) & (x < high)


def is_simplex(x):
    return (x > 0) & np.isclose(x.sum(-1, keepdims=True), 1)


def is_factor(x):
    diagonal = np.diagonal(x, axis1=-2, axis2=-1)
    return (np.triu(x, 1) == 0).all() & (diagonal > 0) & np.isclose((x**2).sum(-1), 1)


# A constraint, the test of membership, and the coordinates that its densities are of.
CASES = [
    (mcmc.real(), np.isfinite, everything),
    (mcmc.real(2, 3), np.isfinite, everything),
    (mcmc.positive(3), between(0, INF), everything),
    (mcmc.interval(0, 1), between(0, 1), everything),
    (mcmc.interval(-2, 0.1, 3), between(-2, 0.1), everything),
    (mcmc.interval(1, INF, 2), between(1, INF), everything),
    (mcmc.interval(-INF, 1, 2), between(-INF, 1), everything),
    (mcmc.interval(-INF, INF), np.isfinite, everything),
    (mcmc.interval([0, 0.1], 2, 3, 2), between(np.array([0, 0.1]), 2), everything),
    (mcmc.interval(LOW, HIGH), between(LOW, HIGH), everything),
    (mcmc.simplex(2), is_simplex, but_last),
    (mcmc.simplex(2, 5), is_simplex, but_last),
    (mcmc.ordered(1), np.isfinite, everything),
    (mcmc.ordered(2, 4), lambda x: np.diff(x) > 0, everything),
    (mcmc.positive_ordered(2, 3), lambda x: np.diff(x, prepend=0) > 0, everything),
    (mcmc.corr_cholesky(2), is_factor, below_diagonal),
    (mcmc.corr_cholesky(4, batch=2), is_factor, below_diagonal),
]
STEP = 1e-5


def free_points(dtype=np.float64):
    random = np.random.default_rng(0)
    return {i: random.normal(size=case[0].free_size).astype(dtype) for i, case in enumerate(CASES)}


def points_on(device):
    return {i: x for i, x in free_points().items() if i in (9, 11, 16) or not is_slow(device)}


def with_gradient(constraint, free):
    def total(x):
        value, log_jacobian = constraint.constrain(x)
        return td.sum(td.sin(value)) + log_jacobian

    return (*constraint.constrain(free), td.grad(total)(free))


@td.jit
def constrain_all(points):
    return {i: with_gradient(CASES[i][0], x) for i, x in points.items()}


def run(points):
    return {i: [np.asarray(x) for x in result] for i, result in constrain_all(points).items()}


def test_values_jacobians_and_gradients(device):
    points = points_on(device)

    def moved(k, step):
        return run({i: x + step * (np.arange(x.size) == k) for i, x in points.items()})

    moves = [(moved(k, STEP), moved(k, -STEP)) for k in range(max(x.size for x in points.values()))]
    for i, (value, log_jacobian, gradient) in run(points).items():
        constraint, contains, coordinates = CASES[i]
        assert value.shape == constraint.shape
        assert np.all(contains(value)), constraint
        pairs = [(up[i], down[i]) for up, down in moves[: constraint.free_size]]
        slopes = coordinates(np.array([up[0] - down[0] for up, down in pairs])) / (2 * STEP)
        assert log_jacobian == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-7), constraint
        totals = np.array([[np.sin(v).sum() + j for v, j, _ in pair] for pair in pairs])
        expected = (totals[:, 0] - totals[:, 1]) / (2 * STEP)
        assert gradient == pytest.approx(expected, abs=1e-6), constraint


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-12)])
def test_unconstrain_inverts(dtype, tolerance):
    for (constraint, *_), free in zip(CASES, free_points(dtype).values(), strict=True):
        value, log_jacobian = constraint.constrain(free)
        assert value.dtype == log_jacobian.dtype == free.dtype.name
        assert np.asarray(constraint.unconstrain(value)) == pytest.approx(free, abs=tolerance)


def test_far_points_stay_finite(device):
    for scale in (-200, 200):
        points = {i: scale * np.sign(x) for i, x in points_on(device).items()}
        for i, results in run(points).items():
            assert all(np.isfinite(x).all() for x in results), CASES[i][0]


@pytest.mark.parametrize(
    "constraint",
    [mcmc.interval(2, 3, 2), mcmc.simplex(3), mcmc.corr_cholesky(3), mcmc.ordered(1)],
    ids=repr,
)
def test_maps_without_an_exponential_never_overflow(constraint):
    free = td.asarray(1e4 * (-1.0) ** np.arange(constraint.free_size))
    assert all(np.isfinite(np.asarray(x)).all() for x in with_gradient(constraint, free))


@pytest.mark.parametrize(
    ("constraint", "value"),
    [
        (mcmc.positive(2), [1, 0]),
        (mcmc.positive(), -1),
        (mcmc.interval(0, 1), 1),
        (mcmc.interval(0, 1), -0.5),
        (mcmc.interval(-INF, 1), 2),
        (mcmc.simplex(3), [0.5, 0.5, 0]),
        (mcmc.simplex(3), [0.5, 0.4, 0.2]),
        (mcmc.simplex(2), [1.5, -0.5]),
        (mcmc.ordered(3), [1, 2, 2]),
        (mcmc.positive_ordered(2), [-1, 2]),
        (mcmc.corr_cholesky(2), [[1, 0], [1, 0]]),
        (mcmc.corr_cholesky(2), [[1, 0], [0.6, -0.8]]),
        (mcmc.corr_cholesky(2), [[1, 0], [0.6, 0.9]]),
        (mcmc.corr_cholesky(2), [[0.8, 0.6], [0.6, 0.8]]),
    ],
    ids=str,
)
def test_a_value_outside_gives_no_finite_point(constraint, value):
    assert not np.isfinite(np.asarray(constraint.unconstrain(value))).all()


def test_sets_of_one_member_have_no_free_elements():
    for constraint in (mcmc.simplex(1), mcmc.corr_cholesky(1)):
        value, log_jacobian = constraint.constrain(np.zeros(0))
        assert (constraint.free_size, float(log_jacobian)) == (0, 0)
        assert np.asarray(value).ravel() == pytest.approx([1])
        assert constraint.unconstrain(value).shape == (0,)


def test_bounds_may_be_traced():
    constrain = td.jit(lambda high, x: mcmc.interval(1, high).constrain(x))
    value, log_jacobian = constrain(np.array([5.0, INF]), np.zeros(2))
    assert np.asarray(value) == pytest.approx([3, 2])
    assert float(log_jacobian) == pytest.approx(0)


def test_shapes_and_descriptions():
    assert mcmc.real((3, 4)).shape == mcmc.real(3, 4).shape == (3, 4)
    made = [mcmc.real(), mcmc.interval(0, 1, 5), mcmc.simplex(2, 3), mcmc.corr_cholesky(3, 2)]
    assert str(made) == "[real(), interval(0, 1, 5), simplex(2, 3), corr_cholesky(3, batch=(2,))]"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: mcmc.real(-1), ValueError, r"real: received shape \(-1,\)"),
        (lambda: mcmc.real(2.5), TypeError, "real: received float, expected an integer"),
        (mcmc.simplex, ValueError, r"simplex: received shape \(\), expected a last"),
        (lambda: mcmc.interval(1, 1), ValueError, "interval: received low 1 and high 1"),
        (lambda: mcmc.interval([0, 3], 2), ValueError, "received low 3 and high 2"),
        (lambda: mcmc.interval(np.nan, 2), ValueError, "expected low < high"),
        (lambda: mcmc.interval(0, None), TypeError, "interval: received NoneType"),
        (lambda: mcmc.interval([0, 1], 2, 3), ValueError, "interval: .* broadcast"),
        (lambda: mcmc.corr_cholesky(0), ValueError, "corr_cholesky: received n = 0"),
        (lambda: mcmc.simplex(3).constrain(np.zeros(3)), ValueError, r"expected \(2,\)"),
        (lambda: mcmc.real(1).constrain([1]), TypeError, "received int32"),
        (lambda: mcmc.real(2).unconstrain(1.0), ValueError, r"received shape \(\)"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
