"""The sampler as a modeller meets it: options, warnings, errors, stopping and going on."""

import io
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tindra as td
from sampling_support import quietly, standard_normal
from slow_devices import is_slow
from tindra import distributions as dist
from tindra import mcmc

pytestmark = pytest.mark.filterwarnings("ignore::tindra.mcmc.SamplingWarning")

X = {"x": mcmc.real()}
XS = {"x": mcmc.real(3)}
SHORT = {"chains": 2, "warmup": 30}
STATS = {"n_steps", "diverging", "tree_depth", "step_size", "energy", "acceptance_rate", "lp"}


@pytest.fixture
def ctrl_c_raises():
    """A test run that was started in the background ignores Ctrl-C."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def assert_same(a, b):
    for name, x in (a.draws | a.stats).items():
        np.testing.assert_array_equal(x, (b.draws | b.stats)[name], err_msg=name)


def mentions(fit, *words):
    return any(all(word in text for word in words) for text in fit.warnings)


def test_draws_have_their_shapes_and_lie_in_their_constraints():
    parameters = {"s": mcmc.simplex(2, 3), "o": mcmc.ordered(3), "c": mcmc.corr_cholesky(3)}
    parameters |= {"none": mcmc.real(0), "one": mcmc.simplex(1)}

    def log_density(p):
        assert list(p) == list(parameters)
        return dist.LKJCholesky(3, 2).log_prob(p["c"]) - td.sum(p["o"] ** 2) / 2

    fit = mcmc.sample(log_density, parameters, chains=3, draws=2000)
    assert {name: x.shape[2:] for name, x in fit.draws.items()} == {
        name: constraint.shape for name, constraint in parameters.items()
    }
    assert {name: x.shape for name, x in fit.stats.items()} == dict.fromkeys(STATS, (3, 2000))
    assert fit.stats["diverging"].dtype == bool
    assert np.all(np.diff(fit.draws["o"]) > 0)
    assert not fit.draws["o"].flags.writeable
    assert not mentions(fit, "never moved")
    # These follow only if the Jacobians are added.
    np.testing.assert_allclose(fit.draws["s"].var(axis=(0, 1)), 1 / 18, rtol=0.1)
    assert fit.draws["o"][..., 2].mean() == pytest.approx(1.5 / np.sqrt(np.pi), abs=0.05)
    assert fit.draws["c"][..., 2, 0].var() == pytest.approx(1 / 6, rel=0.1)


def test_numbers_in_a_model_keep_their_digits():
    fit = mcmc.sample(lambda p: td.sum(td.asarray([0.1])) + td.log(3.0) - p["x"] ** 2, X, draws=5)
    np.testing.assert_allclose(fit.stats["lp"], 0.1 + np.log(3) - fit.draws["x"] ** 2, atol=1e-14)


def test_a_seed_gives_its_chains_whatever_their_number(device):
    fit = mcmc.sample(standard_normal, XS, **SHORT, draws=10, seed=5)
    assert_same(fit, mcmc.sample(standard_normal, XS, **SHORT, draws=10, seed=5))
    more = mcmc.sample(standard_normal, XS, chains=3, warmup=30, draws=10, seed=5)
    np.testing.assert_array_equal(more.draws["x"][:2], fit.draws["x"])
    other = mcmc.sample(standard_normal, XS, **SHORT, draws=10, seed=6)
    assert not np.isin(other.draws["x"], more.draws["x"]).any()
    assert not np.isin(fit.draws["x"][0], fit.draws["x"][1]).any()


def test_thinning_and_resuming_are_parts_of_one_long_run(device):
    whole = mcmc.sample(standard_normal, XS, **SHORT, draws=30)
    thinned = mcmc.sample(standard_normal, XS, **SHORT, draws=10, thin=3)
    np.testing.assert_array_equal(thinned.draws["x"], whole.draws["x"][:, 2::3])
    warm = mcmc.sample(standard_normal, XS, **SHORT, draws=0)
    part = warm.resume(12)
    assert_same(part.resume(18), whole)
    assert_same(warm.resume(30), whole)
    assert part.draws["x"].shape == (2, 12, 3)
    with pytest.raises(ValueError, match="say how many more"):
        whole.resume()


@pytest.mark.usefixtures("ctrl_c_raises")
def test_ctrl_c_gives_the_draws_so_far(device, monkeypatch):
    class Impatient(io.StringIO):
        def write(self, text):
            if "sampling" in text and not self.getvalue():
                os.kill(os.getpid(), signal.SIGINT)
            return super().write(text) if "sampling" in text else 0

    monkeypatch.setattr(sys, "stderr", Impatient())
    options = {**SHORT, "thin": 1 if is_slow(device) else 100}
    with pytest.warns(mcmc.SamplingWarning, match="stopped with"):
        fit = mcmc.sample(standard_normal, XS, **options, draws=1_000_000, progress=True)
    kept = fit.draws["x"].shape[1]
    assert fit.interrupted
    assert 0 < kept < 1_000_000
    assert_same(fit, mcmc.sample(standard_normal, XS, **options, draws=kept))
    longer = fit.resume(kept + 50)
    assert not longer.interrupted
    assert_same(
        longer, mcmc.sample(standard_normal, XS, **options, draws=longer.draws["x"].shape[1])
    )


@pytest.mark.usefixtures("ctrl_c_raises")
def test_ctrl_c_in_warm_up_can_be_resumed():
    options = {"warmup": 40_000, "draws": 10, "device": "cpu"}

    def log_density(p):
        timer.start()
        return standard_normal(p)

    timer = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT])
    fit = mcmc.sample(log_density, {"x": mcmc.real(20)}, **options)
    assert fit.draws["x"].shape == (4, 0, 20)
    assert mentions(fit, "during warm-up")
    assert_same(fit.resume(), mcmc.sample(standard_normal, {"x": mcmc.real(20)}, **options))


def test_the_progress_bar_is_drawn_only_when_wanted(capfd):
    mcmc.sample(standard_normal, X, device="cpu")
    assert not capfd.readouterr().err
    mcmc.sample(standard_normal, X, device="cpu", progress=True)
    assert f"sampling [{'#' * 24}] 8000/8000" in capfd.readouterr().err


def test_initial_values_choose_the_mode():
    def two_modes(p):
        return td.logaddexp(-((p["x"] - 50) ** 2), -((p["x"] + 50) ** 2)) - p["s"]

    parameters = {"x": mcmc.real(), "s": mcmc.positive()}
    fit = mcmc.sample(two_modes, parameters, initial={"x": [50, -50, 50, 50]})
    np.testing.assert_allclose(fit.draws["x"].mean(axis=1), [50, -50, 50, 50], atol=0.2)
    assert mentions(fit, "R-hat", "for x,", "several modes")
    assert mentions(fit, "effective sample size", "for x,")


def test_tuning_carries_over_through_a_pickle():
    scales = np.array([0.01, 1, 100])
    arguments = lambda p: -td.sum((p["x"] / scales) ** 2) / 2, XS
    first = mcmc.sample(*arguments, mass="dense")
    stored = pickle.loads(pickle.dumps(first))
    assert_same(stored, first)
    with pytest.raises(ValueError, match="pickled has no model"):
        stored.resume(1)
    tuning = {"step_size": stored.step_size, "inverse_mass": stored.inverse_mass, "mass": "dense"}
    fit = mcmc.sample(
        *arguments, warmup=0, initial={"x": stored.draws["x"][:, -1]}, seed=1, **tuning
    )
    assert not fit.warnings
    np.testing.assert_array_equal(fit.step_size, first.step_size)
    np.testing.assert_allclose(fit.draws["x"].std(axis=(0, 1)), scales, rtol=0.06)


def test_arviz_agrees_with_the_summary():
    arviz = pytest.importorskip("arviz")
    fit = mcmc.sample(standard_normal, {"a": mcmc.real(), "b": mcmc.real(2)})
    data = fit.to_arviz(coords={"side": ["left", "right"]}, dims={"b": ["side"]})
    assert set(data.sample_stats) == STATS
    with arviz.rc_context({"stats.ci_prob": 0.95}):  # It sets the tails of ArviZ's ESS.
        theirs, ours = arviz.summary(data, round_to="none"), fit.summary()
    assert list(theirs.index) == ["a", "b[left]", "b[right]"]
    for column in ["mean", "sd", "mcse_mean", "mcse_sd", "ess_bulk", "ess_tail", "r_hat"]:
        np.testing.assert_allclose(ours[column], theirs[column], rtol=1e-8)
    assert np.all(arviz.bfmi(data).energy > 0.8)


def test_threads_sample_side_by_side():
    def run(seed):
        return mcmc.sample(standard_normal, XS, seed=seed, draws=5000, device="cpu")

    with ThreadPoolExecutor(3) as pool:
        for seed, fit in enumerate(list(pool.map(run, range(3)))):
            assert_same(fit, run(seed))


def test_warnings_advise():
    def funnel(p):
        return dist.Normal(0, 3).log_prob(p["v"]) + td.sum(
            dist.Normal(0, td.exp(p["v"] / 2)).log_prob(p["x"])
        )

    with pytest.warns(
        mcmc.SamplingWarning, match="diverged.*target_acceptance.*non-centring"
    ) as caught:
        fit = mcmc.sample(funnel, {"v": mcmc.real(), "x": mcmc.real(20)}, target_acceptance=0.6)
    assert caught[0].filename == __file__
    assert mentions(fit, f"{fit.stats['diverging'].sum()} of 4000")
    assert mentions(fit, "E-BFMI")
    ridge = mcmc.sample(
        lambda p: -(td.sum(p["x"]) ** 2) * 1e4 - td.sum(p["x"] ** 2),
        XS,
        max_depth=4,
        mass="diagonal",
    )
    assert ridge.stats["n_steps"].max() == 15
    assert mentions(ridge, "max_depth=4", "dense")
    assert not mcmc.sample(standard_normal, XS).warnings


@pytest.mark.parametrize("start", [0, -1])
def test_a_bad_start_names_its_chain_and_parameter(device, start):
    def log_density(p):
        return td.log(p["x"]) - p["x"] - p["w"] ** 2

    parameters = {"w": mcmc.real(), "x": mcmc.real()}
    message = f"chain 1 found no start in 100 tries.* with 'x' = {start}\\. Give other initial"
    with pytest.raises(ValueError, match=message):
        mcmc.sample(log_density, parameters, **SHORT, initial={"x": [1, start]})
    with pytest.raises(ValueError, match=f"chain 0 cannot start: .* with 'x' = {start}\\."):
        mcmc.sample(log_density, parameters, **SHORT, initial={"x": start, "w": 0})
    assert np.all(mcmc.sample(log_density, parameters, **SHORT, draws=20).draws["x"] > 0)


def test_other_hopeless_starts_are_explained():
    with pytest.raises(
        ValueError, match=r"chain 0 found no start in 100 tries.* 'far' = [^ ]*\. Look"
    ):
        mcmc.sample(lambda p: td.log(p["far"] - 30) - p["x"] ** 2, X | {"far": mcmc.real()})
    with pytest.raises(ValueError, match="the gradient is not finite for 'x' = 0"):
        mcmc.sample(lambda p: -td.sqrt(p["x"]), X, initial={"x": 0})
    with pytest.raises(ValueError, match=r"chain 0 cannot start.*'x'.*inside positive\(\)"):
        mcmc.sample(lambda p: td.log(p["x"]) - p["x"], {"x": mcmc.positive()}, initial={"x": 0})
    with pytest.raises(ValueError, match="no step small enough"):
        mcmc.sample(lambda p: td.where(p["x"] == 0, 0.0, -np.inf), X, initial={"x": 0})


@pytest.mark.parametrize("estimator", ["gradients", "draws"])
@pytest.mark.parametrize("seed", range(3))
def test_an_improper_posterior_is_called_so(estimator, seed):
    with pytest.raises(ValueError, match=r"looks improper.*'x'"):
        mcmc.sample(lambda p: -td.log(1 + td.exp(-p["x"])), X, estimator=estimator, seed=seed)


def test_an_improper_posterior_ends_on_every_device(device):
    with pytest.raises(ValueError, match=r"looks improper.*'x'"):
        mcmc.sample(lambda p: -td.log(1 + td.exp(-p["x"])), X, max_depth=4)


def test_a_scale_free_prior_alone_is_called_improper():
    fit = mcmc.sample(lambda p: -td.log(p["s"]), {"s": mcmc.positive()}, max_depth=5)
    assert mentions(fit, "looks improper", "s reached")


def test_only_chains_that_drift_apart_are_called_improper():
    solar = mcmc.sample(lambda p: dist.LogNormal(70, 0.1).log_prob(p["m"]), {"m": mcmc.positive()})
    assert not solar.warnings
    y = np.array([0.1, -0.3, 0.2])

    def collapsing(p):
        return td.sum(dist.Normal(p["s"] * p["x"], 1).log_prob(y) - p["x"] ** 2 / 2) - td.log(
            p["s"]
        )

    assert mentions(mcmc.sample(collapsing, XS | {"s": mcmc.positive()}), "improper: s reached")


def test_a_chain_that_never_moves_is_reported():
    fixed = {"step_size": 100, "adapt_step_size": False, "inverse_mass": 1, "initial": {"x": 0}}
    for mass in ["diagonal", "dense"]:
        fit = mcmc.sample(standard_normal, XS, method="metropolis", mass=mass, **fixed)
        assert mentions(fit, "chain 0 never moved some elements of 'x'")


@pytest.mark.parametrize("warmup", [0, 20, 29])
@pytest.mark.parametrize("options", [{}, {"estimator": "draws"}, {"mass": "dense"}], ids=str)
def test_a_short_warm_up_leaves_no_dead_chain(warmup, options):
    fit = mcmc.sample(
        standard_normal, {"x": mcmc.real(10)}, chains=16, warmup=warmup, draws=50, **options
    )
    assert fit.stats["acceptance_rate"].mean(axis=1).min() > 0.2


def test_an_endless_loop_is_an_error(device):
    def log_density(p):
        return (
            td.while_loop(lambda y: y > -1, lambda y: y / 2, td.stop_gradient(p["x"] ** 2))
            - p["x"] ** 2
        )

    with pytest.raises(ValueError, match="while_loop has not ended"):
        mcmc.sample(log_density, X, chains=2)


@pytest.mark.usefixtures("ctrl_c_raises")
def test_ctrl_c_in_the_closing_checks_keeps_the_draws(monkeypatch):
    class Impatient(io.StringIO):
        def write(self, text):
            if f"{'#' * 24}]" in text and super().write(text) and self.getvalue().count("]") == 2:
                os.kill(os.getpid(), signal.SIGINT)
            return len(text)

    monkeypatch.setattr(sys, "stderr", Impatient())
    size = 70 * os.cpu_count() * 3
    fit = mcmc.sample(
        standard_normal, {"x": mcmc.real(size)}, warmup=20, max_depth=1, progress=True, device="cpu"
    )
    assert fit.draws["x"].shape == (4, 1000, size)
    assert mentions(fit, "check of R-hat and ESS was stopped")


def test_a_nan_energy_is_a_divergence(device):
    def holed(p):
        return td.where(p["x"] < 1, -(p["x"] ** 2) / 2, np.nan)

    size = {"chains": 2, "warmup": 150, "draws": 300} if is_slow(device) else {}
    fit = quietly(holed, X, **size)
    stats = fit.stats
    assert mentions(fit, f"{stats['diverging'].sum()} of them where", "not finite", "`where`")
    assert all(np.isfinite(x).all() for x in stats.values())
    assert np.all(fit.step_size > 0.02)
    # The lost point adds nothing to the mean over its trajectory.
    assert np.all(stats["acceptance_rate"] <= 1 - stats["diverging"] / stats["n_steps"] + 1e-12)
    assert abs(fit.draws["x"].mean() + 0.2876) < 4 * mcmc.mcse(fit.draws["x"])


@pytest.mark.parametrize(
    "log_density",
    [
        lambda p: dist.Binomial(10_000_000, probs=p["x"]).log_prob(3_000_000),
        lambda p: 3e6 * td.log(p["x"]) + 7e6 * td.log1p(-p["x"]),
    ],
)
def test_float32_is_right_or_says_that_it_is_not(log_density):
    def is_right(fit):
        x, sd = fit.draws["x"].astype(float), np.sqrt(0.21 / 1e7)
        return abs(x.mean() - 0.3) < 0.12 * sd and abs(x.std() / sd - 1) < 0.07

    parameters = {"x": mcmc.interval(0, 1)}
    assert is_right(mcmc.sample(log_density, parameters))
    fit = mcmc.sample(log_density, parameters, dtype="float32")
    assert mentions(fit, "float32 rounds", "float64") or is_right(fit)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"chains": 0}, ValueError, "chains=0"),
        ({"chains": 2.5}, TypeError, "chains"),
        ({"draws": -1}, ValueError, "draws=-1"),
        ({"thin": 0}, ValueError, "thin=0"),
        ({"draws": 10**6, "thin": 10**6}, ValueError, "at most"),
        ({"draws": 10**9, "chains": 10**5}, MemoryError, "the draws need"),
        ({"max_depth": 25}, ValueError, "max_depth=25"),
        ({"method": "gibbs"}, ValueError, "nuts"),
        ({"method": "hmc"}, ValueError, "needs `steps`"),
        ({"steps": 3}, ValueError, "only HMC"),
        ({"method": "metropolis", "estimator": "gradients"}, ValueError, "no gradients"),
        ({"target_acceptance": 80}, ValueError, "between 0 and 1"),
        ({"jitter": 1}, ValueError, "jitter=1"),
        ({"step_size": 0}, ValueError, "positive"),
        ({"step_size": [1, 2]}, ValueError, "each of 4 chains"),
        ({"dtype": "int32"}, TypeError, "float32 or float64"),
        ({"initial": {"y": 0}}, ValueError, "'y', expected one of 'x'"),
        ({"initial": {"x": [1, 2]}}, ValueError, r"\(3,\), or \(4, 3\)"),
        ({"initial": [0]}, TypeError, "a dict"),
        ({"inverse_mass": [1, 1, 0]}, ValueError, "positive"),
        ({"inverse_mass": np.eye(3), "mass": "diagonal"}, ValueError, "is a matrix"),
        (
            {"inverse_mass": np.eye(3) + 1, "chains": 3, "mass": "diagonal"},
            ValueError,
            "is a matrix",
        ),
        ({"inverse_mass": [1, 2]}, ValueError, "inverse mass has shape"),
        ({"inverse_mass": -np.eye(3), "mass": "dense"}, ValueError, "positive definite"),
        ({"inverse_mass": np.tri(3), "mass": "dense"}, ValueError, "not symmetric"),
        ({"device": "tpu"}, ValueError, "tpu"),
    ],
    ids=str,
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        mcmc.sample(standard_normal, XS, **options)


def test_bad_models_are_refused():
    count = td.Variable(0.0)
    for log_density, parameters, error, message in [
        (lambda p: p["x"], XS, ValueError, "expected a scalar; sum its terms"),
        (lambda p: None, X, TypeError, "return a scalar"),
        (lambda p: p["x"] > 0, X, TypeError, "returned bool"),
        (lambda p: td.astype(p["x"], td.float32), X, TypeError, "returned float32"),
        (lambda p: (count.assign(1.0), p["x"])[1], X, ValueError, "assigns a Variable"),
        (lambda p: p["y"], X, KeyError, "y"),
        (standard_normal, {}, ValueError, "no free elements"),
        (standard_normal, {"x": mcmc.real}, TypeError, r"mcmc.real\(\)"),
        (3, X, TypeError, "expected a function"),
    ]:
        with pytest.raises(error, match=message):
            mcmc.sample(log_density, parameters)
    with pytest.raises(ValueError, match="at most 2048"):
        mcmc.sample(standard_normal, {"x": mcmc.real(3000)}, mass="dense")


def run_python(*arguments, **environment):
    environment = {k: v for k, v in os.environ.items() if k != "TINDRA_DEVICE"} | environment
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done


def test_a_small_model_opens_no_gpu_unless_one_is_named(device):
    script = """
