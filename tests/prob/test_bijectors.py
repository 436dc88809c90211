"""Each bijector is the map that NumPy computes, inverts, and has the Jacobian of differences."""

import numpy as np
import pytest
from scipy import special

import tindra as td
from tindra import bijectors as bij
from tindra import mcmc

FACTOR = np.array([[1.2, 0, 0], [0.4, -0.7, 0], [-1, 0.2, 0.5]])
ROWS, COLUMNS = np.tril_indices(3)
X = np.array([0.3, -1.2, 0.8])
SIX = np.array([0.3, -1.2, 0.8, 0.1, -0.4, 1.5])


def filled(x):
    matrix = np.zeros((3, 3))
    matrix[ROWS, COLUMNS] = x
    return matrix


def with_positive_diagonal(x):
    return np.where(np.eye(3), np.exp(filled(x)), filled(x))


class Sinh(bij.Bijector):
    def __init__(self, rate):
        super().__init__([rate], increases=rate > 0)
        self.rate = rate

    def _forward(self, x):
        return td.sinh(self.rate * x)

    def _inverse(self, y):
        return td.asinh(y) / self.rate


class Polar(bij.Bijector):
    def __init__(self):
        super().__init__(input_rank=1)

    def _forward(self, x):
        return x[..., :1] * td.stack([td.cos(x[..., 1]), td.sin(x[..., 1])], axis=-1)

    def _inverse(self, y):
        return td.stack([td.hypot(y[..., 0], y[..., 1]), td.atan2(y[..., 1], y[..., 0])], axis=-1)

    def _inverse_log_det_jacobian(self, y):
        return -td.log(td.hypot(y[..., 0], y[..., 1]))


# A bijector, a point, its definition if that is short, and the coordinates of its determinant.
ALL, BUT_LAST, LOWER, BELOW = ..., slice(-1), (ROWS, COLUMNS), np.tril_indices(3, -1)
CASES = [
    (bij.Identity(), X, lambda x: x, ALL),
    (bij.Exp(), X, np.exp, ALL),
    (bij.Softplus(), X, lambda x: np.logaddexp(0, x), ALL),
    (bij.Sigmoid(-1, 3 + X), X, lambda x: (4 + X) * special.expit(x) - 1, ALL),
    (bij.Interval(-np.inf, 2), X, lambda x: 2 - np.exp(x), ALL),
    (bij.Tanh(), X, np.tanh, ALL),
    (bij.Shift(X), X, lambda x: x + X, ALL),
    (bij.Scale(-2.5), X, lambda x: -2.5 * x, ALL),
    (bij.Power(-0.7), abs(X), lambda x: x**-0.7, ALL),
    (bij.Square(), abs(X), np.square, ALL),
    (bij.Reciprocal(), X, np.reciprocal, ALL),
    (bij.NormalCDF(), X, special.ndtr, ALL),
    (bij.Affine(X, FACTOR + np.triu(np.ones(3), 1)), X, lambda x: X + FACTOR @ x, ALL),
    (bij.CumulativeSum(), X, np.cumsum, ALL),
    (bij.Ordered(), X, lambda x: np.cumsum([x[0], *np.exp(x[1:])]), ALL),
    (bij.Simplex(), X, None, BUT_LAST),
    (bij.SoftmaxCentered(), X, lambda x: special.softmax([*x, 0]), BUT_LAST),
    (bij.SumToZero(), X, None, BUT_LAST),
    (bij.FillTriangular(), SIX, filled, LOWER),
    (bij.CovCholesky(), SIX, with_positive_diagonal, LOWER),
    (bij.CorrCholesky(), X, None, BELOW),
    (
        bij.Chain([bij.CholeskyOuterProduct(), bij.CovCholesky()]),
        SIX,
        lambda x: with_positive_diagonal(x) @ with_positive_diagonal(x).T,
        LOWER,
    ),
    (bij.Reshape(6, (2, 3)), SIX, lambda x: x.reshape(2, 3), ALL),
    (bij.Chain([]), X, lambda x: x, ALL),
    (
        bij.Chain([bij.Exp(), bij.Reshape(3, (3, 1)), bij.Ordered(), bij.Scale(X)]),
        X,
        lambda x: np.exp(np.cumsum([x[0] * X[0], *np.exp(x * X)[1:]]))[:, None],
        ALL,
    ),
    (bij.Invert(bij.Softplus()), abs(X), lambda x: np.log(np.expm1(x)), ALL),
    (Sinh(X), X, lambda x: np.sinh(X * x), ALL),
    (bij.Invert(Sinh(2.0)), X, lambda x: np.arcsinh(x) / 2, ALL),
    (Polar(), abs(X[:2]), lambda x: x[0] * np.array([np.cos(x[1]), np.sin(x[1])]), ALL),
]


