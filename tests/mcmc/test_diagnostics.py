"""The diagnostics against ArviZ's, and the table that shows them."""

import arviz
import numpy as np
import pytest
from scipy.signal import lfilter

import tindra as td
from tindra import mcmc


def autoregressive(chains, draws, correlation=0.0):
    noise = np.random.default_rng([chains, draws]).normal(size=(chains, draws))
    return lfilter([1], [1, -correlation], noise)


def with_draw(value):
    x = autoregressive(4, 50)
    x[1, 7] = value
    return x


CASES = {
    "independent": autoregressive(4, 1000),
    "correlated": autoregressive(4, 1000, 0.8),
    "slow": autoregressive(3, 2001, 0.995),
    "antithetic": autoregressive(4, 500, -0.9),
    "apart": autoregressive(4, 300) + np.arange(4)[:, None],
    "unequal spread": autoregressive(4, 300) * np.arange(1, 5)[:, None],
    "many chains": autoregressive(256, 101, 0.3),
    "one chain": autoregressive(1, 777, 0.5),
    "heavy tails": autoregressive(4, 1000) ** -3,
    "all magnitudes": np.exp(40 * autoregressive(4, 1000)),
    "far from zero": autoregressive(4, 200) + 1e6,
    "rejections": np.repeat(autoregressive(4, 150), 4, axis=1),
    "counts": np.round(autoregressive(4, 400, 0.6)).astype(np.int32),
    "bools": autoregressive(4, 400, 0.6) > 1,
    "constant": np.full((4, 100), 2.0),
    "one stuck chain": autoregressive(4, 100) * np.arange(4)[:, None],
    "nan": with_draw(np.nan),
    "infinity": with_draw(np.inf),
    **{f"{n} draws": autoregressive(2, n, 0.5) for n in (1, 3, 4, 5, 6, 7, 9, 10, 11, 12, 15)},
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", CASES)
def test_statistics_agree_with_arviz(name):
    x = CASES[name].astype(np.float64)
    expected = {
        "mean": x.mean(),
        "sd": x.std(ddof=1),
        "q5": np.quantile(x, 0.05),
        "median": np.median(x),
        "q95": np.quantile(x, 0.95),
        "mcse_mean": arviz.mcse(x, method="mean"),
        "mcse_sd": arviz.mcse(x, method="sd"),
        "ess_bulk": arviz.ess(x, method="bulk"),
        "ess_tail": arviz.ess(x, method="tail", prob=0.05),
        "r_hat": arviz.rhat(x),
    }
    found = mcmc.summarise({"x": CASES[name]})["x"]
    expected = {column: float(value) for column, value in expected.items()}
    assert found == pytest.approx(expected, rel=1e-9, nan_ok=True)


def test_chains_stuck_at_different_points_have_a_huge_r_hat():
    assert mcmc.rhat(np.arange(4.0)[:, None] * np.ones(100)) > 1e10


@pytest.mark.parametrize("kind", [np.asarray, np.float32, np.asfortranarray, td.asarray])
def test_each_element_is_judged_alone(kind):
    x = kind(autoregressive(18, 120, 0.5).reshape(3, 2, 3, 120).transpose(0, 3, 1, 2))
    data = arviz.convert_to_dataset(np.asarray(x, np.float64))
    assert mcmc.rhat(x) == pytest.approx(arviz.rhat(data).x.values)
    for ours, theirs, methods in [
        (mcmc.ess, arviz.ess, ("bulk", "tail")),
        (mcmc.mcse, arviz.mcse, ("mean", "sd")),
    ]:
        for method in methods:
            tails = {"prob": 0.05} if method == "tail" else {}
            assert ours(x, method) == pytest.approx(theirs(data, method=method, **tails).x.values)


def test_no_draws_give_nan():
    assert np.isnan(mcmc.ess(np.zeros((4, 0, 2)))).tolist() == [True, True]
    assert mcmc.rhat(np.zeros((4, 10, 0))).shape == (0,)
    assert len(mcmc.summarise({})) == 0


def test_the_table_is_indexed_by_row_and_column():
    z = autoregressive(4, 600).reshape(4, 100, 2, 3)
    summary = mcmc.summarise({"sd": z[..., 0, 0], "$a_b$": z})
    assert list(summary)[:3] == ["sd", "$a_b$[0, 0]", "$a_b$[0, 1]"]
    assert summary["$a_b$[1, 2]", "mean"] == pytest.approx(z[..., 1, 2].mean())
    assert summary["$a_b$[1, 2]"]["median"] == pytest.approx(np.median(z[..., 1, 2]))
    assert summary["sd"][1:] == pytest.approx(z.std((0, 1), ddof=1).ravel())
    assert summary.row("sd") == summary.to_pandas().loc["sd"].to_dict()
    with pytest.raises(KeyError, match="received 'z', expected a row's label"):
        summary["z"]
    with pytest.raises(KeyError, match="received column 'hdi'"):
        summary["sd", "hdi"]


def test_the_table_prints_aligned_and_only_repr_elides():
    summary = mcmc.summarise({"z": autoregressive(2, 2000).reshape(2, 20, 100) * 1000})
    lines = str(summary).splitlines()
    assert lines[0].split() == list(summary.columns)
    assert [line.split()[0] for line in lines[1:]] == [f"z[{i}]" for i in range(100)]
    assert len({len(line) for line in lines}) == 1
    shown = [line.split()[0] for line in repr(summary).splitlines()[1:]]
    assert shown == [*summary.rows[:20], "...", *summary.rows[-20:]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: mcmc.rhat(np.zeros(9)), ValueError, r"rhat: received shape \(9,\)"),
        (lambda: mcmc.ess([["a"]]), TypeError, "ess: received <U1, expected real"),
        (lambda: mcmc.mcse([[1]], "bulk"), ValueError, "expected 'mean' or 'sd'"),
        (lambda: mcmc.summarise([[1]]), TypeError, "summarise: received list"),
        (lambda: mcmc.summarise({"a": 1}), ValueError, "summarise of 'a': received shape"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