from tindra import mcmc
print(mcmc.sample(lambda p: -p["x"] ** 2, {"x": mcmc.real()}, warmup=10, draws=1).device)
"""
    unnamed = run_python("-c", script)
    assert unnamed.stdout == "cpu\n"
    assert "using" not in unnamed.stderr
    assert run_python("-c", script, TINDRA_DEVICE=device.name).stdout == f"{device.name}\n"


def test_a_daemon_thread_may_be_sampling_at_exit():
    script = """
import threading, time
from tindra import mcmc
arguments = lambda p: -p["x"] ** 2, {"x": mcmc.real()}
mcmc.sample(*arguments)
threading.Thread(target=mcmc.sample, args=arguments, kwargs={"thin": 10**6}, daemon=True).start()
time.sleep(0.2)
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)
slow = Slow()
"""
    assert "terminate" not in run_python("-c", script).stderr


def test_memory_is_the_draws_and_a_fixed_amount_for_each_chain(device):
    if is_slow(device):
        pytest.skip("slow on PoCL")
    script = """
import sys, tindra as td
from tindra import mcmc
options = {"chains": 1024, "warmup": 20, "draws": int(sys.argv[1]), "max_depth": 2}
mcmc.sample(lambda p: -td.sum(p["x"] ** 2), {"x": mcmc.real(9)}, **options)
print(td.current_device().statistics().peak_bytes_reserved)
"""
    for draws in [64, 512]:
        peak = int(run_python("-c", script, str(draws), TINDRA_DEVICE=device.name).stdout)
        assert 0 <= peak - 1024 * draws * (9 + 7) * 8 < 1024 * 8192


def test_the_example_draws_its_trace_plots(tmp_path):
    pytest.importorskip("arviz")
    example = Path(__file__).parents[2] / "examples" / "eight_schools.py"
    done = run_python(example, "--plot", tmp_path / "trace.png")
    mean = next(
        float(line.split()[1]) for line in done.stdout.splitlines() if line.startswith("mu ")
    )
    assert mean == pytest.approx(4.4, abs=0.3)
    assert (tmp_path / "trace.png").read_bytes().startswith(b"\x89PNG")
