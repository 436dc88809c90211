"""`tf.config`. Every device of Tindra's but the CPU is a "GPU"."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import tindra
from tindra.tf import _function
from tindra.tf._refusals import missing_from, unsupported
from tindra.tf._scopes import gpus

__getattr__ = missing_from("config")


class PhysicalDevice(NamedTuple):
    """A device's name, and whether it is a "CPU" or a "GPU"."""

    name: str
    device_type: str


def _listed(prefix: str, device_type: str | None) -> list[PhysicalDevice]:
    counts = {"CPU": 1, "GPU": len(gpus())}
    return [
        PhysicalDevice(f"/{prefix}:{kind}:{i}", kind)
        for kind, count in counts.items()
        for i in range(count if device_type in (None, kind) else 0)
    ]


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The devices, or those of `device_type`. Every device but the CPU is a "GPU"."""
    return _listed("physical_device", device_type)


def list_logical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The devices that a scope can name, or those of `device_type`."""
    return _listed("device", device_type)


get_visible_devices = list_physical_devices


def _device_of(device: PhysicalDevice) -> tindra.Device:
    is_gpu = device.device_type == "GPU"
    return gpus()[int(device.name.rpartition(":")[2])] if is_gpu else tindra.Device("cpu")


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """Makes the first GPU in `devices` this thread's device, or the CPU if there is none.

    It changes nothing for a `device_type` of "CPU".
    """
    given = [devices] if isinstance(devices, PhysicalDevice) else list(devices)
    if device_type != "CPU":
        chosen = [_device_of(each) for each in given if each.device_type == "GPU"]
        tindra.device(chosen[0] if chosen else "cpu").__enter__()


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Sets whether every `tf.function` runs as plain Python, by `run_eagerly`."""
    _function.settings["run_eagerly"] = bool(run_eagerly)


def functions_run_eagerly() -> bool:
    """What `run_functions_eagerly` last set."""
    return _function.settings["run_eagerly"]


experimental_run_functions_eagerly = run_functions_eagerly


def get_soft_device_placement() -> bool:
    """True, since a scope for a GPU that is absent keeps the current device."""
    return True


def set_soft_device_placement(enabled: bool) -> None:
    """Placement is always soft here, so `enabled` must be true."""
    unsupported("config.set_soft_device_placement", strict_placement=not enabled)


def _set_memory_growth(device: PhysicalDevice, enable: bool) -> None:
    unsupported("config.experimental.set_memory_growth", reserving_all_memory=not enable)


def _set_threads(num_threads: int) -> None:
    if num_threads:
        raise NotImplementedError(
            "tf.config.threading: Tindra's threads are set before it starts, by TINDRA_NUM_THREADS"
        )


def _set_tensor_float_32(enabled: bool) -> None:
    """It allows TensorFlow a loss of accuracy, which Tindra never takes."""


threading = SimpleNamespace(
    get_inter_op_parallelism_threads=lambda: 0,
    get_intra_op_parallelism_threads=lambda: 0,
    set_inter_op_parallelism_threads=lambda num_threads: None,  # Operations always take turns.
    set_intra_op_parallelism_threads=_set_threads,
)
optimizer = SimpleNamespace(get_jit=lambda: "autoclustering", set_jit=lambda enabled: None)
# Memory always grows as it is needed, results are always repeatable, and functions are compiled.
experimental = SimpleNamespace(
    enable_op_determinism=lambda: None,
    enable_tensor_float_32_execution=_set_tensor_float_32,
    get_device_details=lambda device: {"device_name": _device_of(device).description},
    get_memory_growth=lambda device: True,
    get_visible_devices=get_visible_devices,
    list_logical_devices=list_logical_devices,
    list_physical_devices=list_physical_devices,
    set_memory_growth=_set_memory_growth,
    set_visible_devices=set_visible_devices,
    tensor_float_32_execution_enabled=lambda: False,
)
