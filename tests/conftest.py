"""The `device` fixture, which runs a test on each back end that this machine has, and
the skipping of long tests."""

import os
import re
from pathlib import Path

import pytest

import tindra

DEVICES = os.environ.get("TINDRA_TEST_DEVICES", "cpu,opencl,cuda").replace(" ", "").split(",")


def pytest_collection_modifyitems(items):
    if os.environ.get("TINDRA_TEST_ALL") or os.environ.get("TINDRA_TEST_SAMPLE"):
        return
    lines = Path(__file__).with_name("long_tests.txt").read_text().splitlines()
    long = re.compile("|".join(line for line in lines if line.startswith("^tests/")))
    for item in items:
        if long.search(item.nodeid):
            item.add_marker(pytest.mark.skip("it is long; TINDRA_TEST_SAMPLE=0 runs it"))


@pytest.fixture(params=DEVICES)
def device(request):
    """A `tindra.Device`, current for the whole test. TINDRA_TEST_DEVICES narrows the list."""
    try:
        opened = tindra.Device(request.param)
    except tindra.DeviceError as error:
        # A device that was asked for by name must be there, or the run would prove nothing.
        if "TINDRA_TEST_DEVICES" in os.environ:
            raise
        pytest.skip(f"no {request.param} device: {error}")
    with tindra.device(opened):
        yield opened


@pytest.fixture
def on_cpu():
    """For a test of what no back end has a part in."""
    with tindra.device("cpu"):
        yield
