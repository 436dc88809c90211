"""PoCL takes a third of a second for each kernel, so by default it gets a part of the cases."""

import os
import random

import pytest

RUNS_ALL = bool(os.environ.get("TINDRA_TEST_ALL"))


def is_slow(device):
    return "Portable Computing Language" in device.description and not RUNS_ALL


def is_sampled():
    """One in twenty of the other cases run too, by the seed that .ci/run takes from the commit."""
    seed, test = os.environ.get("TINDRA_TEST_SAMPLE"), os.environ["PYTEST_CURRENT_TEST"]
    return bool(seed) and random.Random(f"{seed} {test}").random() < 0.05


def skip_if_slow(device, unless=False):
    if is_slow(device) and not unless and not is_sampled():
        pytest.skip("slow to build on PoCL; TINDRA_TEST_ALL=1 runs it")
