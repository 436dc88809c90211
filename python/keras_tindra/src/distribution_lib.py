"""`keras.distribution`, of which only the list of devices exists yet."""

import itertools

import tindra


def _exists(name: str) -> bool:
    try:
        tindra.Device(name)
    except tindra.DeviceError:
        return False
    return True


def list_devices(device_type: str | None = None) -> list[str]:
    """The devices of that type. With no type: the GPUs, or if there are none the CPU."""
    kind = (device_type or ("gpu" if _exists("gpu") else "cpu")).lower()
    if kind != "gpu":
        return ["cpu:0"] if kind == "cpu" else []
    return list(itertools.takewhile(_exists, (f"gpu:{i}" for i in itertools.count())))


def get_device_count(device_type: str | None = None) -> int:
    return len(list_devices(device_type))
