"""The `device` fixture, which runs a test on each back end that this machine has."""

import os

import pytest

import tindra

DEVICES = os.environ.get("TINDRA_TEST_DEVICES", "cpu,opencl,cuda").replace(" ", "").split(",")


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
