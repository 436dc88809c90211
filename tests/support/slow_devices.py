"""PoCL takes a third of a second for each kernel, so by default it gets a part of the cases."""

import os

import pytest

RUNS_ALL = bool(os.environ.get("TINDRA_TEST_ALL"))


def is_slow(device):
    return "Portable Computing Language" in device.description and not RUNS_ALL


def skip_if_slow(device, unless=False):
    if is_slow(device) and not unless:
        pytest.skip("slow to build on PoCL; TINDRA_TEST_ALL=1 runs it")
