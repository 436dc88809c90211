"""The `nccl` fixture."""

import pytest


@pytest.fixture
def nccl(device):
    """The variables with which ranks use this card, and NCCL on the loopback device or fail."""
    if not device.name.startswith("cuda"):
        pytest.skip("NCCL needs an NVIDIA card")
    return {
        "TINDRA_DEVICE": device.name,
        "TINDRA_COLLECTIVES": "nccl",
        "NCCL_NET": "Socket",
        "NCCL_SOCKET_IFNAME": "lo",
    }
