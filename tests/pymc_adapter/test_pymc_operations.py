"""PyTensor's operations, each against its own Python code."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.scalar as ps
import pytensor.sparse
import pytensor.tensor as pt
import pytensor.tensor.fft
import pytest
import scipy.sparse
from pytensor.compile.builders import OpFromGraph
from pytensor.gradient import disconnected_grad
from pytensor.scalar.loop import ScalarLoop
from pytensor.scan.utils import until
from pytensor.tensor import linalg
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.signal import convolve1d

from pymc_reference import assert_same_density, ours

ROWS = np.array([2, 0, 2, -1])
MASK = np.array([True, False, True, True])
TRIANGLE = np.tri(40)
SPARSE = scipy.sparse.csr_matrix(np.triu(np.arange(12.0).reshape(3, 4), 1))
# fmt: off
CIRCULAR = ["arccos", "arcsin", "arcsinh", "arctan", "arctanh", "cos", "cosh", "sin", "sinh", "tan"]
OTHERS = [
    "abs", "ceil", "digamma", "erf", "erfc", "erfcinv", "erfcx", "erfinv", "exp2", "expm1", "floor",
    "gamma", "gammaln", "i0", "i1", "log10", "log1p", "log2", "reciprocal", "round", "sign",
    "softplus", "tanh", "trunc",
]
# fmt: on


def spd(m):
    return m @ m.T + np.eye(4)


def scan(*arguments, **options):
    return pytensor.scan(*arguments, **options, return_updates=False)


def shared_graph(v, m):
    a = pt.vector()
    op = OpFromGraph([a], [pt.tanh(a) * a.shape[0]])
    return [op(v), op(m[0, :2]), pt.vectorize(op, "(n)->(n)")(m)]


def two_taps(v, m):
    def step(now, before, old, new, scale):
        return pt.tanh(scale * old - new + now * before), now * 2

    sequence, state = {"input": v, "taps": [0, -1]}, {"initial": m[:3], "taps": [-3, -1]}
    return scan(step, [sequence], [state, None], [m[3]])


def gradient_of_a_loop(v, m):
    state = {"initial": v[:2], "taps": [-2, -1]}
    rows = scan(lambda x, a, b: pt.sin(a * x + b), [m[0]], [state])
    return pytensor.grad(rows.sum(), [v, m])


def halving(v, m):
    rows = scan(lambda x: (x / 2, until(x < 0.2)), None, [3 + v[0]], n_steps=20)
    return [rows[-1], rows[1], rows.sum(), rows.shape[0] * v]


# Each takes a vector of 4 and a matrix of 4 by 4, and gives some tensors.
CASES = {
    "circular": lambda v, m: [getattr(pt, name)(v) for name in CIRCULAR],
    "unary": lambda v, m: [getattr(pt, name)(pt.sigmoid(v)) for name in OTHERS],
    "binary": lambda v, m: [
        *(f(v, m) for f in (pt.arctan2, pt.maximum, pt.minimum, pt.mod, pt.logaddexp)),
        *(pt.clip(m, -0.2, v**2), pt.exp(v) ** m, pt.arccosh(2 + v), pt.polygamma(2, 2 + v)),
        *(pt.iv(2, 3 + m), pt.kv(1.5, 1 + v), pt.gammainc(2 + v, 1 + m), pt.log1mexp(v - 1)),
        *(pt.gammaincc(2 + v, 1 + m), pt.betainc(2 + v, 3, 0.5 + m / 2)),
    ],
    "logic": lambda v, m: [
        m * ((v > 0) ^ (m <= 0.1) | ~pt.eq(v, m) & pt.isnan(m)),
        v * (10 * v).astype("int32") * (m[0] // 0.1),
        v * ((v > 0) * (m > 0)) * ((v > 0) + (m > 0)) * pt.maximum(v > 0, m > 0),
        v * pt.floor(v.argmax()) * abs(v > 0) * (v > 0).max(),
        v * (m > 0).sum(0) * pt.any(m > 0.4, axis=1),
    ],
    "reductions": lambda v, m: [
        *(m.prod(0), m.max(1), m.min(), m.std(), m.cumsum(1), v.cumprod(), m[:0].sum(0)),
        *(pt.logsumexp(m, 0), pt.special.log_softmax(m, axis=None), pt.sort(m, 0)),
        *(v[m.argmax(0)], m.ravel()[m.argmin()], v[pt.argsort(m[0])]),
        v * pt.searchsorted(np.array([-0.2, 0, 0.3]), v),
    ],
    "sums of scaled terms": lambda v, m: [
        *(x.sum() for x in (m - v[0], v[1] - m, m * v * v[2] * 3, m + v + v[0] + 1, -pt.sin(m))),
        *(x.sum() for x in (m / v[0], v[0] / m, (m / v[3]) ** 2, (m / v) ** 2, (m > 0) * v[1])),
    ],
    "shapes": lambda v, m: [
        *(
            m.T.reshape((2, -1)),
            pt.tile(v, (2, 2)),
            pt.repeat(m, [1, 0, 2, 1], 1),
            pt.roll(m, 1, 0),
        ),
        *(pt.concatenate([m, np.ones((4, 1))], 1), *pt.split(v, [1, 3], n_splits=2), pt.diff(m)),
        *(pt.pad(v, 2, mode="edge"), pt.full((2, 4), v), pt.diag(v, 1), pt.diagonal(m, -1)),
        *(
            pt.fill_diagonal(m, v[0]),
            pt.tril(m),
            v * disconnected_grad(pt.choose(ROWS % 4, m)),
            pt.join_dims(m),
        ),
    ],
    "reading": lambda v, m: [
        *(m[::-2, 1], m[ROWS], m[:, ROWS], m[ROWS, ROWS[::-1]], m[MASK], m[None, 1:, MASK]),
        *(m[ROWS[:, None], [0, 1]], pt.stack([m, m * 2])[[0, 1], :, [3, 2]], m[v.argmax()]),
        *(pt.take_along_axis(m, pt.argsort(m, 1), 1), v[v > 0].sum()),
    ],
    "writing": lambda v, m: [
        *(m[1].set(v), m[1:3, -1].inc(v[0]), m[::2].set(v), m[::-1, 0].inc(v), m[ROWS].inc(v)),
        *(m[[3, 0], 1:].set(v[:3]), m[MASK, 0].set(7), m[ROWS, ROWS].inc(v), m[m > 0].set(v[0])),
        *(m[v.argmax()].set(v), v[pt.argsort(m[0])[:2]].inc(m[1, :2]), pt.zeros(6)[ROWS].inc(v)),
    ],
    "products": lambda v, m: [
        *(v @ m, v @ v, pt.outer(v, v), linalg.kron(m[:2], m), pt.einsum("ij,jk,k->i", m, m, v)),
        *(pt.stack([m, m.T]) @ m, linalg.block_diag(m[:1], m[1:, :2]), linalg.matrix_power(m, 3)),
        *(convolve1d(v, m[0, :3]), convolve1d(m[:, :2], v, "valid"), linalg.expm(9 * m)),
        *(pt.fft.rfft(m), pt.fft.irfft(pt.fft.rfft(m) ** 2)),
    ],
    "systems": lambda v, m: [
        *(linalg.solve(m, v), linalg.solve(spd(m), m, assume_a="pos"), linalg.inv(m)),
        *(linalg.det(m), linalg.slogdet(m)[1], linalg.pinv(m[:3])),
        *(linalg.cholesky(spd(m), lower=False), linalg.cho_solve((pt.tril(spd(m)), True), v)),
        linalg.solve_triangular(spd(m), m, trans=1, unit_diagonal=True),
        linalg.solve(pt.stack([m, spd(m)])[:, None], m[:3], b_ndim=1),
        linalg.lu_solve(linalg.lu_factor(m), v),
    ],
    "spectra": lambda v, m: [
        *(linalg.eigh(spd(m))[0], linalg.eigh(spd(m))[1] ** 2, linalg.svd(m, compute_uv=False)),
        *(*linalg.qr(m[:, :3], mode="economic"), linalg.norm(m)),
    ],
    "matrix equations": lambda v, m: [
        linalg.solve_continuous_lyapunov(m + 2 * np.eye(4), spd(m)),
        *(
            linalg.solve_discrete_lyapunov(m / 2, spd(m), method)
            for method in ("direct", "bilinear")
        ),
    ],
    "sparse": lambda v, m: [
        pytensor.sparse.structured_dot(pytensor.sparse.as_sparse(SPARSE), m),
        pytensor.sparse.dot(v[:3], pytensor.sparse.as_sparse(SPARSE)),
    ],
    "branches": lambda v, m: [
        pytensor.ifelse(v[0] > 0, m, m**2),
        pytensor.ifelse(pm.Data("flag", 0) > 0, v[1], v[0]),
    ],
    "inner graphs": shared_graph,
    "scan with taps": two_taps,
    "scan backwards": lambda v, m: [
        scan(lambda row, x, m: pt.tanh(m @ x + row), [m], [v], [m], go_backwards=True),
        scan(lambda i, m: m[i, :2] * i, [pt.arange(3)], None, [m]),
        scan(lambda i, x, v: x[i].set(x[i - 1] * v[i]), [pt.arange(1, 4)], [m[0]], [v])[-1],
    ],
    "scan within a scan": lambda v, m: [
        scan(lambda row, x: scan(lambda y, z: pt.cos(y + z), [row], [x])[-1], [m], [v[0]])
    ],
    "scan over slices": lambda v, m: [
        scan(lambda t, v: v[t : t + 2].prod(), [pt.arange(3)], None, [v]),
        scan(lambda t, x, m: x * m[:t, t].sum(), [pt.arange(1, 4)], [v], [m]),
    ],
    "gradient of a scan": gradient_of_a_loop,
    "scan until": halving,
}


def model_of(case):
    with pm.Model() as model:
        rng = np.random.default_rng(0)
        results = case(pm.Flat("v", shape=4), pm.Flat("m", shape=(4, 4)))
        # Weights that differ tell the order of the elements, and the results from each other.
        weighted = (x.ravel() * pt.cos(rng.random() + pt.arange(x.size)) for x in results)
        pm.Potential("total", pt.stack([x.sum() for x in weighted]))
    return model


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_value_and_gradient(name):
    assert_same_density(model_of(CASES[name]))


def test_scalar_graphs():
    x, total, limit = ps.float64(), ps.float64(), ps.float64()
    power = ScalarLoop([total], [total * x], [x])
    doubled = ScalarLoop([total], [total * 2], [limit], until=total * 2 > limit)
    product = ps.Composite([x, total], [ps.exp(x) * total + 2])
    with pm.Model() as model:
        v = pm.Flat("v", shape=2)
        grown, _ = Elemwise(doubled)(50, v, 10.0)
        pm.Potential(
            "p", Elemwise(power)(np.array([2, 3]), 1.0, v) + grown + Elemwise(product)(v, v)
        )
    v = np.array([0.5, 3.0])
    value, gradient = ours(model)({"v": v})
    assert value == pytest.approx(np.sum(v ** [2, 3] + [16, 12] + np.exp(v) * v + 2))
    np.testing.assert_allclose(gradient["v"], [2, 3] * v ** [1, 2] + [32, 4] + np.exp(v) * (v + 1))


def test_a_differential_equation():
    times = np.array([0.5, 1, 3])
    decay = pm.ode.DifferentialEquation(
        lambda y, t, p: [-p[0] * y[0], p[1] * t], times, n_states=2, n_theta=2, t0=0
    )
    with pm.Model() as model:
        x = pm.Flat("x", shape=3)
        pm.Potential("p", decay([x[0], 1], x[1:]))
    value, gradient = ours(model)({"x": np.array([2, 0.7, 3])})
    left, ramp = np.exp(-0.7 * times), times**2 / 2
    assert value == pytest.approx(np.sum(2 * left + 1 + 3 * ramp), rel=1e-7)
    expected = [left.sum(), np.sum(-2 * times * left), ramp.sum()]
    np.testing.assert_allclose(gradient["x"], expected, 1e-7)


def test_a_long_chain_needs_no_deep_stack():
    with pm.Model() as model:
        x = pm.Flat("x")
        for _ in range(1500):
            x = pt.sin(x)
        pm.Potential("p", x)
    expected = 1.0
    for _ in range(1500):
        expected = np.sin(expected)
    assert ours(model)({"x": 1.0})[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("likelihood", "at", "expected", "slope"),
    [
        (lambda x: pm.Bernoulli("y", pm.math.sigmoid(x), observed=[0, 1]), 800, -800, -1),
        (lambda x: pm.Bernoulli("y", logit_p=x, observed=[1, 0]), -800, -800, 1),
        (lambda x: pm.Binomial("y", 1, logit_p=x, observed=[0, 1]), 800, -800, -1),
        (lambda x: pm.Potential("y", pt.log(1 + pt.exp(x))), 800, 800, 1),
        (lambda x: pm.Potential("y", pt.log(pt.exp(x) + pt.exp(2 * x))), 800, 1600, 2),
        (lambda x: pm.Potential("y", pt.log(pt.exp(x))), -800, -800, 1),
        (
            lambda x: pm.Potential("y", pt.log(linalg.det(x * TRIANGLE))),
            1e9,
            40 * np.log(1e9),
            4e-8,
        ),
        (lambda x: pm.Categorical("y", logit_p=pt.stack([x, 0]), observed=[1, 0]), 800, -800, -1),
    ],
)
def test_tails_are_stabilised(likelihood, at, expected, slope):
    with pm.Model() as model:
        likelihood(pm.Flat("x"))
    value, gradient = ours(model)({"x": float(at)})
    assert (value, gradient["x"]) == pytest.approx((expected, slope))


@pytest.mark.parametrize(("check_bounds", "expected"), [(True, -np.inf), (False, np.log(1.5))])
def test_a_parameter_out_of_bounds(check_bounds, expected):
    with pm.Model(check_bounds=check_bounds) as model:
        pm.Bernoulli("y", pm.Flat("p"), observed=1)
    assert ours(model)({"p": 1.5})[0] == pytest.approx(expected)


@pytensor.wrap_py([pt.dvector], [pt.dvector])
def doubled(x):
    return 2 * x


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (lambda v: pt.owens_t(v, 1), "operation Owens_t"),
        (doubled, "operation FromFunctionOp.*doubled"),
        (lambda v: pt.zeros(v.argmax()) + v[0], "depends on a parameter"),
        (lambda v: v[v > 0].prod(), "depends on a parameter"),
        (lambda v: v * pm.Minibatch(np.arange(9.0), batch_size=4), "Minibatch"),
        (lambda v: scan(lambda x: (x / 2, until(x < 1)), None, [v[0]], n_steps=9).max(), "until"),
    ],
)
def test_what_cannot_be_translated_is_named(expression, message):
    with pm.Model() as model:
        pm.Potential("p", expression(pm.Flat("v", shape=4)))
    with pytest.raises(NotImplementedError, match=message):
        ours(model)({"v": np.ones(4)})


def test_a_branch_that_the_data_rule_out_may_be_invalid():
    with pm.Model() as model:
        v, at = pm.Flat("v", shape=2), pm.Data("at", 9).astype(int)
        pm.Potential("p", pytensor.ifelse(at < 2, v[at], v[0]))
    assert ours(model)({"v": [3.0, 4.0]})[0] == 3


def test_any_operation_may_take_data_alone():
    with pm.Model() as model:
        pm.Potential("p", pm.Flat("x") * doubled(pm.Data("d", [1.0, 2.0])))
    assert ours(model)({"x": 2.0})[0] == 12