@pytest.mark.parametrize(
    ("bijector", "x", "definition", "free"), CASES, ids=[repr(c[0]) for c in CASES]
)
def test_maps_and_determinants(bijector, x, definition, free):
    y = np.asarray(bijector.forward(x))
    if definition:
        assert y == pytest.approx(definition(x))
    assert bijector.forward_event_shape(x.shape) == y.shape
    assert bijector.inverse_event_shape(y.shape) == x.shape
    steps = 1e-6 * np.eye(x.size)
    ups, downs = (np.asarray(bijector.forward(x + sign * steps)) for sign in (1, -1))
    slopes = np.array([each[free].ravel() for each in (ups - downs) / 2e-6])
    expected = np.linalg.slogdet(slopes)[1]
    assert float(bijector.forward_log_det_jacobian(x, 1)) == pytest.approx(expected, abs=1e-7)
    assert np.asarray(bijector.inverse(ups)) == pytest.approx(x + steps)
    backwards = td.jit(lambda y: bijector.inverse_log_det_jacobian(y, y.ndim - 1))(np.stack([y, y]))
    assert np.asarray(backwards) == pytest.approx([-expected] * 2, abs=1e-7)
    if bijector.input_rank == 0:
        assert bijector.forward_log_det_jacobian(x).shape == x.shape
        assert np.all(np.asarray(bijector.increases()) == (np.diag(slopes) > 0))


def test_sum_to_zero_preserves_distances():
    basis = np.asarray(bij.SumToZero().forward(np.eye(4)))
    assert basis @ basis.T == pytest.approx(np.eye(4))
    assert basis.sum(1) == pytest.approx(np.zeros(4))


def test_a_derived_determinant_has_gradients_and_batches():
    def log_det(rate):
        return Sinh(rate).forward_log_det_jacobian(0.7)

    assert np.asarray(log_det(X)) == pytest.approx(np.log(abs(X) * np.cosh(0.7 * X)))
    assert np.asarray(td.vmap(td.grad(log_det))(X)) == pytest.approx(1 / X + 0.7 * np.tanh(0.7 * X))


def test_far_points_keep_their_digits():
    x = np.array([-700.0, 700])
    assert np.asarray(bij.Softplus().inverse(bij.Softplus().forward(x))) == pytest.approx(x)
    assert np.asarray(bij.Tanh().forward_log_det_jacobian(x)) == pytest.approx(
        [np.log(4) - 1400] * 2
    )


@pytest.mark.parametrize(
    ("bijector", "y"),
    [
        (bij.Exp(), -1),
        (bij.Softplus(), -1),
        (bij.Power(0.5), -1),
        (bij.Sigmoid(), 2),
        (bij.SoftmaxCentered(), [0.5, 0.6]),
        (bij.SumToZero(), [0.5, 0.6]),
        (bij.FillTriangular(), [[1, 1], [0, 1]]),
        (bij.CovCholesky(), [[1, 0], [0, -1]]),
    ],
    ids=str,
)
def test_the_inverse_is_nan_outside_the_image(bijector, y):
    assert np.isnan(np.asarray(bijector.inverse(y))).all()


def test_any_bijector_makes_a_constraint():
    constraint = mcmc.constraint(bij.Chain([bij.CovCholesky(), Sinh(np.array(2.0))]), 2, 3, 3)
    assert (constraint.shape, constraint.free_size) == ((2, 3, 3), 12)
    free = np.tile(SIX, 2).astype(np.float32) / 4
    value, log_jacobian = constraint.constrain(free)
    assert value.dtype == log_jacobian.dtype == "float32"
    inner = np.sinh(SIX / 2)
    assert np.asarray(value[1]) == pytest.approx(with_positive_diagonal(inner), rel=1e-5)
    expected = np.log(2 * np.cosh(SIX / 2)).sum() + inner[[0, 2, 5]].sum()
    assert float(log_jacobian) == pytest.approx(2 * expected, rel=1e-5)
    assert np.asarray(constraint.unconstrain(value)) == pytest.approx(free, rel=1e-4)
    assert mcmc.constraint(bij.Sigmoid(0, 3 + X)).shape == (3,)


class Unfinished(bij.Bijector):
    def _forward(self, x):
        return x


class Flip(Unfinished):
    _inverse = Unfinished._forward


class Misnamed(bij.Bijector):
    def forward(self, x):
        return x


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bij.Scale(0), ValueError, "Scale: received scale 0"),
        (lambda: bij.Sigmoid(1, np.inf), ValueError, "expected finite low < high"),
        (lambda: bij.Simplex().forward(1.0), ValueError, "expected at least 1 axis"),
        (lambda: bij.Ordered().forward(np.zeros(0)), ValueError, "empty last axis"),
        (lambda: bij.FillTriangular().forward(X[:2]), ValueError, "a last axis of 2"),
        (lambda: bij.CorrCholesky().inverse(np.ones((2, 3))), ValueError, "square matrices"),
        (lambda: bij.Affine(0, FACTOR).forward(SIX), ValueError, r"expected \(3,\)"),
        (lambda: bij.Reshape(2, 3), ValueError, "as many elements"),
        (lambda: bij.Exp().forward_log_det_jacobian(X, 2), ValueError, "expected from 0 to 1"),
        (lambda: bij.Chain([bij.Exp]), TypeError, "Chain: received type, expected a Bijector"),
        (lambda: Unfinished().forward(X), ValueError, "received no inverse map"),
        (lambda: Flip().increases(), NotImplementedError, "does not say whether it increases"),
        (
            lambda: Flip(input_rank=1).forward_log_det_jacobian(X),
            NotImplementedError,
            r"Flip\(\) has no log_det_jacobian",
        ),
        (Misnamed, TypeError, "Misnamed overrides forward"),
        (lambda: mcmc.constraint(bij.Simplex()), ValueError, "expected at least 1 axis"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
