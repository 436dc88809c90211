"""The tutorial's code runs, and gives what its text says."""

import re

import arviz
import pytest

import run_tutorial


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.filterwarnings("error::tindra.mcmc.SamplingWarning")
def test_the_tutorial(tmp_path, on_cpu):
    names = run_tutorial.run(tmp_path)
    pictures = set(re.findall(r"\(posterior/(.*?)\)", run_tutorial.PAGE.read_text()))
    for folder in (tmp_path, run_tutorial.PAGE.with_suffix("")):
        assert {each.name for each in folder.iterdir()} == pictures
    best, comparison = names["results"]["overdispersed"], names["comparison"]
    assert best.posterior.concentration.mean() == pytest.approx(2, abs=0.2)
    spreads = names["results"]["poisson"].posterior_predictive.caught.std("trap")
    assert (spreads < names["caught"].std()).mean() > 0.95
    assert list(comparison.index) == ["overdispersed", "poisson"]
    assert abs(comparison.elpd_diff["poisson"]) > 3 * comparison.dse["poisson"]
    assert arviz.loo(best, pointwise=True).pareto_k.max() < 0.7
