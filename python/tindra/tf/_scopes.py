"""The top-level context managers, and questions about where code is running."""

import contextlib
import logging
import re
from contextlib import AbstractContextManager
from typing import Any

import tindra
from tindra import _core


class name_scope(contextlib.nullcontext[str]):
    """Operations have no names here, so there is nothing to put this in front of."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name}/")


def control_dependencies(control_inputs: Any) -> AbstractContextManager[None]:
    """Assignments, assertions and prints happen in the program's order already."""
    return contextlib.nullcontext()


def init_scope() -> AbstractContextManager[None]:
    """Work on known values is never traced, and a variable made in a trace outlives it."""
    return contextlib.nullcontext()


def executing_eagerly() -> bool:
    return not _core.is_tracing()


def gpus() -> list[tindra.Device]:
    return [each for each in tindra.devices() if each.name != "cpu"]


def device(device_name: Any) -> AbstractContextManager[Any]:
    """Like TensorFlow's soft placement, it stays on the current device if there is no such GPU."""
    if isinstance(device_name, tindra.Device):
        return tindra.device(device_name)
    name = getattr(device_name, "name", device_name)
    if not name:
        return contextlib.nullcontext()
    if not (found := re.search(r"(?:^|[/:])(cpu|gpu)(?::(\d+))?$", name, re.IGNORECASE)):
        raise ValueError(f"tf.device: received {name!r}, expected one like '/CPU:0' or '/GPU:0'")
    candidates = ["cpu"] if found[1].lower() == "cpu" else gpus()[int(found[2] or 0) :]
    return tindra.device(candidates[0]) if candidates else contextlib.nullcontext()


def get_logger() -> logging.Logger:
    return logging.getLogger("tensorflow")
