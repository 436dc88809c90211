"""The sampler's shuffles, on the stand-in for an AMD card."""

import pytest

# Sums over part of a wavefront, over all of one and over several, in the model and in the chain.
SAMPLE = """
rng = np.random.default_rng(0)
means = rng.normal(size=(5, 30)).astype("f4")
def log_density(p):
    return -0.5 * td.sum(td.sqrt(1 + td.sum((p["x"] - means) ** 2, axis=1)) ** 2)
fit = td.mcmc.sample(
    log_density, {"x": td.mcmc.real((5, 30))}, chains=1, warmup=60, draws=40, seed=1, device="hip"
)
x = np.asarray(fit.draws["x"])[0]
expected = -0.5 * (5 + ((x - means) ** 2).sum(axis=(1, 2)))
np.testing.assert_allclose(np.asarray(fit.stats["lp"])[0], expected, rtol=1e-5)
assert abs((x - means).std() - 1) < 0.1
"""


@pytest.mark.parametrize("target", ["gfx906", "gfx1100"])
def test_chains_sum_by_shuffles(python, card, target, tmp_path):
    env = {**card, "PRETEND_TARGETS": target, "TINDRA_DUMP_KERNELS": str(tmp_path / "kernels")}
    assert "self-check" not in python(SAMPLE, env).stderr
    (source,) = (tmp_path / "kernels").glob("chains*")
    assert f"#define SHUFFLES {64 if target == 'gfx906' else 32}" in source.read_text()


def test_the_self_check_replaces_wrong_shuffles(python, card):
    assert (
        "not using shuffles on hip:0" in python(SAMPLE, {**card, "PRETEND_FAULT": "shuffle"}).stderr
    )
